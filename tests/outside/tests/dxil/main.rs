//! The DXIL that shirr writes: Microsoft's validator accepts it, and by way of dxil-spirv lavapipe runs it correctly.

mod container;
mod flow;
mod interface;
mod runs;
mod shaders;
mod table;
#[cfg(feature = "hlsl")]
mod wgpu;

use libtest_mimic::{Arguments, Trial};
use shirr::{Options, Output, Target, dxil};
use shirr_outside::Checked;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let trial = |name: &str, check: fn() -> Checked| Trial::test(name, move || Ok(check()?));
    let mut trials = vec![
        trial("table/rows-are-used", table::rows_are_used),
        trial("table/stages-and-models", table::stages_and_models),
        trial("interface/stages-link", interface::stages_link),
        #[cfg(feature = "hlsl")]
        trial("interface/wgpu", wgpu::check),
        trial("interface/classes", interface::classes),
        trial("interface/wave-sizes", interface::wave_sizes),
        trial("interface/library", interface::library),
        trial("flow", flow::check),
    ];
    for shader in shaders::all()? {
        trials.push(Trial::test(format!("shaders/{}", shader.name), move || Ok(shader.check()?)));
    }
    for (name, path) in shirr_fuzz::file::test_files()? {
        trials.push(Trial::ignorable_test(format!("files/{name}"), move || Ok(runs::file(&path)?)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn options(target: dxil::Options) -> Options {
    Options::new(Target::Dxil(target))
}

/// Compiles to a container that is well formed and valid.
fn compile(module: &shirr::Module, options: &Options) -> Checked<Output> {
    let output = module.compile(options).map_err(|error| error.to_string())?;
    check(&output).map(|()| output)
}

fn check(output: &Output) -> Checked {
    container::check(output.bytes(), metadata(output))?;
    shirr_outside::dxil::validate(output.bytes())
}

fn metadata(output: &Output) -> &dxil::Metadata {
    output.reflection().dxil.as_ref().expect("the metadata of DXIL")
}

fn same<T: PartialEq + std::fmt::Debug>(what: &str, found: T, expected: T) -> Checked {
    if found == expected { Ok(()) } else { Err(format!("{what}: found {found:?}, expected {expected:?}")) }
}
