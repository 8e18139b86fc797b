//! Runs a shader before and after optimization, and finds the pass and the rule behind a difference.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;

use shirr_ir::interpret::{Comparison, compare};
use shirr_ir::{self as ir, Result, Watcher};

use crate::{FloatMode, Module, Options};

/// How many sets of inputs are tried.
const SEEDS: u64 = 3;

/// What [`Module::verify`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The results are the same, up to the rounding that the float mode allows.
    Same,
    /// Why the shader could not be run, so that nothing is known.
    NotRun(String),
    /// shirr changed a result.
    Differs {
        /// Which output differs, and how.
        output: String,
        /// The first pass after which it does.
        pass: &'static str,
        /// A rule without which it does not.
        rule: Option<String>,
    },
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Same => write!(f, "verified: the same results before and after optimization"),
            Self::NotRun(why) => write!(f, "not verified, because it could not be run: {why}"),
            Self::Differs { output, pass, rule: None } => write!(f, "pass `{pass}` changed a result: {output}"),
            Self::Differs { output, pass, rule: Some(rule) } => {
                write!(f, "rule `{rule}` in pass `{pass}` changed a result: {output}")
            }
        }
    }
}

impl Module {
    /// Interprets the module before and after optimization on seeded inputs, with the passes and rules in `skipped`
    /// left out. What a target does after that, such as selecting its instructions, is not checked.
    pub fn verify(&self, options: &Options, skipped: &[String]) -> Result<Verdict> {
        let compile = |watcher: &mut dyn Watcher| self.compile_watched(options, watcher).map(drop);
        investigate(&compile, skipped, options.float == FloatMode::Strict)
    }
}

fn investigate(compile: &dyn Fn(&mut dyn Watcher) -> Result<()>, skipped: &[String], exact: bool) -> Result<Verdict> {
    let probe = |skipped: &[String], every_pass: bool| {
        let mut probe = Probe { skipped, exact, every_pass, ..Probe::default() };
        compile(&mut probe).map(|()| (probe.finding, probe.asked.into_inner()))
    };
    let differs = |finding: &Option<(_, Comparison)>| matches!(finding, Some((_, Comparison::Differs(_))));
    let (mut finding, mut suspects) = probe(skipped, false)?;
    if differs(&finding) {
        (finding, suspects) = probe(skipped, true)?;
    }
    Ok(match finding {
        None => Verdict::NotRun("it is passed on unread".into()),
        Some((_, Comparison::Same)) => Verdict::Same,
        Some((_, Comparison::CannotRun(why))) => Verdict::NotRun(why),
        Some((pass, Comparison::Differs(output))) => {
            let cures = |rule: &String| {
                probe(&[skipped, std::slice::from_ref(rule)].concat(), false).is_ok_and(|(found, _)| !differs(&found))
            };
            Verdict::Differs { output, pass, rule: suspects.into_iter().find(cures) }
        }
    })
}

/// Compares the module after optimization, or after every pass up to there, with what it was before.
#[derive(Default)]
struct Probe<'a> {
    skipped: &'a [String],
    exact: bool,
    every_pass: bool,
    reference: Option<ir::Module>,
    /// The pass that settled the matter, and how.
    finding: Option<(&'static str, Comparison)>,
    /// The rules that came up in that pass.
    asked: RefCell<BTreeSet<String>>,
}

impl Watcher for Probe<'_> {
    fn watches_rules(&self) -> bool {
        true
    }

    fn skips(&self, name: &str) -> bool {
        if self.every_pass && self.finding.is_none() {
            self.asked.borrow_mut().insert(name.into());
        }
        self.skipped.iter().any(|skipped| skipped == name)
    }

    fn before(&mut self, _: &'static str) {
        if self.finding.is_none() {
            self.asked.get_mut().clear();
        }
    }

    fn after(&mut self, pass: &'static str, module: &ir::Module) -> Result<()> {
        let is_last = pass == "optimize";
        match &self.reference {
            None => self.reference = (pass == "specialize").then(|| module.clone()),
            Some(reference) if self.finding.is_none() && (is_last || self.every_pass) => {
                let rank = |outcome: &Comparison| match outcome {
                    Comparison::Differs(_) => 0,
                    Comparison::Same => 1,
                    Comparison::CannotRun(_) => 2,
                };
                let outcome = (0..SEEDS).map(|seed| compare(reference, module, seed, self.exact)).min_by_key(rank);
                self.finding = outcome.filter(|outcome| is_last || rank(outcome) == 0).map(|outcome| (pass, outcome));
            }
            Some(_) => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A pipeline whose rule `careless` turns the addition into a subtraction.
    fn faulty(watcher: &mut dyn Watcher) -> Result<()> {
        let kernel = |op| {
            format!(
                "buffer @out: [u32]\ncompute @main(1) {{ %a = load @out[0, 0]; %b = {op} %a, 1; store @out[0, 0], %b }}"
            )
        };
        let mut module = ir::parse(&kernel("iadd"))?;
        watcher.after("specialize", &module)?;
        watcher.run("harmless", &mut module, |_| Ok(()))?;
        watcher.before("rewrite");
        if ["before", "careless", "later"].map(|rule| watcher.skips(rule))[1] {
            watcher.after("rewrite", &module)?;
            return watcher.after("optimize", &module);
        }
        module = ir::parse(&kernel("isub"))?;
        watcher.after("rewrite", &module)?;
        watcher.run("tidy", &mut module, |_| Ok(()))?;
        watcher.after("optimize", &module)
    }

    #[test]
    fn a_wrong_rule_is_named_with_its_pass_and_output() {
        let message = investigate(&faulty, &[], true).unwrap().to_string();
        let start =
            "rule `careless` in pass `rewrite` changed a result: entry point `main`: byte 0 of set 0, binding 0";
        assert!(message.starts_with(start), "{message}");
        assert_eq!(investigate(&faulty, &["careless".into()], true).unwrap(), Verdict::Same);
    }
}
