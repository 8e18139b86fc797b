//! `driver-statistics FILE.spv`: what the Vulkan driver makes of a module's first entry point, one figure a line.
//!
//! A vertex or fragment shader is compiled as a pipeline library, so that no other stage can simplify it. With Mesa's
//! RADV and `RADV_FORCE_FAMILY`, no GPU is needed.
#![expect(unsafe_code, reason = "Vulkan is a C interface")]

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::CString;
use std::{env, fs, io};

use ash::khr::{pipeline_executable_properties, pipeline_library};
use ash::{Device, Instance, vk};
use shirr::{BindingKind, DataType, EntryPoint, Level, Module, Options, Reflection, Stage, Target, Varying};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const STATISTICS: vk::PipelineCreateFlags = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;

fn main() -> Result<()> {
    let bytes = fs::read(env::args().nth(1).ok_or("usage: driver-statistics FILE.spv")?)?;
    let options = Options { level: Level::None, ..Options::new(Target::Spirv(Default::default())) };
    let described = Module::from_spirv(&bytes)?.compile(&options)?;
    let entry = described.reflection().entry_points.first().ok_or("no entry point")?;
    let (words, name) = (ash::util::read_spv(&mut io::Cursor::new(&bytes))?, CString::new(&entry.name[..])?);

    // SAFETY: here and below, every handle comes from this one device, and none is destroyed.
    unsafe {
        let library = ash::Entry::load()?;
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let instance =
            library.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
        let device = open(&instance)?;
        let layout = layout(&device, described.reflection())?;
        let module = device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None)?;
        let stage = vk::PipelineShaderStageCreateInfo::default().module(module).name(&name);
        let pipelines = match entry.stage {
            Stage::GLCompute => {
                let info = vk::ComputePipelineCreateInfo::default().flags(STATISTICS).layout(layout);
                let info = info.stage(stage.stage(vk::ShaderStageFlags::COMPUTE));
                device
                    .create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
                    .map_err(|failure| failure.1)?
            }
            Stage::Vertex | Stage::Fragment => graphics(&device, stage, layout, entry)?,
            other => Err(format!("a {other:?} shader"))?,
        };
        let properties = pipeline_executable_properties::Device::new(&instance, &device);
        let executable = vk::PipelineExecutableInfoKHR::default().pipeline(pipelines[0]);
        for statistic in properties.get_pipeline_executable_statistics(&executable)? {
            if statistic.format == vk::PipelineExecutableStatisticFormatKHR::UINT64 {
                println!("{}\t{}", statistic.name_as_c_str()?.to_string_lossy(), statistic.value.u64);
            }
        }
    }
    Ok(())
}

/// The first device, with all its core features but robust access, which would add code of the driver's own.
unsafe fn open(instance: &Instance) -> Result<Device> {
    let physical = *unsafe { instance.enumerate_physical_devices() }?.first().ok_or("no Vulkan device")?;
    let mut core_1 = vk::PhysicalDeviceVulkan11Features::default();
    let mut core_2 = vk::PhysicalDeviceVulkan12Features::default();
    let mut core_3 = vk::PhysicalDeviceVulkan13Features::default();
    let features = vk::PhysicalDeviceFeatures2::default();
    let mut features = features.push_next(&mut core_1).push_next(&mut core_2).push_next(&mut core_3);
    unsafe { instance.get_physical_device_features2(physical, &mut features) };
    let core_0 = features.features.robust_buffer_access(false);
    core_3.robust_image_access = vk::FALSE;
    [core_1.p_next, core_2.p_next, core_3.p_next] = [std::ptr::null_mut(); 3];

    let mut statistics =
        vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default().pipeline_executable_info(true);
    let mut libraries = vk::PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT::default().graphics_pipeline_library(true);
    let extensions =
        [pipeline_executable_properties::NAME, pipeline_library::NAME, ash::ext::graphics_pipeline_library::NAME];
    let extensions = extensions.map(|name| name.as_ptr());
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions);
    let info = info.enabled_features(&core_0).push_next(&mut core_1).push_next(&mut core_2).push_next(&mut core_3);
    Ok(unsafe { instance.create_device(physical, &info.push_next(&mut statistics).push_next(&mut libraries), None) }?)
}

unsafe fn layout(device: &Device, reflection: &Reflection) -> Result<vk::PipelineLayout> {
    const UNBOUNDED: u32 = 1024;
    let mut sets = Vec::new();
    for set in 0..reflection.bindings.last().map_or(0, |last| last.set + 1) {
        let mut slots = BTreeMap::new();
        for binding in reflection.bindings.iter().filter(|binding| binding.set == set) {
            let slot = vk::DescriptorSetLayoutBinding::default().binding(binding.binding);
            let slot = slot.descriptor_type(descriptor_type(binding.kind)?).stage_flags(vk::ShaderStageFlags::ALL);
            slots.insert(binding.binding, slot.descriptor_count(binding.count.unwrap_or(UNBOUNDED)));
        }
        let slots: Vec<_> = slots.into_values().collect();
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&slots);
        sets.push(unsafe { device.create_descriptor_set_layout(&info, None) }?);
    }
    let constants = [vk::PushConstantRange { stage_flags: vk::ShaderStageFlags::ALL, offset: 0, size: 256 }];
    let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&constants);
    Ok(unsafe { device.create_pipeline_layout(&info, None) }?)
}

