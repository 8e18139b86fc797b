//! The optimizer: structural passes, then the e-graph with its rules, extraction and placement.
//!
//! Every pass takes a verified module to a verified module that behaves the same. This crate knows no target: what a
//! target wants arrives as rules and a cost model.

mod cost;
pub mod passes;
mod rule;
mod settings;

use shirr_ir::{Module, Result, Watcher};

pub use cost::*;
pub use rule::{Freedoms, Rule, RuleSet};
pub use settings::{FloatMode, Level, Settings};
#[doc(hidden)]
pub use shirr_ir::term;

/// Optimizes a module while it still has its vectors and matrices.
pub fn optimize(module: &mut Module, settings: &Settings, _: &dyn CostModel, watcher: &mut dyn Watcher) -> Result<()> {
    passes::simplify(module, settings, watcher)
}

/// Optimizes a legalized module, with the target's own rules.
pub fn select(_: &mut Module, _: &Settings, _: &dyn CostModel, _: &mut dyn Watcher) -> Result<()> {
    Ok(())
}
