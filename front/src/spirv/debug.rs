//! Extended instruction sets, strings, source positions and debug information.

use hashbrown::HashMap;
use shirr_ir::spirv::{NonsemanticShaderDebuginfo100Op as DebugOp, Op as Opcode};
use shirr_ir::{Const, Constant, Op, Opaque, Operand, Result, SourceLine, Text, Type};

use super::Reader;
use super::binary::{Instruction, exactly, split};
use super::ids::Definition;
use super::opaque::Parsed;

/// An imported instruction set.
#[derive(Clone, Copy)]
pub struct Set {
    pub name: Text,
    pub kind: SetKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SetKind {
    Glsl,
    /// One of three sets that give the instructions which they share the same numbers.
    DebugInfo,
    Other,
}

#[derive(Default)]
pub struct DebugState<'a> {
    sets: Vec<Set>,
    /// Notes whose operands are read last, since they may refer forward.
    incomplete: Vec<(Opaque, Instruction<'a>, Parsed<'a>)>,
    /// Each distinct `DebugLine` and `DebugScope`, by its words from the set on.
    positions: HashMap<&'a [u32], Const>,
    /// What is in force at the current instruction.
    position: SourceLine,
    /// The `DebugFunctionDefinition` of the current function.
    pub definition: Option<Const>,
}

impl<'a> Reader<'a> {
    pub(super) fn import(&mut self, operands: &[u32]) -> Result<()> {
        let ([id], rest) = split(operands)?;
        let name = self.text(rest)?;
        let kind = match &*self.out.module.texts[name] {
            "GLSL.std.450" => SetKind::Glsl,
            "DebugInfo" | "OpenCL.DebugInfo.100" => SetKind::DebugInfo,
            name if name.starts_with("NonSemantic.Shader.DebugInfo.") => SetKind::DebugInfo,
            _ => SetKind::Other,
        };
        self.ids.define(id, Definition::Set(self.debug.sets.len() as u32))?;
        self.debug.sets.push(Set { name, kind });
        Ok(())
    }

    pub(super) fn set(&self, id: u32) -> Result<Set> {
        match self.ids.get(id).definition {
            Definition::Set(index) => Ok(self.debug.sets[index as usize]),
            _ => Err(self.ids.is_not(id, "an instruction set")),
        }
    }

    pub(super) fn declare_string(&mut self, operands: &[u32]) -> Result<()> {
        let ([id], rest) = split(operands)?;
        let string = Constant::String(self.text(rest)?);
        self.ids.define(id, Definition::Note(self.out.module.constants.intern(Type::VOID, string))).map(drop)
    }

    /// Keeps a module-level instruction that has no effect on what the shader does.
    pub(super) fn declare_note(&mut self, inst: Instruction<'a>) -> Result<()> {
        let (parsed, module) = (self.parse(inst)?, &mut *self.out.module);
        let (opaque, ty) = (module.opaques.push(parsed.with(Vec::new())), parsed.result_type.unwrap_or(Type::VOID));
        let note = module.constants.intern(ty, Constant::Opaque(opaque));
        module.notes.push(note);
        if let Some(id) = parsed.result {
            self.ids.define(id, Definition::Note(note))?.declared = ty;
        }
        self.debug.incomplete.push((opaque, inst, parsed));
        Ok(())
    }

    /// Reads the operands of the notes, now that everything they can mention is declared.
    pub(super) fn complete_notes(&mut self) -> Result<()> {
        for (opaque, inst, parsed) in std::mem::take(&mut self.debug.incomplete) {
            let operands = self.global_operands(&parsed);
            self.out.module.opaques[opaque].operands = operands.map_err(|error| inst.blame(error))?;
        }
        Ok(())
    }

    /// Forgets the source position, which lasts only to the end of a block.
    pub(super) fn clear_position(&mut self) {
        if self.out.line.take().is_some() {
            self.debug.position = SourceLine::default();
        }
    }

    fn move_to(&mut self, mut position: SourceLine) {
        if !position.has_op_line {
            let (file, line, column) = position.debug_line.and_then(|it| self.describe_line(it)).unwrap_or_default();
            position = SourceLine { file, line, column, ..position };
        }
        self.debug.position = position;
        self.out.line = (position != SourceLine::default()).then(|| self.out.module.lines.intern(position));
    }

    /// Reads an `OpLine` or an `OpNoLine`.
    pub(super) fn line(&mut self, inst: Instruction) -> Result<()> {
        if inst.is(Opcode::NoLine) {
            self.move_to(SourceLine { has_op_line: false, ..self.debug.position });
            return Ok(());
        }
        let [id, line, column] = exactly(inst.operands)?;
        let file = match self.ids.get(id).definition {
            Definition::Note(string) => self.as_string(string),
            _ => None,
        };
        let file = Some(file.ok_or_else(|| self.ids.is_not(id, "a string"))?);
        self.move_to(SourceLine { file, line, column, has_op_line: true, ..self.debug.position });
        Ok(())
    }

    /// Reads an instruction of a debug information set, inside a function.
    pub(super) fn debug_instruction(&mut self, number: u32, inst: Instruction<'a>) -> Result<()> {
        let mut position = self.debug.position;
        match DebugOp::from_u32(number) {
            Some(DebugOp::DebugLine) => position.debug_line = Some(self.debug_constant(inst)?),
            Some(DebugOp::DebugScope) => position.debug_scope = Some(self.debug_constant(inst)?),
            Some(DebugOp::DebugNoLine) => position.debug_line = None,
            Some(DebugOp::DebugNoScope) => position.debug_scope = None,
            Some(DebugOp::DebugFunctionDefinition) => self.debug.definition = Some(self.debug_constant(inst)?),
            Some(DebugOp::DebugDeclare | DebugOp::DebugValue) => return self.opaque(Op::Note, inst),
            // Anything else describes the source, and means the same at module level.
            _ => return self.declare_note(inst).and_then(|()| self.complete_notes()),
        }
        self.move_to(position);
        Ok(())
    }

    fn debug_constant(&mut self, inst: Instruction<'a>) -> Result<Const> {
        let (_, key) = split::<2>(inst.operands)?;
        if let Some(&known) = self.debug.positions.get(key) {
            return Ok(known);
        }
        let opaque = self.global_opaque(inst)?;
        let constant = self.out.module.constants.intern(Type::VOID, Constant::Opaque(opaque));
        self.debug.positions.insert(key, constant);
        Ok(constant)
    }

    /// The file, line and column at which a `DebugLine` starts.
    fn describe_line(&self, debug_line: Const) -> Option<(Option<Text>, u32, u32)> {
        let module = &*self.out.module;
        let operand = |of: Const, index: usize| match module.constants[of] {
            Constant::Opaque(opaque) => match module.opaques[opaque].operands.get(2 + index)? {
                &Operand::Const(constant, _) => Some(constant),
                _ => None,
            },
            _ => None,
        };
        let number = |index: usize| module.constants.as_scalar(operand(debug_line, index)?).map(|bits| bits as u32);
        Some((self.as_string(operand(operand(debug_line, 0)?, 0)?), number(1)?, number(3)?))
    }

    fn as_string(&self, constant: Const) -> Option<Text> {
        if let Constant::String(text) = self.out.module.constants[constant] { Some(text) } else { None }
    }
}
