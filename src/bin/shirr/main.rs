//! The command line: the only part of shirr that touches files.

mod arguments;
mod expand;
mod files;
mod job;
mod json;
mod observer;
mod plan;
mod spirv_opt;
mod statistics;
mod targets;
mod threads;

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use clap::CommandFactory;
use indicatif::{ProgressBar, ProgressStyle};

use arguments::Arguments;
use files::note;
use job::Outcome;
use plan::Plan;

const BAD_USAGE: u8 = 2;

fn main() -> ExitCode {
    match run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(misuse) => {
            note(format_args!("error: {misuse}"));
            ExitCode::from(BAD_USAGE)
        }
    }
}

/// Whether everything was written. An error is bad usage.
fn run() -> Result<bool, String> {
    let words = expand::expand(std::env::args_os())?;
    let arguments = Arguments::from_words(spirv_opt::translate(words.all)?);
    if let Some(shell) = arguments.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Arguments::command(), "shirr", &mut script);
        return Ok(files::write(Path::new("-"), &script).is_ok());
    }
    let start = Instant::now();
    let plan = Plan::new(&arguments, &words.listed)?;
    let is_batch = plan.inputs.len() > 1 && !arguments.common.quiet;

    let progress = (is_batch && io::stderr().is_terminal()).then(|| progress_bar(plan.inputs.len()));
    let outcomes = threads::map(
        &plan.inputs,
        arguments.common.jobs,
        |input| input.size,
        |input| {
            let outcome = job::run(&plan, input);
            progress.iter().for_each(|bar| bar.inc(1));
            outcome
        },
    );
    progress.inspect(ProgressBar::finish_and_clear);

    outcomes.iter().flat_map(|outcome| &outcome.warnings).for_each(|warning| note(format_args!("warning: {warning}")));
    let unwritten = write_reports(&plan, &outcomes).err();
    let refused = outcomes.iter().filter(|outcome| !outcome.errors.is_empty()).count();
    if is_batch {
        let (total, seconds) = (outcomes.len(), start.elapsed().as_secs_f64());
        let failures = if refused == 0 { String::new() } else { format!("; {refused} refused:") };
        note(format_args!("compiled {} of {total} inputs in {seconds:.2} s{failures}", total - refused));
    }
    let errors = outcomes.iter().flat_map(|outcome| &outcome.errors).chain(&unwritten);
    errors.for_each(|error| note(format_args!("error: {error}")));
    Ok(refused == 0 && unwritten.is_none())
}

fn progress_bar(inputs: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len}, {eta} left").expect("a valid template");
    ProgressBar::new(inputs as u64).with_style(style)
}

/// Prints what the options asked about the outputs, in the order of the inputs.
fn write_reports(plan: &Plan, outcomes: &[Outcome]) -> Result<(), String> {
    let write = |path: &Path, text: String| files::write(path, text.as_bytes());
    let mut text: String = outcomes.iter().map(|outcome| &outcome.report[..]).collect();
    let records = || outcomes.iter().flat_map(|outcome| &outcome.records);
    if let Some(form) = plan.arguments.reports.stats {
        text += &statistics::print(form, records());
    }
    if plan.fills_stdout() && !text.is_empty() {
        note(text.trim_end());
    } else if !text.is_empty() {
        write(Path::new("-"), text)?;
    }
    let Some(path) = &plan.arguments.reports.reflect else { return Ok(()) };
    let mut reflections: Vec<_> = records().map(json::reflection).collect();
    let is_list = plan.arguments.out_dir.is_some() || plan.inputs.len() > 1 || reflections.len() > 1;
    match reflections.len() {
        0 => Ok(()),
        _ if is_list => write(path, format!("{:#}\n", serde_json::Value::from(reflections))),
        _ => write(path, format!("{:#}\n", reflections.remove(0))),
    }
}
