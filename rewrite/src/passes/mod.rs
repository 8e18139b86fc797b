//! Passes that change a function's shape. [`simplify`] lists them.
//!
//! Each takes time in proportion to what it reads and writes, and none recurses on regions or calls.

mod calls;
mod clean;
mod fold;
mod inline;
mod inspect;
mod lists;
mod nest;
mod pointers;
mod promote;
mod specialize;
mod trips;
mod unroll;

use shirr_ir::{Func, Module, Result, Watcher};

pub use self::calls::{keep_entry_point, remove_unreachable_functions};
pub use self::clean::clean;
pub use self::inline::{Inlining, MAX_INLINED_GROWTH, inline};
pub use self::pointers::{forward_copies, remove_unused_globals};
pub use self::promote::promote;
pub use self::specialize::{set_spec_defaults, spec_type, specialize};
use crate::{Level, Settings};

/// How often a pass is repeated while it finds more to do.
const MAX_ROUNDS: usize = 3;

/// Inlines, turns variables into values, folds branches and unrolls. Does nothing at [`Level::None`].
pub fn simplify(module: &mut Module, settings: &Settings, watcher: &mut dyn Watcher) -> Result<()> {
    if settings.level == Level::None {
        return Ok(());
    }
    let inlining = if settings.level == Level::Size { Inlining::Size } else { Inlining::Speed };
    watcher.run("inline", module, |module| inline(module, inlining))?;
    watcher.run("promote", module, |module| Ok(promote(module)))?;
    watcher.run("clean", module, |module| Ok(clean(module)))?;
    // Before unrolling, whose reach depends on the level.
    watcher.require("freeze-position", module, |module| {
        crate::position::freeze(module, settings);
        Ok(())
    })?;
    let mut budget = unroll::unrolling_budget(module);
    for _ in 0..MAX_ROUNDS {
        let unroll = |module: &mut Module, function| unroll::unroll(module, function, settings.level, &mut budget);
        let unrolled = run_and_clean(watcher, "unroll", module, unroll)?;
        // Indices that have become constant free their arrays.
        let promoted = watcher.run("promote", module, |module| {
            if unrolled {
                pointers::localize_privates(module);
            }
            let promoted = promote(module);
            if promoted {
                clean(module);
            }
            Ok(promoted)
        })?;
        if !unrolled && !promoted {
            break;
        }
    }
    for _ in 0..MAX_ROUNDS {
        if !run_and_clean(watcher, "nest", module, nest::nest_early_exits)? {
            break;
        }
    }
    watcher.run("forward-copies", module, |module| Ok(forward_copies(module)))?;
    watcher.run("unused-globals", module, |module| {
        remove_unreachable_functions(module);
        remove_unused_globals(module, settings);
        Ok(())
    })
}

/// Runs an optional pass on each function, and cleans those that it changes. Returns whether there were any.
fn run_and_clean(
    watcher: &mut dyn Watcher,
    name: &'static str,
    module: &mut Module,
    mut pass: impl FnMut(&mut Module, Func) -> bool,
) -> Result<bool> {
    watcher.run(name, module, |module| {
        let mut changed = false;
        for function in module.live_functions() {
            if pass(module, function) {
                clean::clean_function(module, function);
                changed = true;
            }
        }
        Ok(changed)
    })
}
