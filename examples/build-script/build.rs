//! Compiles a shader for Vulkan and Direct3D 12 when the crate is built, so that the program carries no compiler.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use shirr::{Module, Options, Target};

const SOURCE: &str = "shaders/invert.wgsl";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={SOURCE}");
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let module = Module::from_wgsl(&fs::read_to_string(SOURCE)?)?;

    let spirv = module.compile(&Options::new(Target::Spirv(Default::default())))?;
    let dxil = module.compile(&Options::new(Target::Dxil(Default::default())))?;
    fs::write(out_dir.join("invert.spv"), spirv.bytes())?;
    fs::write(out_dir.join("invert.dxil"), dxil.bytes())?;

    let size = spirv.reflection().entry_points[0].workgroup_size.ok_or("not a compute shader")?;
    fs::write(out_dir.join("workgroup_size.rs"), format!("{size:?}"))?;
    Ok(())
}
