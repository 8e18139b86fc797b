//! Writes one function: its signature, its blocks and their branches, and where each instruction came from.

use shirr_ir::spirv::{Decoration, Op as S, StorageClass};
use shirr_ir::{
    Const, Constant, EntityRef, Flags, FloatControls, Line, Operand as Declared, Scalar, SourceLine, Type, Value,
};
use shirr_lower::spirv::{Block, Branch, Form, Function, Merge, Operand, values};

use super::sections::{Section, Words, number};
use super::{Id, Writer};

/// The debug instructions that end the reach of a `DebugScope` and of a `DebugLine`.
const DEBUG_NO_SCOPE: u32 = 24;
const DEBUG_NO_LINE: u32 = 104;

const FLAG_DECORATIONS: [(Flags, Decoration); 3] = [
    (Flags::NON_UNIFORM, Decoration::NonUniform),
    (Flags::PRECISE, Decoration::NoContraction),
    (Flags::RELAXED, Decoration::RelaxedPrecision),
];

pub struct FunctionWriter<'w, 'a> {
    pub writer: &'w mut Writer<'a>,
    pub function: &'a Function,
    /// By instruction: its id, and its twin's.
    ids: Vec<[Id; 2]>,
    first_label: Id,
    /// The source position in force, and what has been said about it.
    line: Option<Line>,
    said: SourceLine,
    /// The last struct that an instruction with two results gave.
    pub last_pair: Id,
}

pub fn write<'a>(writer: &mut Writer<'a>, function: &'a Function) {
    let first_label = writer.bound;
    writer.bound += function.blocks.len() as Id;
    let ids = vec![[0; 2]; function.body.len()];
    let mut this =
        FunctionWriter { writer, function, ids, first_label, line: None, said: SourceLine::default(), last_pair: 0 };
    this.signature();
    for (label, block) in (first_label..).zip(&function.blocks) {
        this.put(S::Label, &[label]);
        (this.line, this.said) = Default::default();
        if label == first_label {
            this.prologue();
        }
        this.block(block);
    }
    this.put(S::FunctionEnd, &[]);
}

impl FunctionWriter<'_, '_> {
    #[inline]
    pub fn put(&mut self, opcode: S, words: &[u32]) {
        self.writer.sections.put(Section::Functions, opcode, words);
    }

    #[inline]
    fn local(&mut self, value: Value, is_twin: bool) -> Id {
        let id = &mut self.ids[value.index()][usize::from(is_twin)];
        if *id == 0 {
            *id = self.writer.new_id();
        }
        *id
    }

    #[inline]
    pub fn operand(&mut self, operand: Operand) -> u32 {
        match operand {
            Operand::Literal(word) => word,
            Operand::Id(value, ty) => match value.as_const() {
                Some(id) => self.writer.constant(id, ty),
                None => self.local(value, ty != self.function.choice(value).ty),
            },
        }
    }

    /// The result type and id of an instruction, which is named and decorated on the way.
    #[inline]
    pub fn result(&mut self, value: Value) -> [Id; 2] {
        let (inst, id) = (&self.function.body[value], self.local(value, false));
        self.writer.name(id, self.function.body.origin(value).name.expand());
        if !inst.flags.is_empty() {
            self.flags(id, inst.flags);
        }
        if inst.imm != 0 && inst.op.has_float_controls() {
            let controls = FloatControls(inst.imm);
            if let Some(mode) = controls.fast_math() {
                self.writer.decorate(id, Decoration::FPFastMathMode, &[mode.bits()]);
            }
            if let Some(mode) = controls.rounding() {
                self.writer.decorate(id, Decoration::FPRoundingMode, &[mode as u32]);
            }
        }
        [self.writer.ty(self.function.choice(value).ty), id]
    }

    fn flags(&mut self, id: Id, flags: Flags) {
        for (_, decoration) in FLAG_DECORATIONS.into_iter().filter(|&(flag, _)| flags.contains(flag)) {
            self.writer.decorate(id, decoration, &[]);
        }
    }

    /// Casts a value to the other sign, if any user needs that.
    #[inline]
    fn twin(&mut self, value: Value) {
        let choice = self.function.choice(value);
        if choice.has_twin {
            let ty = if choice.ty == choice.ty.signless() { choice.ty.signed() } else { choice.ty.signless() };
            let words = [self.writer.ty(ty), self.local(value, true), self.local(value, false)];
            self.flags(words[1], self.function.body[value].flags - Flags::PRECISE);
            self.put(S::Bitcast, &words);
        }
    }

    fn signature(&mut self) {
        let (id, declared) =
            (self.writer.functions[self.function.id.index()], &self.writer.module.functions[self.function.id]);
        let types = [declared.result].into_iter().chain(declared.params.iter().map(|&(ty, _)| ty));
        let types: Words = types.map(|ty| self.writer.ty(ty)).collect();
        let signature = self.writer.signatures.get(&types).copied().unwrap_or_else(|| {
            let signature = self.writer.new_id();
            self.writer.sections.put(Section::Declarations, S::TypeFunction, &[&[signature], &types[..]].concat());
            self.writer.signatures.insert(types.clone(), signature);
            signature
        });
        self.writer.name(id, declared.name);
        self.writer.decorations(id, &declared.decorations);
        self.put(S::Function, &[types[0], id, declared.control.bits(), signature]);
        for (index, (_, decorations)) in declared.params.iter().enumerate() {
            let (value, flags) = (Value::local(index), self.function.body[Value::local(index)].flags);
            let words = self.result(value);
            let is_flag = |kind| FLAG_DECORATIONS.iter().any(|&(flag, other)| other == kind && flags.contains(flag));
            for (kind, operands) in decorations.0.iter().filter(|(kind, _)| !is_flag(*kind)) {
                self.writer.decoration(words[1], None, *kind, operands);
            }
            self.put(S::FunctionParameter, &words);
        }
    }

