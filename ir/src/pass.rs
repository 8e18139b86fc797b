//! Running passes under a watcher, so that each can be skipped, dumped or verified.

use crate::{Line, Module, Result};

/// Looks on while a module is compiled. `()` is the watcher that does nothing.
pub trait Watcher {
    /// Whether to leave out an optional pass, or a rule.
    fn skips(&self, _name: &str) -> bool {
        false
    }

    /// Called before each pass.
    fn before(&mut self, _pass: &'static str) {}

    /// Called after each pass. An error stops the compilation.
    fn after(&mut self, _pass: &'static str, _module: &Module) -> Result<()> {
        Ok(())
    }

    /// Whether the e-graph should consult [`Watcher::skips`] about each rule, and report its choices.
    fn watches_rules(&self) -> bool {
        false
    }

    /// Called for each rule behind an expression that was chosen, with the cost that it saved.
    fn chose(&mut self, _module: &Module, _rule: &'static str, _line: Option<Line>, _saved: f32) {}

    /// The source line whose e-graph should be drawn.
    fn line_to_draw(&self) -> Option<u32> {
        None
    }

    /// Called with each drawing, in Graphviz's language.
    fn drew(&mut self, _graph: String) {}
}

impl Watcher for () {}

impl dyn Watcher + '_ {
    /// Runs a pass that the target cannot do without.
    pub fn require<T>(
        &mut self,
        name: &'static str,
        module: &mut Module,
        pass: impl FnOnce(&mut Module) -> Result<T>,
    ) -> Result<T> {
        self.before(name);
        let outcome = pass(module)?;
        self.after(name, module).map(|()| outcome)
    }

    /// Runs a pass that only optimizes, unless it is skipped.
    pub fn run<T: Default>(
        &mut self,
        name: &'static str,
        module: &mut Module,
        pass: impl FnOnce(&mut Module) -> Result<T>,
    ) -> Result<T> {
        if self.skips(name) { Ok(T::default()) } else { self.require(name, module, pass) }
    }
}
