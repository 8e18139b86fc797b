//! Compute shaders as CUDA kernels.
//!
//! [`reflect`] fixes each kernel's signature from the input. After optimization, [`lower`] legalizes the module, lets
//! the e-graph choose among PTX's instructions, and generates a [`Program`] that only has to be printed.

mod arch;
mod generate;
mod levels;
mod names;
mod pairs;
mod program;
mod reflect;
mod select;

use shirr_ir::{Module, Result, Watcher, bail};
use shirr_rewrite::passes::{self, Inlining};
use shirr_rewrite::{Level, Settings};

pub use arch::Arch;
pub use program::*;
pub use reflect::{Binding, Kernel, Parameter, ParameterKind, reflect};
pub(crate) use select::RULES;

use crate::legalize::{legalize, merge_accesses, refuse_opaque};

/// The options of the PTX target.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The oldest architecture that must run the output.
    pub arch: Arch,
    /// What happens when a storage image is accessed outside its bounds.
    pub surface_edge: Edge,
}

/// Lowers the compute entry points of a module whose specialization constants are frozen. `kernels` is what
/// [`reflect`] gave for it before it was optimized.
///
/// # Errors
/// If the module does what PTX cannot express, or needs more memory than CUDA gives a kernel.
pub fn lower(
    mut module: Module,
    kernels: Vec<Kernel>,
    settings: &Settings,
    options: &Options,
    watcher: &mut dyn Watcher,
) -> Result<Program> {
    module.entry_points.retain(reflect::is_compute);
    if !module.entry_points.iter().map(|entry| &entry.name).eq(kernels.iter().map(|kernel| &kernel.entry_point)) {
        bail!(Internal, "the kernels are not those of the module");
    }
    watcher.require("prepare", &mut module, |module| {
        passes::remove_unreachable_functions(module);
        if settings.level == Level::None || module.live_functions().len() > module.entry_points.len() {
            passes::inline(module, Inlining::Pointers)?;
            passes::promote(module);
            passes::clean(module);
        }
        levels::assume_a_level(module);
        refuse_opaque(module, "PTX")
    })?;
    if settings.level != Level::None {
        watcher.run("pair-halves", &mut module, |module| {
            pairs::pair_halves(module);
            Ok(())
        })?;
    }
    legalize(&mut module, &options.arch, watcher)?;
    shirr_rewrite::select(&mut module, settings, &options.arch, watcher)?;
    if settings.level != Level::None {
        watcher.run("merge", &mut module, |module| {
            merge_accesses(module, &options.arch);
            Ok(())
        })?;
    }
    watcher.before("generate");
    generate::generate(&module, kernels, settings.float, options)
}
