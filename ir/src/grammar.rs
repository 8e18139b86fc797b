//! The Khronos grammar: which words of any SPIR-V instruction are ids.
//!
//! That is all it takes to carry an instruction along without knowing what it means.

use std::sync::LazyLock;

use rspirv::dr::Operand as Enumerant;
pub use rspirv::grammar::{ExtendedInstruction, Instruction, LogicalOperand, OperandKind, OperandQuantifier};
use rspirv::grammar::{INSTRUCTION_TABLE, ext_inst_table};

use crate::{Result, bail, error};

/// What one word of an instruction is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It names something, and changes when the module is renumbered.
    Id,
    /// A number, an enumerant, or four bytes of a string.
    Literal,
}

/// The core instruction with this opcode.
pub fn instruction(opcode: u32) -> Option<&'static Instruction<'static>> {
    static SORTED: LazyLock<Vec<&Instruction>> = LazyLock::new(|| {
        let mut rows: Vec<_> = INSTRUCTION_TABLE.iter().collect();
        rows.sort_by_key(|row| row.opcode as u32);
        rows
    });
    SORTED.binary_search_by_key(&opcode, |row| row.opcode as u32).ok().map(|index| SORTED[index])
}

/// An instruction of the extended set with this name.
pub fn extended(set: &str, number: u32) -> Option<&'static ExtendedInstruction<'static>> {
    ext_inst_table(set)?.lookup_opcode(number)
}

/// The name of an opcode, without its `Op`.
pub fn name(opcode: spirv::Op) -> &'static str {
    instruction(opcode as u32).map_or("", |row| row.opname)
}

/// Whether an instruction defines an id.
pub fn has_result(opcode: spirv::Op) -> bool {
    instruction(opcode as u32).is_some_and(|row| row.operands.iter().any(|it| it.kind == OperandKind::IdResult))
}

/// The role of each word of a core instruction after its result type and result id.
///
/// A `LiteralContextDependentNumber` takes every remaining word. `OpSwitch`, whose literals are as wide as its
/// selector, is read as if that had 32 bits; for `OpExtInst` see [`walk_extended`].
pub fn walk(instruction: &Instruction, words: &[u32]) -> Result<Vec<Role>> {
    let mut walker = Walker { words, roles: Vec::with_capacity(words.len()) };
    walker.operands(instruction.operands)?;
    walker.finish()
}

/// The role of each word of an extended instruction after its set and number.
pub fn walk_extended(set: &str, number: u32, words: &[u32]) -> Result<Vec<Role>> {
    // So that tools can skip them unread, non-semantic instructions take nothing but ids.
    if set.starts_with("NonSemantic.") {
        return Ok(vec![Role::Id; words.len()]);
    }
    let row = extended(set, number).ok_or_else(|| error!(UnknownGrammar, "unknown instruction {number} of `{set}`"))?;
    let mut walker = Walker { words, roles: Vec::with_capacity(words.len()) };
    walker.operands(row.operands)?;
    walker.finish()
}

struct Walker<'w> {
    /// The words that have no role yet.
    words: &'w [u32],
    roles: Vec<Role>,
}

impl Walker<'_> {
    fn finish(self) -> Result<Vec<Role>> {
        if self.words.is_empty() { Ok(self.roles) } else { Err(error!(Invalid, "too many operands")) }
    }

    fn take(&mut self, role: Role) -> Result<u32> {
        self.roles.push(role);
        self.words.split_off_first().copied().ok_or_else(|| error!(Invalid, "too few operands"))
    }

    fn operands(&mut self, operands: &[LogicalOperand]) -> Result<()> {
        for &LogicalOperand { kind, quantifier } in operands {
            match quantifier {
                OperandQuantifier::ZeroOrOne if self.words.is_empty() => {}
                OperandQuantifier::One | OperandQuantifier::ZeroOrOne => self.operand(kind)?,
                OperandQuantifier::ZeroOrMore => {
                    while !self.words.is_empty() {
                        self.operand(kind)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn operand(&mut self, kind: OperandKind) -> Result<()> {
        use {OperandKind::*, Role::*};
        let roles: &[Role] = match kind {
            IdResultType | IdResult => &[],
            IdRef | IdScope | IdMemorySemantics => &[Id],
            PairIdRefIdRef => &[Id, Id],
            PairIdRefLiteralInteger => &[Id, Literal],
            PairLiteralIntegerIdRef => &[Literal, Id],
            _ => return self.literal(kind),
        };
        roles.iter().try_for_each(|&role| self.take(role).map(drop))
    }

    /// A literal or an enumerant, and whatever it brings after it.
    fn literal(&mut self, kind: OperandKind) -> Result<()> {
        let mut word = self.take(Role::Literal)?;
        match kind {
            OperandKind::LiteralString => {
                while !word.to_le_bytes().contains(&0) {
                    word = self.take(Role::Literal)?;
                }
            }
            OperandKind::LiteralContextDependentNumber => {
                self.roles.extend(std::mem::take(&mut self.words).iter().map(|_| Role::Literal));
            }
            OperandKind::LiteralSpecConstantOpInteger => match instruction(word) {
                Some(row) if row.opcode != spirv::Op::SpecConstantOp => self.operands(row.operands)?,
                _ => bail!(UnknownGrammar, "unknown opcode {word} in a specialization constant"),
            },
            _ => self.operands(&parameters(kind, word)?)?,
        }
        Ok(())
    }
}

/// The operands that follow an enumerant, or the bits of a mask from lowest to highest.
fn parameters(kind: OperandKind, word: u32) -> Result<Vec<LogicalOperand>> {
    macro_rules! with_parameters {
        (values: $($value:ident),*; masks: $($mask:ident),*) => {
            match kind {
                $(OperandKind::$value => spirv::$value::from_u32(word).map(|it| vec![Enumerant::$value(it)]),)*
                $(OperandKind::$mask => spirv::$mask::from_bits(word).map(|it| it.iter().map(Enumerant::$mask).collect()),)*
                _ => return Ok(Vec::new()),
            }
        };
    }
    let enumerants: Option<Vec<Enumerant>> = with_parameters! {
        values: Decoration, ExecutionMode;
        masks: ImageOperands, LoopControl, MemoryAccess, TensorAddressingOperands, TensorOperands
    };
    let enumerants = enumerants.ok_or_else(|| error!(UnknownGrammar, "unknown {kind:?} {word:#x}"))?;
    Ok(enumerants.iter().flat_map(Enumerant::additional_operands).collect())
}

#[cfg(test)]
mod tests;