    /// What must open the first block.
    fn prologue(&mut self) {
        let (module, function) = (self.writer.module, self.function);
        for &variable in &function.variables {
            let [ty, id] = self.result(variable);
            self.put(S::Variable, &[ty, id, StorageClass::Function as u32]);
            let held = module.types.pointee(function.body[variable].ty).map_or(Type::VOID, |(_, pointee)| pointee);
            if let Some((StorageClass::PhysicalStorageBuffer, _)) = module.types.pointee(module.types.innermost(held)) {
                self.writer.decorate(id, Decoration::AliasedPointer, &[]);
            }
        }
        let declared = &module.functions[function.id];
        if let Some(definition) = declared.definition {
            self.debug_instruction(definition, None);
        }
        (0..declared.params.len()).for_each(|index| self.twin(Value::local(index)));
    }

    fn block(&mut self, block: &Block) {
        let function = self.function;
        for phi in values(&block.phis) {
            let mut words = Words::from(&self.result(phi));
            for (&operand, predecessor) in function.operands(phi).iter().zip(&block.predecessors) {
                words.extend([self.operand(operand), self.first_label + predecessor]);
            }
            self.put(S::Phi, &words);
        }
        values(&block.phis).for_each(|phi| self.twin(phi));
        for run in &block.code {
            for value in values(run).filter(|&value| function.choice(value).form != Form::Omitted) {
                self.locate(value);
                self.instruction(value);
                self.twin(value);
            }
        }
        if let Some(marker) = block.marker {
            self.locate(marker);
        }
        if let Some(merge) = block.merge {
            self.merge(merge);
        }
        self.branch(block);
    }

    fn merge(&mut self, Merge { block, latch, hints }: Merge) {
        let mut words: Words = [block].into_iter().chain(latch).map(|label| self.first_label + label).collect();
        match hints.loop_control() {
            Some(index) => words.extend(&self.writer.module.loop_controls[index]),
            None => words.push(hints.0),
        }
        self.put(if latch.is_some() { S::LoopMerge } else { S::SelectionMerge }, &words);
    }

    /// A value with the type that it was given, whichever that is.
    fn as_declared(&mut self, value: Value) -> (Id, Type) {
        let ty = match value.as_const() {
            Some(id) => self.writer.program.fixed_type(id).unwrap_or(self.writer.module.constants.type_of(id)),
            None => self.function.choice(value).ty,
        };
        (self.operand(Operand::Id(value, ty)), ty)
    }

    fn branch(&mut self, block: &Block) {
        let first_label = self.first_label;
        let target = |slot: u32| first_label + block.targets[slot as usize];
        match &block.branch {
            Branch::Leaves => {}
            Branch::Unreachable => self.put(S::Unreachable, &[]),
            Branch::Jump => self.put(S::Branch, &[target(0)]),
            Branch::If(condition) => {
                let (condition, _) = self.as_declared(*condition);
                self.put(S::BranchConditional, &[condition, target(0), target(1)]);
            }
            Branch::Switch(selector, cases) => {
                let (selector, ty) = self.as_declared(*selector);
                let mut words = Words::from([selector, target(0)]);
                for &(bits, slot) in cases {
                    words.extend(number(ty.scalar().unwrap_or(Scalar::U32), bits).chain([target(slot)]));
                }
                self.put(S::Switch, &words);
            }
        }
    }

    /// Says where the next instruction came from, in the ways that the input did.
    #[inline]
    fn locate(&mut self, value: Value) {
        let line = self.function.body.origin(value).line.expand();
        if std::mem::replace(&mut self.line, line) == line {
            return;
        }
        let new = line.map_or_else(SourceLine::default, |line| self.writer.module.lines[line]);
        let old = std::mem::replace(&mut self.said, new);
        for (old, new, ender) in
            [(old.debug_scope, new.debug_scope, DEBUG_NO_SCOPE), (old.debug_line, new.debug_line, DEBUG_NO_LINE)]
        {
            if let Some(instruction) = new.or(old).filter(|_| old != new) {
                self.debug_instruction(instruction, new.is_none().then_some(ender));
            }
        }
        let op_line = |of: SourceLine| of.file.filter(|_| of.has_op_line).map(|file| (file, of.line, of.column));
        match op_line(new) {
            same if same == op_line(old) => {}
            Some((file, line, column)) => {
                let file = self.writer.string(file);
                self.put(S::Line, &[file, line, column]);
            }
            None => self.put(S::NoLine, &[]),
        }
    }

    /// Writes a debug instruction that is kept as a constant, or `instead` an instruction of its set with no operands.
    fn debug_instruction(&mut self, id: Const, instead: Option<u32>) {
        let module = self.writer.module;
        let Constant::Opaque(opaque) = module.constants[id] else { return };
        let (opaque, result) = (&module.opaques[opaque], [self.writer.ty(Type::VOID), self.writer.new_id()]);
        let words = match instead {
            Some(other) => self.writer.operands(&result, &[opaque.operands[0], Declared::Word(other)]),
            None => self.writer.operands(&result, &opaque.operands),
        };
        self.put(opaque.opcode, &words);
    }
}