fn descriptor_type(kind: BindingKind) -> Result<vk::DescriptorType> {
    Ok(match kind {
        BindingKind::UniformBuffer => vk::DescriptorType::UNIFORM_BUFFER,
        BindingKind::StorageBuffer => vk::DescriptorType::STORAGE_BUFFER,
        BindingKind::Sampler => vk::DescriptorType::SAMPLER,
        BindingKind::SampledImage => vk::DescriptorType::SAMPLED_IMAGE,
        BindingKind::CombinedImageSampler => vk::DescriptorType::COMBINED_IMAGE_SAMPLER,
        BindingKind::StorageImage => vk::DescriptorType::STORAGE_IMAGE,
        BindingKind::UniformTexelBuffer => vk::DescriptorType::UNIFORM_TEXEL_BUFFER,
        BindingKind::StorageTexelBuffer => vk::DescriptorType::STORAGE_TEXEL_BUFFER,
        other => Err(format!("a descriptor of kind {other:?}"))?,
    })
}

/// A format of four 32-bit lanes for each location that these inputs or outputs take.
fn formats(varyings: &[Varying]) -> BTreeMap<u32, vk::Format> {
    fn extent(ty: &DataType) -> (u32, vk::Format) {
        match *ty {
            DataType::Array { ref element, length, .. } => (extent(element).0 * length.unwrap_or(1), extent(element).1),
            DataType::Matrix { columns, .. } => (columns, vk::Format::R32G32B32A32_SFLOAT),
            DataType::Vector { scalar, .. } if scalar.is_signed() => (1, vk::Format::R32G32B32A32_SINT),
            DataType::Vector { scalar, .. } if scalar.is_int() => (1, vk::Format::R32G32B32A32_UINT),
            _ => (1, vk::Format::R32G32B32A32_SFLOAT),
        }
    }
    let spans = varyings.iter().filter_map(|varying| Some((varying.location?, extent(&varying.ty))));
    spans.flat_map(|(first, (count, format))| (first..first + count).map(move |location| (location, format))).collect()
}

unsafe fn graphics(
    device: &Device,
    stage: vk::PipelineShaderStageCreateInfo,
    layout: vk::PipelineLayout,
    entry: &EntryPoint,
) -> Result<Vec<vk::Pipeline>> {
    use vk::{GraphicsPipelineLibraryFlagsEXT as Part, ShaderStageFlags as Flag};
    let (flag, parts, inputs, outputs): (_, _, &[_], &[_]) = match entry.stage {
        Stage::Vertex => {
            (Flag::VERTEX, Part::VERTEX_INPUT_INTERFACE | Part::PRE_RASTERIZATION_SHADERS, &entry.inputs, &[])
        }
        _ => (Flag::FRAGMENT, Part::FRAGMENT_SHADER | Part::FRAGMENT_OUTPUT_INTERFACE, &[], &entry.outputs),
    };
    let attribute = |(location, format)| vk::VertexInputAttributeDescription {
        location,
        binding: 0,
        format,
        offset: 16 * location,
    };
    let attributes: Vec<_> = formats(inputs).into_iter().map(attribute).collect();
    let buffers = [vk::VertexInputBindingDescription::default().stride(512)];
    let vertices = vk::PipelineVertexInputStateCreateInfo::default().vertex_binding_descriptions(&buffers);
    let vertices = vertices.vertex_attribute_descriptions(&attributes);

    let outputs = formats(outputs);
    let count = outputs.last_key_value().map_or(0, |(last, _)| last + 1);
    let targets: Vec<_> = (0..count).map(|location| outputs.get(&location).copied().unwrap_or_default()).collect();
    let write = vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA);
    let writes = vec![write; targets.len()];
    let blending = vk::PipelineColorBlendStateCreateInfo::default().attachments(&writes);
    let rendering = vk::PipelineRenderingCreateInfo::default().color_attachment_formats(&targets);
    let mut rendering = rendering.depth_attachment_format(vk::Format::D32_SFLOAT);

    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(vk::PrimitiveTopology::TRIANGLE_LIST);
    let viewport = vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
    let dynamic = vk::PipelineDynamicStateCreateInfo::default()
        .dynamic_states(&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR]);
    let raster = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
    let samples = vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let depth = vk::PipelineDepthStencilStateCreateInfo::default().depth_test_enable(true).depth_write_enable(true);
    let depth = depth.depth_compare_op(vk::CompareOp::LESS);
    let (stages, mut library) = ([stage.stage(flag)], vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(parts));
    let info = vk::GraphicsPipelineCreateInfo::default()
        .flags(STATISTICS | vk::PipelineCreateFlags::LIBRARY_KHR)
        .stages(&stages)
        .layout(layout)
        .vertex_input_state(&vertices)
        .input_assembly_state(&assembly)
        .viewport_state(&viewport)
        .dynamic_state(&dynamic)
        .rasterization_state(&raster)
        .multisample_state(&samples)
        .depth_stencil_state(&depth)
        .color_blend_state(&blending)
        .push_next(&mut rendering)
        .push_next(&mut library);
    Ok(unsafe { device.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None) }
        .map_err(|failure| failure.1)?)
}
