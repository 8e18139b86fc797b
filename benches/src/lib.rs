//! What the benchmarks and their helper programs share.

pub mod shapes;

use shirr::{Level, Module, Options, Output, Target};

/// Each target by name, with its default options. Passes are not checked, so a debug build does the same work.
pub fn targets() -> [(&'static str, Options); 3] {
    let options = |target| Options { check_passes: false, ..Options::new(target) };
    [
        ("spirv", options(Target::Spirv(Default::default()))),
        ("dxil", options(Target::Dxil(Default::default()))),
        ("ptx", options(Target::Ptx(Default::default()))),
    ]
}

/// Lets one output hold any number of entry points.
pub fn with_every_entry_point(mut options: Options) -> Options {
    if let Target::Dxil(dxil) = &mut options.target {
        dxil.library = true;
    }
    options
}

/// A module as SPIR-V that has not been optimized.
pub fn as_spirv(module: shirr::Result<Module>) -> Vec<u8> {
    let [(_, options), ..] = targets();
    module.unwrap().compile(&Options { level: Level::None, ..options }).unwrap().into_bytes()
}

/// Reads and compiles SPIR-V that shirr is known to accept.
pub fn compile(spirv: &[u8], options: &Options) -> Output {
    Module::from_spirv(spirv).unwrap().into_output(options, &mut ()).unwrap()
}
