//! The optimizer: structural passes, then the e-graph with its rules, extraction and placement.
//!
//! Every pass takes a verified module to a verified module that behaves the same. This crate knows no target: what a
//! target wants arrives as rules and a cost model.

mod cost;
mod egraph;
mod facts;
mod floats;
mod memory;
mod numbering;
pub mod passes;
mod position;
mod rule;
pub mod rules;
mod settings;

use shirr_ir::{Module, Result, Watcher};

pub use cost::*;
use egraph::Phase;
pub use facts::Facts;
pub use floats::{float_freedoms, floats_are_ordinary};
pub use memory::{Footprint, Memory};
pub use rule::{FIRST_CONSTANT_SLOT, Freedoms, Rule, RuleSet};
pub use settings::{FloatMode, Level, Settings};
#[doc(hidden)]
pub use shirr_ir::term;

/// Optimizes a module while it still has its vectors and matrices.
pub fn optimize(
    module: &mut Module,
    settings: &Settings,
    model: &dyn CostModel,
    watcher: &mut dyn Watcher,
) -> Result<()> {
    if settings.level == Level::None {
        return Ok(());
    }
    passes::simplify(module, settings, watcher)?;
    // What the e-graph decides may let branches go, which gives it more to decide.
    for _ in 0..if settings.level == Level::Full { 3 } else { 1 } {
        saturate("egraph", module, settings, model, Phase::Vectors, watcher)?;
    }
    if settings.level == Level::Size {
        passes::shrink(module, watcher)?;
        saturate("egraph", module, settings, model, Phase::Vectors, watcher)?;
    }
    watcher.run("unused-globals", module, |module| {
        passes::remove_unreachable_functions(module);
        passes::remove_unused_globals(module, settings);
        Ok(())
    })
}

/// Optimizes a legalized module, with the target's own rules.
pub fn select(
    module: &mut Module,
    settings: &Settings,
    model: &dyn CostModel,
    watcher: &mut dyn Watcher,
) -> Result<()> {
    if settings.level == Level::None {
        return Ok(());
    }
    saturate("select", module, settings, model, Phase::Scalars, watcher)
}

/// Runs the e-graph, and removes what that leaves dead.
fn saturate(
    name: &'static str,
    module: &mut Module,
    settings: &Settings,
    model: &dyn CostModel,
    phase: Phase,
    watcher: &mut dyn Watcher,
) -> Result<()> {
    if !watcher.skips(name) {
        watcher.before(name);
        egraph::run(module, settings, model, phase, watcher);
        watcher.after(name, module)?;
    }
    if phase == Phase::Vectors {
        passes::run_on_whole(watcher, "dead-stores", module, passes::remove_overwritten_stores)?;
    }
    passes::run_on_whole(watcher, "clean", module, passes::clean).map(drop)
}
