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

use shirr_ir::{Constant, Module, Op, Opaque, OpaqueInst, Operand as Literal, Result, Watcher, bail, error};
use shirr_rewrite::passes::{self, Inlining};
use shirr_rewrite::{Level, Settings};

pub use arch::Arch;
pub use program::*;
pub use reflect::{Binding, Kernel, Parameter, ParameterKind, reflect};
pub(crate) use select::RULES;

use crate::legalize::{legalize, merge_accesses};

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
        refuse_opaque(module)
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

/// Refuses every instruction that shirr only carries along, except those that declare themselves meaningless.
fn refuse_opaque(module: &Module) -> Result<()> {
    for body in module.functions.values().map(|function| &function.body) {
        for value in body.values().filter(|&value| matches!(body[value].op, Op::Opaque | Op::OpaqueExit)) {
            let OpaqueInst { opcode, operands, .. } = &module.opaques[Opaque::from_u32(body[value].imm)];
            let refusal = match operands[..] {
                [Literal::Const(set, _), ..] if let Constant::Import(set) = module.constants[set] => {
                    if module.texts[set].starts_with("NonSemantic.") {
                        continue;
                    }
                    error!(Unsupported, "PTX has no counterpart of an instruction from {}", module.texts[set])
                }
                _ => error!(Unsupported, "PTX has no counterpart of Op{opcode:?}"),
            };
            return Err(refusal.at(module.place(body.origin(value).line.expand())));
        }
    }
    Ok(())
}
