//! `--stats`: size and cost before and after, and the time taken.

use std::fmt::Write;

use serde_json::{Value, json};
use shirr::ir;

use crate::arguments::StatisticsForm;
use crate::job::Record;

/// How much work a module is.
#[derive(Clone, Copy, Default)]
pub struct Measure {
    /// Instructions of the IR, without the markers of regions.
    instructions: u64,
    /// The cost model's estimate, in simple machine instructions.
    cost: u64,
}

impl Measure {
    pub fn of(module: &ir::Module) -> Self {
        let insts = module.functions.values().flat_map(|function| function.body.insts());
        let instructions = insts.filter(|inst| inst.op.effect() != ir::Effect::Marker).count() as u64;
        Self { instructions, cost: shirr::estimated_cost(module) }
    }
}

const QUANTITIES: [&str; 3] = ["bytes", "instructions", "cost"];

/// Each of the [`QUANTITIES`] before and after.
fn quantities(record: &Record) -> [[u64; 2]; 3] {
    let Record { bytes, measures, .. } = record;
    [
        bytes.map(|bytes| bytes as u64),
        measures.map(|measure| measure.instructions),
        measures.map(|measure| measure.cost),
    ]
}

fn milliseconds(record: &Record) -> f64 {
    record.time.as_micros() as f64 / 1e3
}

pub fn print<'a>(form: StatisticsForm, records: impl Iterator<Item = &'a Record>) -> String {
    match form {
        StatisticsForm::Table => table(records),
        StatisticsForm::Json => format!("{:#}\n", records.map(object).collect::<Value>()),
    }
}

fn object(record: &Record) -> Value {
    let mut object = crate::json::heading(record);
    for (name, [before, after]) in QUANTITIES.into_iter().zip(quantities(record)) {
        object[name] = json!({ "before": before, "after": after });
    }
    object["milliseconds"] = milliseconds(record).into();
    object
}

fn table<'a>(records: impl Iterator<Item = &'a Record>) -> String {
    let mut text: String = QUANTITIES.map(|name| format!("{name:^22}")).concat() + "        ms  output\n";
    let mut row = |pairs: [[u64; 2]; 3], milliseconds: f64, name: &str| {
        pairs.iter().for_each(|[before, after]| _ = write!(text, "{before:>9} -> {after:<9}"));
        _ = writeln!(text, "{milliseconds:>10.2}  {name}");
    };
    let (mut totals, mut total_time, mut rows) = ([[0u64; 2]; 3], 0.0, 0);
    for record in records {
        let name = record.output.as_ref().filter(|path| !crate::files::is_stream(path));
        let name =
            name.map_or(format!("{} as {}", record.input, record.format.name()), |path| path.display().to_string());
        row(quantities(record), milliseconds(record), &name);
        let sums = totals.as_flattened_mut().iter_mut().zip(quantities(record).into_iter().flatten());
        sums.for_each(|(total, part)| *total = total.saturating_add(part));
        (total_time, rows) = (total_time + milliseconds(record), rows + 1);
    }
    if rows > 1 {
        row(totals, total_time, "total");
    }
    text
}
