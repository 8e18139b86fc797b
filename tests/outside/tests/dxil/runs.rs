//! The data-file tests, as DXIL.

use std::path::Path;

use libtest_mimic::Completion;
use shirr::{ErrorKind, Level, Module, Options, Output, Target};
use shirr_fuzz::file::{Kernel, Start, TestFile};
use shirr_fuzz::with_specs;
use shirr_outside::{Checked, device, dxil};

/// The runs that ask more than Direct3D or the translation gives: a file, a function or entry point, and why.
const LEFT_OUT: [(&str, &str, &str); 2] = [
    ("ops/floats.ir", "fused", "DXIL has no fused multiply-add of 32 bits"),
    ("ptx/formats.ir", "main", "DXIL does not name an image's format"),
];

/// A valid container, or why shirr refuses the module.
fn compile(module: &Module, options: &Options) -> Checked<Result<Output, String>> {
    let is_dxil = matches!(options.target, Target::Dxil(_));
    let target = if is_dxil { options.target.clone() } else { Target::Dxil(Default::default()) };
    match module.compile(&Options { target, ..options.clone() }) {
        Ok(output) => crate::check(&output).map(|()| Ok(output)),
        Err(error) if error.kind() == ErrorKind::Internal => Err(error.to_string()),
        Err(error) => Ok(Err(error.to_string())),
    }
}

/// A file of which some run could not be made is reported as ignored, with the reason.
pub fn file(path: &Path) -> Checked<Completion> {
    let (file, mut is_checked, mut left_out) = (TestFile::open(path)?, false, None);
    for section in file.accepted_sections() {
        let module = file.unoptimized(section)?;
        is_checked |= compile(&file.module().map_err(|error| error.to_string())?, &section.options)?.is_ok();
        for run in &file.runs(&module, section)? {
            let (Start::Entry(name) | Start::Call(name, _)) = &run.start;
            let fitted = run.with_subgroup_size(&module, device::subgroup_size()?);
            let outcome = match (
                LEFT_OUT.iter().find(|row| path.ends_with(row.0) && row.1 == name),
                fitted.as_ref().map_or(Ok(None), |run| Kernel::new(&module, run))?,
            ) {
                (Some((_, _, why)), _) => Err(why.to_string()),
                (_, Some(kernel)) => {
                    execute(&kernel, &section.options).map_err(|why| format!("{:?} {why}", run.start))?
                }
                _ => Err("not every run suits the device".into()),
            };
            (is_checked, left_out) = (is_checked || outcome.is_ok(), left_out.or(outcome.err()));
        }
    }
    let left_out = left_out.or((!is_checked).then(|| "it has nothing for DXIL".into()));
    Ok(left_out.map_or(Completion::Completed, Completion::ignored_with))
}

/// The inner error is why shirr refuses the kernel.
fn execute(kernel: &Kernel, options: &Options) -> Checked<Result<(), String>> {
    let options = Options {
        entry: Some(kernel.entry.clone()),
        stage: None,
        constants: Vec::new(),
        ..with_specs(options, &kernel.inputs)
    };
    for level in [Level::None, Level::Speed] {
        let output = match compile(&kernel.module, &Options { level, ..options.clone() })? {
            Ok(output) => output,
            Err(why) => return Ok(Err(why)),
        };
        let outputs = dxil::dispatch(&device::as_written(&dxil::translate(output.bytes())?), &kernel.inputs)?;
        kernel.judge(outputs).map_err(|why| format!("at {level:?}: {why}"))?;
    }
    Ok(Ok(()))
}
