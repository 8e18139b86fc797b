//! One input, from its file to its outputs.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use shirr::{Module, Options, Place, Reflection, Stage, Verdict};

use crate::arguments::{Format, Language, stage_name};
use crate::observer::Observer;
use crate::plan::{Input, Plan};
use crate::statistics::Measure;
use crate::{files, threads};

/// From this size on, an input's entry points and targets are worth starting threads for.
const THREADED_BYTES: usize = 64 << 10;

/// What became of an input. Each message starts with its name.
#[derive(Default)]
pub struct Outcome {
    pub records: Vec<Record>,
    /// The text of `--explain`, `--draw` and `--verify`.
    pub report: String,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
}

/// What `--stats` and `--reflect` say of one output.
pub struct Record {
    pub input: String,
    pub output: Option<PathBuf>,
    pub format: Format,
    /// Of the input and the output.
    pub bytes: [usize; 2],
    /// Before and after optimization.
    pub measures: [Measure; 2],
    /// Reading the input and compiling it, without the time spent on files.
    pub time: Duration,
    pub reflection: Reflection,
}

/// One output to make.
struct Unit<'a> {
    format: Format,
    options: Cow<'a, Options>,
    destination: Option<PathBuf>,
}

/// Why an input was refused.
enum Refusal {
    Library(shirr::Error),
    Other(String),
}

impl From<shirr::Error> for Refusal {
    fn from(error: shirr::Error) -> Self {
        Self::Library(error)
    }
}

impl From<String> for Refusal {
    fn from(message: String) -> Self {
        Self::Other(message)
    }
}

impl Refusal {
    /// The message in the form that editors follow: `FILE:LINE:COLUMN: ...` where the place is in the input itself.
    fn message(&self, input: &str) -> String {
        match self {
            Self::Library(error) => match error.place() {
                Some(&Place::Source { ref file, line, column }) if file.is_empty() || file == input => {
                    let fault = shirr::Error::new(error.kind(), error.message());
                    format!("{}: {fault}", Place::Source { file: input.into(), line, column })
                }
                _ => format!("{input}: {error}"),
            },
            Self::Other(message) => format!("{input}: {message}"),
        }
    }
}

/// An input that has been read.
struct Job<'a> {
    plan: &'a Plan<'a>,
    name: &'a str,
    bytes: &'a [u8],
    reading: Duration,
}

pub fn run(plan: &Plan, input: &Input) -> Outcome {
    let name = if files::is_stream(&input.path) { "<stdin>".into() } else { input.path.to_string_lossy() };
    let outcome = try_run(plan, input, &name);
    outcome.unwrap_or_else(|refusal| Outcome { errors: vec![refusal.message(&name)], ..Outcome::default() })
}

fn try_run(plan: &Plan, input: &Input, name: &str) -> Result<Outcome, Refusal> {
    let bytes = files::read(&input.path, input.size).map_err(|error| error.to_string())?;
    let start = Instant::now();
    let language = plan.arguments.from.or(Language::of(&input.path)).unwrap_or_else(|| guess(&input.path, &bytes));
    let module = match language {
        Language::Spirv => Module::from_spirv(&bytes)?,
        Language::Ir => Module::from_text(files::text(&bytes)?)?,
        #[cfg(feature = "wgsl")]
        Language::Wgsl => Module::from_wgsl(files::text(&bytes)?)?,
        #[cfg(not(feature = "wgsl"))]
        Language::Wgsl => Err("this shirr was built without the `wgsl` feature".to_string())?,
    };
    // A bare function is of use only as IR, and an empty file is a module too.
    if language == Language::Ir
        && module.entry_points().is_empty()
        && plan.targets.iter().any(|target| target.0 != Format::Ir)
    {
        Err("there is no entry point".to_string())?;
    }
    let job = Job { plan, name, bytes: &bytes, reading: start.elapsed() };
    let units = units(plan, input, &module)?;
    if let [unit] = &units[..] {
        return Ok(job.make(Cow::Owned(module), unit));
    }
    let threads = if bytes.len() < THREADED_BYTES { Some(1) } else { plan.arguments.common.jobs };
    let mut all = Outcome::default();
    for outcome in threads::map(&units, threads, |_| 0, |unit| job.make(Cow::Borrowed(&module), unit)) {
        all.records.extend(outcome.records);
        all.report += &outcome.report;
        all.warnings.extend(outcome.warnings);
        all.errors.extend(outcome.errors);
    }
    all.errors.dedup();
    Ok(all)
}

