//! The runs of a test file, as launches of its PTX.

use ptx_run::{Device, ErrorKind};
use shirr::ir::interpret::{Comparison, Inputs};
use shirr::{Level, Options, ir};

use super::Translation;
use crate::Checked;
use crate::file::{Kernel, Run, Section, TestFile};

/// Makes each run of a file that PTX can express, with and without optimization, and tells how many those were.
pub fn check_file(device: &dyn Device, file: &TestFile) -> Checked<usize> {
    let mut count = 0;
    for section in file.accepted_sections() {
        let source = file.unoptimized(section)?;
        for (index, mut run) in file.runs(&source, section)?.into_iter().enumerate() {
            run.inputs.subgroup_size = 32;
            let outcome = check_run(device, &source, section, &run);
            count += usize::from(
                outcome.map_err(|why| format!("run {} with options `{}`: {why}", index + 1, section.title))?,
            );
        }
    }
    Ok(count)
}

/// Compares each kernel of a file with its input on seeded values, and tells how many comparisons saw it write.
pub fn check_seeded(device: &dyn Device, file: &TestFile) -> Checked<usize> {
    let mut count = 0;
    for section in file.accepted_sections() {
        let translation = match file.module().and_then(|module| Translation::new(&module, &section.options)) {
            Err(error) if error.kind() == shirr::ErrorKind::Unsupported => continue,
            translation => translation.map_err(|error| error.to_string())?,
        };
        // The second seed binds one buffer twice.
        for ((kernel, entry), seed) in translation.kernels().flat_map(|kernel| [(kernel, 1), (kernel, 3)]) {
            match translation.compare(device, (kernel, entry), &Inputs::seeded(kernel.source, entry, seed)) {
                (Comparison::Differs(how), _) => return Err(format!("on seed {seed}, {how}\n{}", kernel.text)),
                (comparison, written) => count += usize::from(comparison == Comparison::Same && written > 0),
            }
        }
    }
    Ok(count)
}

/// Whether the run could be made.
fn check_run(device: &dyn Device, source: &ir::Module, section: &Section, run: &Run) -> Checked<bool> {
    let Some(kernel) = Kernel::new(source, run)? else { return Ok(false) };
    // The file's values may be for another size of subgroup. Then the interpreter's stand in for them.
    let values_hold = run.interpret(source).is_ok();
    for level in [Level::None, section.options.level] {
        let entry = Some(kernel.entry.clone());
        let options = Options { level, entry, stage: None, constants: Vec::new(), ..section.options.clone() };
        let translation = match Translation::new(&kernel.module, &options) {
            Err(error) if error.kind() == shirr::ErrorKind::Unsupported => return Ok(false),
            translation => translation.map_err(|error| error.to_string())?,
        };
        let (compiled, entry) = translation.kernels().next().ok_or("there is no kernel")?;
        let outcome = if values_hold {
            match compiled.run(device, &kernel.inputs, &kernel.reference) {
                Err(error) if error.kind == ErrorKind::Unsupported => return Ok(false),
                outputs => outputs.map_err(|error| error.message).and_then(|(outputs, _)| kernel.judge(outputs)),
            }
        } else {
            match translation.compare(device, (compiled, entry), &kernel.inputs).0 {
                Comparison::Same => Ok(()),
                Comparison::Differs(how) => Err(how),
                Comparison::CannotRun(_) => return Ok(false),
            }
        };
        outcome.map_err(|why| format!("at {level:?}: {why}\n{}", compiled.text))?;
    }
    Ok(true)
}
