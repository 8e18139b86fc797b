//! Compiles a WGSL kernel to PTX and launches it through cudarc. It needs an NVIDIA driver, but no CUDA toolkit.

use std::error::Error;

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use shirr::ptx::ParameterKind;
use shirr::{Module, Options, Target};

const SAXPY: &str = "
    @group(0) @binding(0) var<storage, read> x: array<f32>;
    @group(0) @binding(1) var<storage, read_write> y: array<f32>;
    var<immediate> a: f32;

    @compute @workgroup_size(256)
    fn saxpy(@builtin(global_invocation_id) id: vec3u) {
        if id.x < arrayLength(&y) {
            y[id.x] += a * x[id.x];
        }
    }";

fn main() -> Result<(), Box<dyn Error>> {
    let output = Module::from_wgsl(SAXPY)?.compile(&Options::new(Target::Ptx(Default::default())))?;
    let kernel = &output.reflection().kernels[0];
    println!("{} takes {:#?}", kernel.name, kernel.parameters);

    #[expect(unsafe_code, reason = "it only tries to load the driver's library")]
    if !unsafe { cudarc::driver::sys::is_culib_present() } {
        return Err("there is no CUDA driver, so the kernel was not launched".into());
    }
    let context = CudaContext::new(0)?;
    let function = context.load_module(str::from_utf8(output.bytes())?.into())?.load_function(&kernel.name)?;
    let (stream, count, a) = (context.default_stream(), 1000, 2.0f32);
    let x = stream.clone_htod(&(0..count).map(|index| index as f32).collect::<Vec<_>>())?;
    let mut y = stream.clone_htod(&vec![1.0f32; count])?;
    let bytes = (count * size_of::<f32>()) as u64;

    // Buffers come in the order of their bindings, then the immediates, then the lengths that the kernel reads.
    let mut launch = stream.launch_builder(&function);
    launch.arg(&x).arg(&mut y).arg(&a);
    for _ in kernel.parameters.iter().filter(|parameter| matches!(parameter.kind, ParameterKind::Length { .. })) {
        launch.arg(&bytes);
    }
    let grid_dim = ((count as u32).div_ceil(kernel.block_size[0]), 1, 1);
    #[expect(unsafe_code, reason = "the arguments fit the parameters, and WGSL keeps accesses in bounds")]
    unsafe {
        launch.launch(LaunchConfig { grid_dim, block_dim: kernel.block_size.into(), shared_mem_bytes: 0 })?
    };

    let expected: Vec<f32> = (0..count).map(|index| a * index as f32 + 1.0).collect();
    assert_eq!(stream.clone_dtoh(&y)?, expected);
    println!("all {count} results are right");
    Ok(())
}
