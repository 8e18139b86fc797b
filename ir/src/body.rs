//! The instructions of one function.

use std::fmt;
use std::ops::{Index, IndexMut};

use cranelift_entity::packed_option::PackedOption;

use crate::{Const, Line, Op, Text, Type};

/// The deepest that regions may nest: SPIR-V's own limit.
pub const MAX_REGION_DEPTH: usize = 1023;
/// The most operands that an instruction may have.
pub const MAX_ARGS: usize = u16::MAX as usize;

/// An instruction of the current function, named by its position, or a module-level constant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);

impl Value {
    const CONSTANT: u32 = 1 << 31;
    /// A filler for tables; never an operand.
    pub const NONE: Self = Self(Self::CONSTANT - 1);

    /// The instruction at this position.
    #[inline]
    pub const fn local(index: usize) -> Self {
        Self(index as u32)
    }

    /// The position of an instruction, for side tables. Meaningless for a constant.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// Whether this is an instruction.
    #[inline]
    pub const fn is_local(self) -> bool {
        self.0 < Self::CONSTANT
    }

    /// The constant that this is.
    #[inline]
    pub fn as_const(self) -> Option<Const> {
        (!self.is_local()).then(|| Const::from_u32(self.0 - Self::CONSTANT))
    }

    /// The instruction `count` places further on: parameter `i` of a loop is `region.offset(1 + i)`, and result `i`
    /// is `end.offset(1 + i)`.
    #[inline]
    pub const fn offset(self, count: usize) -> Self {
        Self(self.0 + count as u32)
    }
}

impl From<Const> for Value {
    #[inline]
    fn from(id: Const) -> Self {
        Self(id.as_u32() | Self::CONSTANT)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_const() {
            Some(id) => id.fmt(f),
            None => write!(f, "%{}", self.0),
        }
    }
}

bitflags::bitflags! {
    /// Decorations that are part of a value's identity.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub struct Flags: u8 {
        /// `NonUniform`.
        const NON_UNIFORM = 1;
        /// `NoContraction`: every rounding stays, here and in the driver.
        const PRECISE = 1 << 1;
        /// `RelaxedPrecision`.
        const RELAXED = 1 << 2;
        /// Every rounding stays in shirr, but the output is not marked. For what `Position` is computed from.
        const FROZEN = 1 << 3;
    }
}

/// One instruction. Its operands are in [`Body::args`].
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    /// What it does.
    pub op: Op,
    /// Its meaningful decorations.
    pub flags: Flags,
    arg_count: u16,
    /// The type of its value, without a sign; [`Type::VOID`] if it has none.
    pub ty: Type,
    /// The fields that tell the op's variants apart. Each op says what it keeps here.
    pub imm: u32,
    first_arg: u32,
}

const _: () = assert!(size_of::<Inst>() == 16);

impl Inst {
    /// The region that an `else`, `case`, `default`, `end`, `exit` or `continue` names.
    #[inline]
    pub fn region(&self) -> Value {
        Value(self.imm)
    }
}

/// Where an instruction came from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    /// Its source position.
    pub line: PackedOption<Line>,
    /// The user's name for its value.
    pub name: PackedOption<Text>,
}

/// The instructions of one function, in program order.
#[derive(Clone, Debug, Default)]
pub struct Body {
    insts: Vec<Inst>,
    args: Vec<Value>,
    origins: Vec<Origin>,
}

impl Body {
    /// An empty body with room for about this many instructions.
    pub fn with_capacity(count: usize) -> Self {
        let (insts, origins) = (Vec::with_capacity(count), Vec::with_capacity(count));
        Self { insts, args: Vec::with_capacity(2 * count), origins }
    }

    /// Appends an instruction with at most [`MAX_ARGS`] operands. [`Builder`](crate::Builder) is more convenient.
    #[inline]
    pub fn push(&mut self, op: Op, ty: Type, imm: u32, flags: Flags, args: impl IntoIterator<Item = Value>) -> Value {
        let value = self.next_value();
        let (first_arg, arg_count) = self.push_args(args);
        self.insts.push(Inst { op, flags, arg_count, ty: ty.signless(), imm, first_arg });
        self.origins.push(Origin::default());
        value
    }

    /// Returns where they start, and how many they are.
    #[inline]
    fn push_args(&mut self, args: impl IntoIterator<Item = Value>) -> (u32, u16) {
        let first = self.args.len();
        // For two or three items, this is faster than `extend`.
        for arg in args {
            self.args.push(arg);
        }
        (first as u32, (self.args.len() - first).try_into().expect("at most MAX_ARGS operands"))
    }

    /// Appends an instruction of another body, with `map` applied to its operands and to the region that it names.
    /// Every pass spends much of its time here.
    #[inline(always)]
    pub(crate) fn push_copy(&mut self, from: &Self, old: Value, map: impl Fn(Value) -> Value) -> Value {
        let (value, mut inst) = (self.next_value(), from[old]);
        if inst.op.names_region() {
            inst.imm = map(inst.region()).0;
        }
        inst.first_arg = self.args.len() as u32;
        // For one or two operands, a plain loop is far shorter than the vectorized one that `extend` becomes.
        for &arg in from.args(old) {
            self.args.push(map(arg));
        }
        self.insts.push(inst);
        self.origins.push(from.origin(old));
        value
    }

