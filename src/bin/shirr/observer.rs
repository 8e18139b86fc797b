//! Looks on during one compilation, for `--dump`, `--skip`, `--explain`, `--draw` and `--stats`.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use shirr::ir::{self, Line};
use shirr::{Place, Watcher};

use crate::arguments::Reports;
use crate::files::note;
use crate::statistics::Measure;

/// How often each rule was chosen, and what it saved.
type Choices = BTreeMap<&'static str, (u32, f32)>;

pub struct Observer<'a> {
    reports: &'a Reports,
    /// The input's name, for headings.
    input: &'a str,
    /// The passes that ran, in order.
    passes: Vec<&'static str>,
    /// The names in `--skip` that a pass or rule asked about.
    skipped: RefCell<BTreeSet<&'a str>>,
    /// By file and line.
    choices: BTreeMap<(String, u32), Choices>,
    drawings: String,
    /// The module before and after optimization, if `--stats` wants them.
    pub measures: [Measure; 2],
}

impl<'a> Observer<'a> {
    pub fn new(reports: &'a Reports, input: &'a str) -> Self {
        let (passes, skipped, choices, drawings, measures) = Default::default();
        Self { reports, input, passes, skipped, choices, drawings, measures }
    }

    /// What `--explain` and `--draw` print. `source` is the input, if it is text.
    pub fn report(&self, source: Option<&str>) -> String {
        let mut text = String::new();
        if self.reports.explain && self.choices.is_empty() {
            _ = writeln!(text, "{}: no rule changed anything", self.input);
        }
        let lines: Vec<_> = source.filter(|_| self.reports.explain).into_iter().flat_map(str::lines).collect();
        for ((file, line), rules) in &self.choices {
            let name = if file.is_empty() { self.input } else { file };
            _ = match line.checked_sub(1).map(|index| lines.get(index as usize).filter(|_| name == self.input)) {
                None => writeln!(text, "{name}, with no line information:"),
                Some(None) => writeln!(text, "{name}:{line}:"),
                Some(Some(quoted)) => writeln!(text, "{name}:{line}: {}", quoted.trim()),
            };
            let mut rules: Vec<_> = rules.iter().collect();
            rules.sort_by(|(_, (_, a)), (_, (_, b))| b.total_cmp(a));
            for (rule, (count, saved)) in rules {
                _ = writeln!(text, "    {rule:<32}{count:>4}x  saved {saved:.1}");
            }
        }
        text + &self.drawings
    }

    /// What was asked for but never came up, which is likely a typing mistake.
    pub fn warnings(&self) -> Vec<String> {
        let passes = || self.passes.join(", ");
        let undumped = self.reports.dump.iter().filter(|&name| name != "all" && !self.passes.contains(&&name[..]));
        let unskipped = self.reports.skip.iter().filter(|name| !self.skipped.borrow().contains(&name[..]));
        let undrawn = self.reports.draw.filter(|_| self.drawings.is_empty());
        (undumped.map(|name| format!("no pass `{name}` ran; these did: {}", passes())))
            .chain(unskipped.map(|name| format!("no optional pass or rule `{name}` came up; passes: {}", passes())))
            .chain(undrawn.map(|line| format!("line {line} has no expression to draw")))
            .collect()
    }
}

impl Watcher for Observer<'_> {
    fn skips(&self, name: &str) -> bool {
        let found = self.reports.skip.iter().find(|skipped| *skipped == name);
        found.inspect(|name| _ = self.skipped.borrow_mut().insert(name)).is_some()
    }

    fn after(&mut self, pass: &'static str, module: &ir::Module) -> shirr::Result<()> {
        if !self.passes.contains(&pass) {
            self.passes.push(pass);
        }
        // Printed at once, so that it is there even if a later pass never ends.
        if self.reports.dump.iter().any(|name| name == pass || name == "all") {
            note(format_args!("// {} after {pass}\n{}", self.input, ir::print(module)));
        }
        let measured = ["specialize", "optimize"].iter().position(|&name| name == pass);
        if let Some(index) = measured.filter(|_| self.reports.stats.is_some()) {
            self.measures[index] = Measure::of(module);
        }
        Ok(())
    }

    fn watches_rules(&self) -> bool {
        self.reports.explain || self.reports.draw.is_some() || !self.reports.skip.is_empty()
    }

    fn chose(&mut self, module: &ir::Module, rule: &'static str, line: Option<Line>, saved: f32) {
        if self.reports.explain {
            let place = match module.place(line) {
                Some(Place::Source { file, line, .. }) => (file, line),
                _ => Default::default(),
            };
            let (count, total) = self.choices.entry(place).or_default().entry(rule).or_default();
            *count += 1;
            *total += saved;
        }
    }

    fn line_to_draw(&self) -> Option<u32> {
        self.reports.draw
    }

    fn drew(&mut self, graph: String) {
        self.drawings += &graph;
    }
}
