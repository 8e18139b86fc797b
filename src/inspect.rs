//! Looking at modules, for people and their tools.

use shirr_ir::{Module, Result};
use shirr_rewrite::passes::{self, Inlining};

use crate::supervisor::supervise;

/// SPIR-V as assembly text.
pub fn disassemble(spirv: &[u8]) -> Result<String> {
    supervise("disassemble", false, &mut (), |_| shirr_front::disassemble(spirv))
}

/// What the optimizer expects a verified module to cost on a GPU, in simple machine instructions.
///
/// A function counts once for each call, since drivers inline it, unless that is past the limit. A loop counts once.
pub fn estimated_cost(module: &Module) -> u64 {
    let mut inlined = module.clone();
    let fits = passes::inline(&mut inlined, Inlining::Everything).is_ok();
    passes::remove_unreachable_functions(&mut inlined);
    shirr_rewrite::estimated_cost(if fits { &inlined } else { module }, &shirr_lower::Machine)
}
