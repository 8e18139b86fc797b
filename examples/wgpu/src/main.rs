//! Compiles a shader at run time, hands the SPIR-V straight to Vulkan through wgpu, and checks the result.

use std::error::Error;

use shirr::{BindingKind, Module, Options, Output, Target};
use wgpu::util::{BufferInitDescriptor, DeviceExt};
use wgpu::{BufferUsages, Device};

const SIGMA: f32 = 1.5;
const RADIUS: isize = 4;

fn main() -> Result<(), Box<dyn Error>> {
    let module = Module::from_wgsl(include_str!("../../shaders/blur.wgsl"))?;
    let output = module.compile(&Options::new(Target::Spirv(Default::default())).with_constant("sigma", SIGMA))?;

    let samples: Vec<f32> = (0..1000).map(|index| (index * 37 % 101) as f32).collect();
    let blurred = pollster::block_on(run(&output, &samples))?;
    assert_eq!(blurred.len(), samples.len());
    for (index, &found) in blurred.iter().enumerate() {
        let expected = blur_at(&samples, index);
        assert!((found - expected).abs() < 1e-3, "sample {index} is {found}, not {expected}");
    }
    println!("all {} samples are right", blurred.len());
    Ok(())
}

/// What the shader should give.
fn blur_at(samples: &[f32], index: usize) -> f32 {
    let weight = |tap: isize| (-(tap * tap) as f32 / (2.0 * SIGMA * SIGMA)).exp();
    let sample = |tap: isize| samples[index.saturating_add_signed(tap).min(samples.len() - 1)];
    (-RADIUS..=RADIUS).map(|tap| weight(tap) * sample(tap)).sum::<f32>() / (-RADIUS..=RADIUS).map(weight).sum::<f32>()
}

/// Makes a pipeline, with its layout taken from the reflection.
fn pipeline(device: &Device, output: &Output) -> wgpu::ComputePipeline {
    let entry = &output.reflection().entry_points[0];
    let layout_entry = |binding: &shirr::Binding| {
        assert_eq!((binding.set, binding.kind), (0, BindingKind::StorageBuffer));
        let ty = wgpu::BufferBindingType::Storage { read_only: !binding.writable };
        let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
        wgpu::BindGroupLayoutEntry {
            binding: binding.binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty,
            count: None,
        }
    };
    let entries: Vec<_> = output.reflection().bindings.iter().map(layout_entry).collect();
    let group = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
    let layout = wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(&group)], ..Default::default() };

    let workgroup_size = entry.workgroup_size.expect("a compute shader").into();
    let descriptor = wgpu::ShaderModuleDescriptorPassthrough {
        entry_points: vec![wgpu::PassthroughShaderEntryPoint { name: entry.name.as_str().into(), workgroup_size }]
            .into(),
        spirv: Some(output.words().into()),
        ..Default::default()
    };
    // SAFETY: the SPIR-V is valid and keeps WebGPU's bounds checks, and the layout is its own.
    let module = unsafe { device.create_shader_module_passthrough(descriptor) };
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: Some(&device.create_pipeline_layout(&layout)),
        module: &module,
        entry_point: Some(&entry.name),
        compilation_options: Default::default(),
        cache: None,
    })
}

async fn run(output: &Output, samples: &[f32]) -> Result<Vec<f32>, Box<dyn Error>> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let adapter = instance.request_adapter(&Default::default()).await?;
    let features =
        wgpu::DeviceDescriptor { required_features: wgpu::Features::PASSTHROUGH_SHADERS, ..Default::default() };
    let (device, queue) = adapter.request_device(&features).await?;
    println!("running on {}", adapter.get_info().name);

    let pipeline = pipeline(&device, output);
    let buffer = |values: &[f32], usage| {
        device.create_buffer_init(&BufferInitDescriptor { label: None, contents: bytemuck::cast_slice(values), usage })
    };
    let zeros = vec![0.0; samples.len()];
    let source = buffer(samples, BufferUsages::STORAGE);
    let blurred = buffer(&zeros, BufferUsages::STORAGE | BufferUsages::COPY_SRC);
    let readback = buffer(&zeros, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
    let entries = [(0, &source), (1, &blurred)]
        .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() });
    let layout = pipeline.get_bind_group_layout(0);
    let group =
        device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout: &layout, entries: &entries });

    let [width, ..] = output.reflection().entry_points[0].workgroup_size.expect("a compute shader");
    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &group, &[]);
    pass.dispatch_workgroups((samples.len() as u32).div_ceil(width), 1, 1);
    drop(pass);
    encoder.copy_buffer_to_buffer(&blurred, 0, &readback, 0, None);
    queue.submit([encoder.finish()]);

    readback.map_async(wgpu::MapMode::Read, .., |mapped| mapped.expect("a mappable buffer"));
    device.poll(wgpu::PollType::wait_indefinitely())?;
    Ok(bytemuck::cast_slice(&readback.get_mapped_range(..)?).to_vec())
}