    /// Gives an instruction a new list of at most [`MAX_ARGS`] operands.
    #[inline]
    pub fn set_args(&mut self, value: Value, args: impl IntoIterator<Item = Value>) {
        let args = self.push_args(args);
        let inst = &mut self.insts[value.index()];
        (inst.first_arg, inst.arg_count) = args;
    }

    /// Keeps those of an instruction's operands whose place in `stays` is true.
    pub fn retain_args(&mut self, value: Value, stays: &[bool]) {
        let (args, mut count) = (self.args_mut(value), 0);
        for index in (0..args.len()).filter(|&index| stays[index]) {
            args[count] = args[index];
            count += 1;
        }
        self[value].arg_count = count as u16;
    }

    /// Puts an instruction in the place of an earlier one, with `map` applied to its operands and to the region that it
    /// names. This is about twice as fast as copying it to a new body.
    #[inline]
    pub fn move_back(&mut self, from: Value, to: Value, map: impl Fn(Value) -> Value) {
        let mut inst = self[from];
        if inst.op.names_region() {
            inst.imm = map(inst.region()).0;
        }
        self.args_mut(from).iter_mut().for_each(|arg| *arg = map(*arg));
        (self[to], self.origins[to.index()]) = (inst, self.origin(from));
    }

    /// Drops every instruction from `value` on.
    pub fn truncate(&mut self, value: Value) {
        self.insts.truncate(value.index());
        self.origins.truncate(value.index());
    }

    /// The operands of an instruction.
    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        let inst = &self[value];
        &self.args[inst.first_arg as usize..][..inst.arg_count.into()]
    }

    /// The operands of an instruction, to change.
    #[inline]
    pub fn args_mut(&mut self, value: Value) -> &mut [Value] {
        let inst = self[value];
        &mut self.args[inst.first_arg as usize..][..inst.arg_count.into()]
    }

    /// Where an instruction came from.
    #[inline]
    pub fn origin(&self, value: Value) -> Origin {
        self.origins[value.index()]
    }

    /// Where an instruction came from, to change.
    #[inline]
    pub fn origin_mut(&mut self, value: Value) -> &mut Origin {
        &mut self.origins[value.index()]
    }

    /// The op that defines `value`, unless it is a constant.
    #[inline]
    pub fn op_of(&self, value: Value) -> Option<Op> {
        self.insts.get(value.index()).map(|inst| inst.op)
    }

    /// The operands of `value`, if `op` defines it.
    #[inline]
    pub fn matches(&self, value: Value, op: Op) -> Option<&[Value]> {
        (self.op_of(value) == Some(op)).then(|| self.args(value))
    }

    /// The pointer that `pointer` is derived from by accesses and offsets.
    pub fn base_pointer(&self, mut pointer: Value) -> Value {
        while matches!(self.op_of(pointer), Some(Op::Access | Op::PointerAccess | Op::Offset | Op::TexelPointer)) {
            pointer = self.args(pointer)[0];
        }
        pointer
    }

    /// The opening marker of the region that an arm belongs to.
    #[inline]
    pub fn region_of(&self, arm: Value) -> Value {
        if self[arm].op.opens_region() { arm } else { self[arm].region() }
    }

    /// The results that follow an `end`, or the parameters that follow a `loop`.
    pub fn outputs(&self, marker: Value) -> impl ExactSizeIterator<Item = Value> + DoubleEndedIterator + use<> {
        let (first, op) = (marker.index() + 1, if self[marker].op == Op::End { Op::Result } else { Op::Param });
        let count = self.insts[first..].iter().take_while(|inst| inst.op == op).count();
        (first..first + count).map(Value::local)
    }

    /// Every instruction's value, in program order.
    #[inline]
    pub fn values(&self) -> impl ExactSizeIterator<Item = Value> + DoubleEndedIterator + use<> {
        (0..self.len()).map(Value::local)
    }

    /// Every instruction, in program order.
    #[inline]
    pub fn insts(&self) -> &[Inst] {
        &self.insts
    }

    /// How often each instruction is an operand.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.len()];
        for arg in self.values().flat_map(|value| self.args(value)).filter(|arg| arg.is_local()) {
            counts[arg.index()] += 1;
        }
        counts
    }

    /// The value that the next instruction will have.
    #[inline]
    pub fn next_value(&self) -> Value {
        Value::local(self.len())
    }

    /// How many instructions there are, markers included.
    #[inline]
    pub fn len(&self) -> usize {
        self.insts.len()
    }

    /// Whether there are no instructions.
    pub fn is_empty(&self) -> bool {
        self.insts.is_empty()
    }
}

impl Index<Value> for Body {
    type Output = Inst;

    #[inline]
    fn index(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }
}

impl IndexMut<Value> for Body {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value.index()]
    }
}
