//! Passes that change a function's shape. [`simplify`] lists them.
//!
//! Each takes time in proportion to what it reads and writes, and none recurses on regions or calls.

mod branches;
mod calls;
mod clean;
mod fold;
mod inline;
mod inspect;
mod lists;
mod loops;
mod pointers;
mod promote;
mod size;
mod specialize;
mod stores;
mod strip;
mod zeroing;

use shirr_ir::{Func, Module, Result, Watcher};

pub use self::calls::{keep_entry_point, remove_unreachable_functions};
pub use self::clean::clean;
pub use self::fold::is_storage_only;
pub use self::inline::{Inlining, MAX_INLINED_GROWTH, inline};
pub use self::pointers::{forward_copies, remove_unused_globals};
pub use self::promote::promote;
pub use self::specialize::{set_spec_defaults, spec_type, specialize};
pub use self::stores::remove_overwritten_stores;
pub use self::strip::{strip_debug, strip_nonsemantic};
pub use self::zeroing::share_zeroing;
use crate::{Level, Memory, Settings};

/// How often a pass is repeated while it finds more to do.
const MAX_ROUNDS: usize = 3;

/// Inlines, turns variables into values, unrolls and simplifies branches. Does nothing at [`Level::None`].
pub fn simplify(module: &mut Module, settings: &Settings, watcher: &mut dyn Watcher) -> Result<()> {
    let level = settings.level;
    if level == Level::None {
        return Ok(());
    }
    // A position must round alike at every level, so the same calls must be inlined into it.
    let is_sparing = level == Level::Size && !module.entry_points.iter().any(crate::position::makes_positions);
    if is_sparing && module.functions.len() > 1 {
        // What is worth inlining depends on how large each function really is.
        run_on_whole(watcher, "by-value", module, size::pass_by_value)?;
        run_on_whole(watcher, "promote", module, promote)?;
        run_on_whole(watcher, "clean", module, clean)?;
    }
    inline_and_promote(module, if is_sparing { Inlining::Size } else { Inlining::Speed }, watcher)?;
    // Before unrolling, whose reach depends on the level.
    let regrouped =
        watcher.require("freeze-position", module, |module| Ok(crate::position::freeze(module, settings)))?;
    for line in regrouped {
        watcher.chose(module, "position_chain", line, crate::position::SAVED_PER_MATRIX);
    }
    simplify_regions(module, level, watcher)
}

fn inline_and_promote(module: &mut Module, inlining: Inlining, watcher: &mut dyn Watcher) -> Result<()> {
    watcher.run("inline", module, |module| inline(module, inlining))?;
    run_on_whole(watcher, "outputs", module, pointers::localize_outputs)?;
    run_on_whole(watcher, "promote", module, promote)?;
    // Most early exits can be nested at once, which saves cleaning twice.
    run_on_each(watcher, "nest", module, branches::nest_early_exits)?;
    run_on_whole(watcher, "clean", module, clean)?;
    let mut changed = run_on_each(watcher, "loop-guards", module, loops::drop_loop_guards)?;
    for _ in 0..MAX_ROUNDS {
        changed |= run_on_each(watcher, "nest", module, branches::nest_early_exits)?;
        if !std::mem::take(&mut changed) {
            break;
        }
        run_on_whole(watcher, "clean", module, clean)?;
    }
    Ok(())
}

fn simplify_regions(module: &mut Module, level: Level, watcher: &mut dyn Watcher) -> Result<()> {
    let mut budget = loops::unrolling_budget(module);
    for _ in 0..MAX_ROUNDS {
        let unrolled =
            run_and_clean(watcher, "unroll", module, |module, id| loops::unroll(module, id, level, &mut budget))?;
        if unrolled {
            run_on_whole(watcher, "inline", module, pointers::localize_privates)?;
        }
        // Indices that have become constant free their arrays.
        if run_on_whole(watcher, "promote", module, promote)? {
            run_on_whole(watcher, "clean", module, clean)?;
        } else if !unrolled {
            break;
        }
    }
    run_on_whole(watcher, "forward-copies", module, forward_copies)?;
    if level != Level::Size {
        run_on_each(watcher, "share-zeroing", module, share_zeroing)?;
    }
    let memory = Memory::new(module);
    if level == Level::Size {
        run_and_clean(watcher, "whole-loads", module, |module, id| size::load_whole_vectors(module, &memory, id))?;
    }
    run_and_clean(watcher, "merge-results", module, |module, id| {
        branches::merge_repeated_results(module, &memory, id)
    })?;
    run_on_each(watcher, "fuse-ifs", module, |module, id| branches::fuse_siblings(module, &memory, id))?;
    for _ in 0..MAX_ROUNDS {
        if !run_and_clean(watcher, "share-tails", module, |module, id| {
            branches::share_tails(module, &memory, id, level)
        })? {
            break;
        }
    }
    run_on_each(watcher, "selects", module, |module, id| branches::make_selects(module, id, level)).map(drop)
}

/// What [`Level::Size`] does between two runs of the e-graph: it packs scalars into vectors, and simplifies again now
/// that functions and branches have their final sizes.
pub fn shrink(module: &mut Module, watcher: &mut dyn Watcher) -> Result<()> {
    run_on_whole(watcher, "unused-calls", module, size::drop_unused_calls)?;
    run_on_whole(watcher, "clean", module, clean)?;
    run_and_clean(watcher, "pack", module, size::pack)?;
    inline_and_promote(module, Inlining::Size, watcher)?;
    simplify_regions(module, Level::Size, watcher)
}

/// Runs an optional pass that cannot fail.
pub(crate) fn run_on_whole<T: Default>(
    watcher: &mut dyn Watcher,
    name: &'static str,
    module: &mut Module,
    pass: fn(&mut Module) -> T,
) -> Result<T> {
    watcher.run(name, module, |module| Ok(pass(module)))
}

/// Runs an optional pass on each function. Returns whether it changed any.
fn run_on_each(
    watcher: &mut dyn Watcher,
    name: &'static str,
    module: &mut Module,
    mut pass: impl FnMut(&mut Module, Func) -> bool,
) -> Result<bool> {
    watcher.run(name, module, |module| {
        Ok(module.live_functions().into_iter().fold(false, |any, id| pass(module, id) | any))
    })
}

/// As [`run_on_each`], and cleans up after any change.
fn run_and_clean(
    watcher: &mut dyn Watcher,
    name: &'static str,
    module: &mut Module,
    pass: impl FnMut(&mut Module, Func) -> bool,
) -> Result<bool> {
    let changed = run_on_each(watcher, name, module, pass)?;
    if changed {
        run_on_whole(watcher, "clean", module, clean)?;
    }
    Ok(changed)
}
