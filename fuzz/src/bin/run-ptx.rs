//! Runs the PTX of any shaders, and compares what it writes with the unoptimized input in the interpreter.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use ptx_run::{Device, Executor};
use shirr::ir::interpret::{Comparison, Inputs};
use shirr::{ErrorKind, Module, Stage};
use shirr_fuzz::Checked;
use shirr_fuzz::file::{Section, TestFile, find};
use shirr_fuzz::ptx::{Translation, check_file};

const USAGE: &str = "usage: run-ptx [--gpu] [--seeds N] [--steps N] [--options '-O3 --float strict'] FILE_OR_FOLDER...

Each compute shader (.spv, .wgsl or .ir) runs on seeded inputs, and a test file also makes its own runs.";

/// How many seeds are tried for each one on which a kernel should write something.
const PATIENCE: u64 = 8;

#[derive(Debug, Default)]
struct Totals {
    same: usize,
    /// How many of those wrote nothing on any seed.
    idle: usize,
    not_run: usize,
    refused: usize,
    wrong: usize,
    file_runs: usize,
}

struct Job {
    device: Box<dyn Device>,
    is_gpu: bool,
    seeds: u64,
    steps: u64,
    section: Section,
    totals: Totals,
}

fn main() -> ExitCode {
    match run() {
        Ok(Totals { same, idle, not_run, refused, wrong, file_runs }) => {
            println!(
                "{same} kernels same ({idle} of them wrote nothing), {wrong} wrong, {not_run} not run; \
                 {refused} modules refused; {file_runs} runs with expected values passed"
            );
            ExitCode::from(u8::from(wrong > 0 || same + file_runs == 0))
        }
        Err(why) => {
            eprintln!("{why}");
            ExitCode::from(2)
        }
    }
}

fn run() -> Checked<Totals> {
    let mut job = Job {
        device: Box::new(Executor::default()),
        is_gpu: false,
        seeds: 4,
        steps: Inputs::default().budget,
        section: Section::new("")?,
        totals: Totals::default(),
    };
    let (mut arguments, mut paths) = (std::env::args().skip(1), Vec::new());
    while let Some(argument) = arguments.next() {
        match &argument[..] {
            "--gpu" => (job.device, job.is_gpu) = (gpu()?, true),
            "--seeds" => job.seeds = arguments.next().and_then(|count| count.parse().ok()).ok_or(USAGE)?,
            "--steps" => job.steps = arguments.next().and_then(|count| count.parse().ok()).ok_or(USAGE)?,
            "--options" => job.section = Section::new(&arguments.next().ok_or(USAGE)?)?,
            flag if flag.starts_with('-') => return Err(USAGE.into()),
            folder if Path::new(folder).is_dir() => {
                paths.extend(
                    find(folder.as_ref(), &["spv", "wgsl", "ir"]).map_err(|error| format!("{folder}: {error}"))?,
                );
            }
            path => paths.push(PathBuf::from(path)),
        }
    }
    if paths.is_empty() {
        return Err(USAGE.into());
    }
    for path in paths {
        if let Err(why) = job.file(&path) {
            job.totals.wrong += 1;
            println!("WRONG    {}: {why}", path.display());
        }
    }
    Ok(job.totals)
}

#[cfg(feature = "gpu")]
fn gpu() -> Checked<Box<dyn Device>> {
    Ok(Box::new(ptx_run::Gpu::open().map_err(|error| format!("nothing was run: {error}"))?))
}

#[cfg(not(feature = "gpu"))]
fn gpu() -> Checked<Box<dyn Device>> {
    Err("--gpu needs `--features gpu`".into())
}

impl Job {
    fn file(&mut self, path: &Path) -> Checked {
        let module = if path.extension().is_some_and(|end| end == "spv") {
            Module::from_spirv(&std::fs::read(path).map_err(|error| error.to_string())?)
        } else {
            let file = TestFile::open(path)?;
            self.totals.file_runs += check_file(&*self.device, &file)?;
            file.module()
        };
        let is_compute = |module: &Module| module.entry_points().iter().any(|entry| entry.1 == Stage::GLCompute);
        if module.as_ref().is_ok_and(|module| !is_compute(module)) {
            return Ok(());
        }
        let mut translation = match module.and_then(|module| Translation::new(&module, &self.section.options)) {
            Err(error) if error.kind() != ErrorKind::Internal => {
                self.totals.refused += 1;
                println!("refused  {}: {}", path.display(), error.to_string().lines().next().unwrap_or_default());
                return Ok(());
            }
            translation => translation.map_err(|error| error.to_string())?,
        };
        translation.may_race = true;
        translation.kernels().try_for_each(|(kernel, entry)| {
            let (mut ran, mut written, mut excuse) = (0, 0, String::new());
            let mut useful = 0;
            // Many kernels find nothing to do on most inputs.
            for seed in 0..self.seeds * PATIENCE {
                if useful == self.seeds {
                    break;
                }
                let inputs = Inputs {
                    is_robust: !self.is_gpu,
                    budget: self.steps,
                    ..Inputs::seeded(kernel.source, entry, seed)
                };
                match translation.compare(&*self.device, (kernel, entry), &inputs) {
                    (Comparison::Same, changed) => {
                        (ran, written, useful) = (ran + 1, written + changed, useful + u64::from(changed > 0))
                    }
                    (Comparison::CannotRun(why), _) => excuse = why,
                    (Comparison::Differs(how), _) => return Err(format!("`{}`, seed {seed}: {how}", entry.name)),
                }
            }
            if ran == 0 {
                self.totals.not_run += 1;
                println!("not run  {} `{}`: {excuse}", path.display(), entry.name);
            } else {
                (self.totals.same, self.totals.idle) =
                    (self.totals.same + 1, self.totals.idle + usize::from(written == 0));
                println!("same     {} `{}`: {written} bytes written on {ran} seeds", path.display(), entry.name);
            }
            Ok(())
        })
    }
}
