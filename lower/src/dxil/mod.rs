//! The DXIL target's decisions.

mod binding_map;
mod metadata;
mod options;
mod wgpu;

use shirr_ir::{Module, Result, Watcher, bail};
use shirr_rewrite::Settings;

pub use binding_map::*;
pub use metadata::*;
pub use options::*;
pub use wgpu::*;

/// A module in which every instruction is one of DXIL's.
#[derive(Clone, Debug)]
pub struct Program {
    /// The types, constants and bodies.
    pub module: Module,
    /// What the container declares.
    pub metadata: Metadata,
}

/// Lowers an optimized module, which has one entry point unless a library is asked for.
pub fn lower(_: Module, _: &Settings, _: &Options, _: &mut dyn Watcher) -> Result<Program> {
    bail!(Unsupported, "DXIL output")
}
