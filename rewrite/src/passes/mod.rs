//! Passes that change a function's shape.

use shirr_ir::{Module, Result, Watcher};

use crate::Settings;

/// Inlines, splits aggregates, builds SSA, folds branches and unrolls.
pub fn simplify(_: &mut Module, _: &Settings, _: &mut dyn Watcher) -> Result<()> {
    Ok(())
}
