//! What SPIR-V lowering hands to the writer.

use std::ops::Range;

use shirr_ir::{
    Body, Const, Constant, EntityRef, Func, Global, Hints, Module, Op, PrimaryMap, Text, Type, Value, spirv,
};
use smallvec::SmallVec;

use super::signs::{self, Sign};

/// A module with every choice made. Types, constants and variables are written when something mentions them.
#[derive(Clone, Debug)]
pub struct Program {
    /// Everything but the function bodies. Each entry point's interface is complete.
    pub module: Module,
    /// The functions that can run.
    pub functions: Vec<Function>,
    /// The address of each variable.
    pub addresses: PrimaryMap<Global, Const>,
    /// Variables that are written even if nothing mentions them.
    pub preserved: Vec<Global>,
    /// The name of the GLSL instruction set.
    pub glsl: Text,
    /// The constant that names the `Subgroup` scope.
    pub subgroup_scope: Const,
    pub(super) without_layout: Vec<bool>,
}

impl Program {
    /// Whether an array or struct is written with its strides and offsets.
    pub fn has_layout(&self, ty: Type) -> bool {
        self.without_layout.get(ty.index()) != Some(&true)
    }

    /// The only type that a constant can be declared with, if it cannot take either sign.
    pub fn fixed_type(&self, id: Const) -> Option<Type> {
        signs::fixed_type(&self.module, id)
    }

    /// The type that operand `index` must have in a specialization constant that applies `op` to `args`.
    pub fn derived_operand_type(&self, op: Op, imm: u32, args: &[Const], index: usize) -> Type {
        let constants = &self.module.constants;
        let ty = constants.type_of(args[index]);
        match (op, signs::demand(op, index), &constants[args[index]]) {
            (Op::Insert, ..) if index == 1 => self.module.types.part(constants.type_of(args[0]), imm).unwrap_or(ty),
            (_, Sign::Any, Constant::Spec(spec)) => self.module.specs[*spec].ty,
            _ => ty,
        }
    }
}

/// A function as basic blocks.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its signature in the module.
    pub id: Func,
    /// Its instructions. A phi is a `result` or a loop's `param`, with an operand for each predecessor of its block.
    pub body: Body,
    /// The blocks, each after those that dominate it.
    pub blocks: Vec<Block>,
    /// The local variables, which the first block declares.
    pub variables: Vec<Value>,
    pub(super) choices: Vec<Choice>,
    pub(super) operands: Vec<Operand>,
}

impl Function {
    /// How an instruction is written.
    #[inline]
    pub fn choice(&self, value: Value) -> &Choice {
        &self.choices[value.index()]
    }

    /// The operands that an instruction is written with.
    #[inline]
    pub fn operands(&self, value: Value) -> &[Operand] {
        let Range { start, end } = self.choice(value).operands;
        &self.operands[start as usize..end as usize]
    }
}

/// How one instruction is written.
#[derive(Clone, Debug)]
pub struct Choice {
    /// Which instruction it becomes.
    pub form: Form,
    /// Its result type, with a sign.
    pub ty: Type,
    /// Whether a cast to the other sign follows it, for the users that need one.
    pub has_twin: bool,
    pub(super) operands: Range<u32>,
}

/// Which SPIR-V instruction an instruction becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// None: it is structure, or its users have absorbed it.
    Omitted,
    /// The one that the op table names.
    Table,
    /// This one, with the operands as they stand.
    Core(spirv::Op),
    /// The one that the op table names gives this struct, and a member is then extracted.
    Pair(Type),
    /// A member of the struct that the last [`Form::Pair`] gave.
    SamePair,
}

/// An operand of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// A value as this type. If an instruction has the other sign, its twin is meant.
    Id(Value, Type),
    /// A literal word.
    Literal(u32),
}

/// A position in [`Function::blocks`].
pub type Label = u32;

/// A run of instructions, by position.
pub type Run = Range<u32>;

/// The instructions of a run.
#[inline]
pub fn values(run: &Run) -> impl DoubleEndedIterator<Item = Value> + use<> {
    run.clone().map(|index| Value::local(index as usize))
}

/// A basic block.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The blocks that branch here, in the order of each phi's operands.
    pub predecessors: SmallVec<Label, 4>,
    /// Its phis.
    pub phis: Run,
    /// Its other instructions.
    pub code: SmallVec<Run, 2>,
    /// The construct that it heads.
    pub merge: Option<Merge>,
    /// How it ends.
    pub branch: Branch,
    /// Where the branch may go.
    pub targets: SmallVec<Label, 4>,
    /// The marker whose source position the branch has.
    pub marker: Option<Value>,
}

/// What the header of a construct declares.
#[derive(Clone, Copy, Debug)]
pub struct Merge {
    /// Where the construct's paths meet.
    pub block: Label,
    /// The continue target, if it is a loop.
    pub latch: Option<Label>,
    /// Its selection or loop control.
    pub hints: Hints,
}

/// How a block ends.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Branch {
    /// It is never reached.
    #[default]
    Unreachable,
    /// Its last instruction leaves the function.
    Leaves,
    /// At its one target.
    Jump,
    /// At the first target if the condition holds, else at the second.
    If(Value),
    /// At the target whose position is paired with the selector's bits, else at the first.
    Switch(Value, Vec<(u64, u32)>),
}
