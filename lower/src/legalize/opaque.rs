//! The instructions that shirr only carries along, which no scalar target can spell.

use shirr_ir::{Module, Op, Opaque, OpaqueInst, Operand, Result, error};
use shirr_rewrite::passes;

/// Drops those that declare themselves meaningless, as a `debugPrintf` does.
///
/// # Errors
/// If there is any other. The message names it and the `target`.
pub fn refuse_opaque(module: &mut Module, target: &str) -> Result<()> {
    let mut has_nonsemantic = false;
    for body in module.functions.values().map(|function| &function.body) {
        for value in body.values().filter(|&value| matches!(body[value].op, Op::Opaque | Op::OpaqueExit)) {
            let id = Opaque::from_u32(body[value].imm);
            let OpaqueInst { opcode, operands, .. } = &module.opaques[id];
            let refusal = match (module.extended_set(id), &operands[..]) {
                (Some(set), _) if set.starts_with("NonSemantic.") && body[value].op == Op::Opaque => {
                    has_nonsemantic = true;
                    continue;
                }
                (Some(set), [_, Operand::Word(number), ..]) => {
                    error!(Unsupported, "{target} has nothing for instruction {number} of {set}")
                }
                _ => error!(Unsupported, "{target} has nothing for Op{opcode:?}"),
            };
            return Err(refusal.at(module.place(body.origin(value).line.expand())));
        }
    }
    if has_nonsemantic { passes::strip_nonsemantic(module) } else { Ok(()) }
}