/// Text on standard input is WGSL. For anything else, the SPIR-V reader can best say what is wrong.
fn guess(path: &Path, bytes: &[u8]) -> Language {
    let is_text = files::is_stream(path) && !bytes.is_empty() && !bytes.contains(&0);
    if is_text { Language::Wgsl } else { Language::Spirv }
}

/// One unit for each target, or for each entry point where the target holds only one.
fn units<'a>(plan: &'a Plan, input: &Input, module: &Module) -> Result<Vec<Unit<'a>>, String> {
    let mut units = Vec::new();
    for &(format, ref options) in &plan.targets {
        let destination = plan.destination(input, format);
        let splits = options.target.holds_one_entry_point() && plan.output.is_none();
        let entries = if splits && options.entry.is_none() { module.entry_points() } else { Vec::new() };
        let chosen: Vec<_> = entries.iter().filter(|entry| options.stage.is_none_or(|only| only == entry.1)).collect();
        if entries.len() < 2 || chosen.is_empty() {
            units.push(Unit { format, options: Cow::Borrowed(options), destination });
            continue;
        }
        for &(name, stage) in chosen {
            let is_shared = entries.iter().filter(|entry| entry.0 == name).count() > 1;
            let extension = format!("{}.{}", entry_label(name, is_shared.then_some(stage)), format.extension());
            let destination = destination.as_ref().map(|path| path.with_extension(extension));
            if let Some((path, other)) = destination.as_ref().and_then(|path| Some((path, plan.owner(path)?))) {
                let (path, other) = (path.display(), other.path.display());
                return Err(format!("entry point `{name}` would be written to {path}, which is the output of {other}"));
            }
            let options = Options { stage: Some(stage), ..options.clone() }.with_entry(name);
            units.push(Unit { format, options: Cow::Owned(options), destination });
        }
    }
    Ok(units)
}

/// An entry point's part of a file name. Dots, dashes and slashes are escaped, so that no two labels are the same.
fn entry_label(name: &str, stage: Option<Stage>) -> String {
    let mut label = String::new();
    for letter in name.chars() {
        if letter.is_alphanumeric() || letter == '_' {
            label.push(letter);
        } else {
            letter.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| _ = write!(label, "%{byte:02X}"));
        }
    }
    stage.map_or(label.clone(), |stage| format!("{label}-{}", stage_name(stage)))
}

impl Job<'_> {
    fn make(&self, module: Cow<Module>, unit: &Unit) -> Outcome {
        let mut outcome = Outcome::default();
        if let Err(refusal) = self.try_make(module, unit, &mut outcome) {
            outcome.errors.push(refusal.message(self.name));
        }
        outcome.warnings.iter_mut().for_each(|warning| *warning = format!("{}: {warning}", self.name));
        outcome
    }

    fn try_make(&self, module: Cow<Module>, unit: &Unit, outcome: &mut Outcome) -> Result<(), Refusal> {
        let (arguments, reports) = (self.plan.arguments, &self.plan.arguments.reports);
        if reports.verify {
            match module.verify(&unit.options, &reports.skip)? {
                verdict @ Verdict::Differs { .. } => Err(format!("internal error: {verdict}"))?,
                verdict @ Verdict::NotRun(_) => outcome.warnings.push(verdict.to_string()),
                verdict => _ = writeln!(outcome.report, "{}: {verdict}", self.name),
            }
        }
        let (mut observer, start) = (Observer::new(reports, self.name), Instant::now());
        let output = match module {
            Cow::Owned(module) => module.into_output(&unit.options, &mut observer),
            Cow::Borrowed(module) => module.compile_watched(&unit.options, &mut observer),
        }?;
        let time = self.reading + start.elapsed();
        outcome.report += &observer.report(reports.explain.then(|| files::text(self.bytes).ok()).flatten());
        outcome.warnings.extend(output.warnings().iter().cloned().chain(observer.warnings()));

        let listing = (unit.format == Format::Spvasm).then(|| shirr::disassemble(output.bytes())).transpose()?;
        if let Some(path) = &unit.destination {
            let write = if arguments.out_dir.is_some() { files::write_with_folders } else { files::write };
            write(path, listing.as_ref().map_or(output.bytes(), String::as_bytes))?;
        }
        outcome.records.push(Record {
            input: self.name.into(),
            output: unit.destination.clone(),
            format: unit.format,
            bytes: [self.bytes.len(), output.bytes().len()],
            measures: observer.measures,
            time,
            reflection: output.reflection().clone(),
        });
        Ok(())
    }
}
