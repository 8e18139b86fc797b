//! Instructions that shirr carries along without knowing what they mean.

use shirr_ir::grammar::{self, OperandKind, Role};
use shirr_ir::spirv::Op as Opcode;
use shirr_ir::{Constant, Op, Opaque, OpaqueInst, Operand, Result, Type, Value, bail, error};

use super::Reader;
use super::binary::{Instruction, split};
use super::ids::Definition;

/// An instruction divided as the grammar says.
pub struct Parsed<'w> {
    pub opcode: Opcode,
    pub result_type: Option<Type>,
    pub result: Option<u32>,
    /// The other operands, each with its role.
    words: &'w [u32],
    roles: Vec<Role>,
}

impl Parsed<'_> {
    /// The instruction with these operands and no decorations.
    pub fn with(&self, operands: Vec<Operand>) -> OpaqueInst {
        OpaqueInst { opcode: self.opcode, result_type: self.result_type, operands, decorations: Default::default() }
    }

    fn operands(&self, mut id: impl FnMut(u32) -> Result<Operand>) -> Result<Vec<Operand>> {
        let operand = |(&word, &role)| if role == Role::Id { id(word) } else { Ok(Operand::Word(word)) };
        self.words.iter().zip(&self.roles).map(operand).collect()
    }
}

impl Reader<'_> {
    pub(super) fn parse<'w>(&self, inst: Instruction<'w>) -> Result<Parsed<'w>> {
        let row = grammar::instruction(inst.opcode)
            .ok_or_else(|| error!(UnknownGrammar, "unknown opcode {}", inst.opcode))?;
        let mut words = inst.operands;
        let mut take = |kind: OperandKind| -> Result<Option<u32>> {
            if !row.operands.iter().any(|operand| operand.kind == kind) {
                return Ok(None);
            }
            let ([word], rest) = split(words)?;
            words = rest;
            Ok(Some(word))
        };
        let result_type = take(OperandKind::IdResultType)?.map(|id| self.ids.ty(id)).transpose()?;
        let result = take(OperandKind::IdResult)?;
        let roles = if matches!(row.opcode, Opcode::ExtInst | Opcode::ExtInstWithForwardRefsKHR) {
            let ([set, number], rest) = split(words)?;
            let name = &self.out.module.texts[self.set(set)?.name];
            [Role::Id, Role::Literal].into_iter().chain(grammar::walk_extended(name, number, rest)?).collect()
        } else {
            grammar::walk(row, words)?
        };
        Ok(Parsed { opcode: row.opcode, result_type, result, words, roles })
    }

    /// An id at module level, as an operand.
    pub(super) fn global_operand(&mut self, id: u32) -> Result<Operand> {
        let entry = self.ids.get(id);
        let constant = match entry.definition {
            Definition::Type(ty) => return Ok(Operand::Type(ty)),
            Definition::Const(constant) | Definition::Note(constant) => {
                return Ok(Operand::Const(constant, entry.declared));
            }
            Definition::Function(function) => Constant::Function(function),
            Definition::Set(_) => Constant::Import(self.set(id)?.name),
            Definition::Signature(_) => {
                bail!(UnknownGrammar, "shirr cannot carry along a use of the function type %{id}")
            }
            _ => return Err(self.ids.is_not(id, "declared at module level")),
        };
        Ok(Operand::Const(self.out.module.constants.intern(Type::VOID, constant), Type::VOID))
    }

    /// The operands of an instruction that mentions no value of a function.
    pub(super) fn global_operands(&mut self, parsed: &Parsed) -> Result<Vec<Operand>> {
        parsed.operands(|id| self.global_operand(id))
    }

    /// Carries along an instruction that mentions no value of a function.
    pub(super) fn global_opaque(&mut self, inst: Instruction) -> Result<Opaque> {
        let parsed = self.parse(inst)?;
        let operands = self.global_operands(&parsed)?;
        Ok(self.out.module.opaques.push(parsed.with(operands)))
    }

    /// Carries along an instruction of a function as an `opaque`, an `opaque_exit` or a `note`.
    pub(super) fn opaque(&mut self, op: Op, inst: Instruction) -> Result<()> {
        let (parsed, mut args) = (self.parse(inst)?, Vec::<Value>::new());
        let mut opaque = parsed.with(parsed.operands(|id| {
            let entry = *self.ids.get(id);
            args.push(match entry.definition {
                Definition::Local(_) | Definition::Const(_) => self.ids.value(id)?,
                Definition::Function(it) => self.out.module.constants.intern(Type::VOID, Constant::Function(it)).into(),
                _ => return self.global_operand(id),
            });
            Ok(Operand::Arg(entry.declared))
        })?);
        if let Some(id) = parsed.result {
            if parsed.result_type.is_none() {
                bail!(Invalid, "the instruction belongs outside functions");
            }
            opaque.decorations = self.other_decorations(id)?;
        }
        let (ty, imm) = (parsed.result_type.unwrap_or(Type::VOID), self.out.module.opaques.push(opaque).as_u32());
        let value = self.out.push(op, ty, imm, &args);
        parsed.result.map_or(Ok(()), |id| self.bind(id, ty, value))
    }
}
