//! The first walk: checks that the words divide into instructions, and notes what is needed before its turn.

use std::ops::Range;

use shirr_ir::spirv::Op as Opcode;
use shirr_ir::{Place, Result, Type, error};

use super::Reader;
use super::binary::{HEADER_WORDS, Instruction, exactly};
use super::forms::Form;
use super::ids::Definition;

/// Where the parts of a module are, as offsets in words.
#[derive(Default)]
pub struct Outline {
    /// Types, constants, variables and whatever else is outside functions, but for what the other fields hold.
    pub declarations: Vec<u32>,
    /// Entry points and execution modes.
    pub interface: Vec<u32>,
    pub functions: Vec<FunctionOutline>,
    pub blocks: Vec<Block>,
    pub phis: Vec<u32>,
    /// The ids of the unsigned and the signed 64-bit integer type.
    wide_types: [Option<u32>; 2],
}

pub struct FunctionOutline {
    /// Its `OpFunction`.
    pub start: u32,
    pub params: Vec<u32>,
    /// Indices into [`Outline::blocks`].
    pub blocks: Range<usize>,
    /// How many instructions its blocks have.
    pub size: usize,
}

pub struct Block {
    /// The instruction after its label.
    pub start: u32,
    /// Indices into [`Outline::phis`].
    pub phis: Range<u32>,
    /// Its `OpSelectionMerge` or `OpLoopMerge`.
    pub merge: Option<u32>,
    pub terminator: u32,
}

impl<'a> Reader<'a> {
    pub(super) fn outline(&mut self) -> Result<Outline> {
        let (mut outline, mut at) = (Outline::default(), HEADER_WORDS);
        while at < self.words.0.len() {
            let inst = self.words.checked(at)?;
            at = if inst.is(Opcode::Function) {
                self.outline_function(inst, &mut outline)?
            } else {
                self.outline_global(inst, &mut outline).map_err(|error| inst.blame(error))?;
                inst.end()
            };
        }
        Ok(outline)
    }

    fn outline_global(&mut self, inst: Instruction<'a>, outline: &mut Outline) -> Result<()> {
        let (opcode, at) = (inst.known_opcode()?, inst.at as u32);
        match (opcode, inst.operands) {
            _ if self.annotation(opcode, inst)? => return Ok(()),
            (Opcode::Line | Opcode::NoLine | Opcode::Nop, _) => return Ok(()),
            (Opcode::EntryPoint | Opcode::ExecutionMode | Opcode::ExecutionModeId, _) => {
                outline.interface.push(at);
                return Ok(());
            }
            (Opcode::TypeForwardPointer, &[id, _]) => self.ids.entry(id)?.definition = Definition::ForwardPointer(0),
            (Opcode::TypePointer, &[id, ..]) if self.ids.get(id).definition == Definition::ForwardPointer(0) => {
                self.ids.entry(id)?.definition = Definition::ForwardPointer(at);
            }
            (Opcode::TypeInt, &[id, 64, sign]) => outline.wide_types[usize::from(sign != 0)] = Some(id),
            _ => {}
        }
        outline.declarations.push(at);
        Ok(())
    }

    /// The instruction after `inst`, which is inside a function.
    #[inline]
    fn following(&self, inst: Instruction) -> Result<Instruction<'a>> {
        if inst.end() == self.words.0.len() {
            return Err(error!(Invalid, "the module is cut short inside a function").at(Place::Word(inst.end())));
        }
        self.words.checked(inst.end())
    }

    /// Returns the offset after the function's end.
    fn outline_function(&mut self, mut inst: Instruction<'a>, outline: &mut Outline) -> Result<usize> {
        let first = outline.blocks.len();
        let mut function = FunctionOutline { start: inst.at as u32, params: Vec::new(), blocks: first..first, size: 0 };
        while !inst.is(Opcode::FunctionEnd) {
            inst = self.following(inst)?;
            match inst.known_opcode().map_err(|error| inst.blame(error))? {
                Opcode::Label => inst = self.outline_block(inst, outline, &mut function.size)?,
                Opcode::FunctionParameter if function.size == 0 => function.params.push(inst.at as u32),
                // Only debug information may stand between blocks.
                Opcode::Line | Opcode::NoLine | Opcode::ExtInst | Opcode::FunctionEnd => {}
                _ => return Err(inst.blame(error!(Invalid, "the instruction is in no block"))),
            }
            self.note_width(inst, outline)?;
        }
        function.blocks.end = outline.blocks.len();
        outline.functions.push(function);
        Ok(inst.end())
    }

    /// Returns the block's terminator.
    fn outline_block(
        &mut self,
        label: Instruction<'a>,
        outline: &mut Outline,
        size: &mut usize,
    ) -> Result<Instruction<'a>> {
        let definition = Definition::Label(outline.blocks.len() as u32);
        exactly(label.operands).and_then(|[id]| self.ids.define(id, definition)).map_err(|error| label.blame(error))?;
        let (mut inst, first_phi, mut merge) = (label, outline.phis.len() as u32, None);
        loop {
            inst = self.following(inst)?;
            *size += 1;
            match Form::of(inst.opcode) {
                Form::Phi => outline.phis.push(inst.at as u32),
                Form::Merge => merge = Some(inst.at as u32),
                Form::Branch | Form::Leave(_) => break,
                Form::Boundary => return Err(inst.blame(unterminated())),
                _ => {}
            }
            self.note_width(inst, outline)?;
        }
        let phis = first_phi..outline.phis.len() as u32;
        outline.blocks.push(Block { start: label.end() as u32, phis, merge, terminator: inst.at as u32 });
        Ok(inst)
    }

    /// Marks 64-bit integers ahead of time: the targets of an `OpSwitch` cannot be found without its selector's width.
    #[inline]
    fn note_width(&mut self, inst: Instruction, outline: &Outline) -> Result<()> {
        match *inst.operands {
            [ty, id, ..] if outline.wide_types[0] == Some(ty) || outline.wide_types[1] == Some(ty) => {
                self.ids.entry(id).map(|entry| entry.declared = Type::U64).map_err(|error| inst.blame(error))
            }
            _ => Ok(()),
        }
    }
}

fn unterminated() -> shirr_ir::Error {
    error!(Invalid, "the block before this has no terminator")
}
