//! What a target tells the e-graph: its prices, and the rules that select its instructions.

use shirr_ir::{Effect, Module, Op, Type, Value};

use crate::RuleSet;

/// A price. [`UNIT`] is one simple machine instruction.
pub type Cost = u32;

/// The price of one simple machine instruction, such as a scalar addition.
pub const UNIT: Cost = 16;

/// The price of an op that the target does not have. It is chosen only where there is no other way.
pub const UNAVAILABLE: Cost = UNIT << 10;

/// An instruction that the e-graph could choose.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    /// What it does.
    pub op: Op,
    /// Its result type.
    pub ty: Type,
    /// Its immediate.
    pub imm: u32,
    /// Its operands.
    pub args: &'a [CandidateArg],
    /// Whether it has the same value in every invocation of a workgroup or draw.
    pub uniform: bool,
}

/// What is known of a [`Candidate`]'s operand.
#[derive(Clone, Copy, Debug)]
pub struct CandidateArg {
    /// Its type.
    pub ty: Type,
    /// The bits of every lane, if it is a constant whose lanes are all the same.
    pub splat: Option<u64>,
    /// Whether it is a constant of any kind.
    pub constant: bool,
    /// The op that first defined it, unless it is a constant or comes from an effect or a region.
    pub op: Option<Op>,
    /// How many of its lanes are the float constant 0 or 1, by which nothing needs to be multiplied.
    pub trivial_lanes: u32,
    /// Whether the input uses it more than once.
    pub shared: bool,
}

/// A target, as far as the e-graph knows it.
pub trait CostModel {
    /// The price of one instruction with all its lanes, not counting its operands.
    fn price(&self, candidate: &Candidate) -> Cost;

    /// Rules that offer the target's own instructions as alternatives.
    fn rules(&self) -> &[&'static RuleSet] {
        &[]
    }
}

/// The sum of the prices of a module's instructions, in [`UNIT`]s. Loops count once.
pub fn estimated_cost(module: &Module, model: &dyn CostModel) -> u64 {
    let mut total = 0;
    for body in module.functions.values().map(|function| &function.body) {
        let uses = body.use_counts();
        let describe = |&arg: &Value| CandidateArg {
            ty: module.type_of(body, arg),
            splat: arg.as_const().and_then(|id| module.constants.as_splat(id)),
            constant: !arg.is_local(),
            op: body.op_of(arg),
            trivial_lanes: 0,
            shared: uses.get(arg.index()).is_some_and(|&uses| uses > 1),
        };
        for (value, inst) in body.values().zip(body.insts()) {
            if !matches!(inst.op.effect(), Effect::Marker | Effect::Terminator | Effect::Pinned) {
                let args: Vec<_> = body.args(value).iter().map(describe).collect();
                total += u64::from(model.price(&Candidate {
                    op: inst.op,
                    ty: inst.ty,
                    imm: inst.imm,
                    args: &args,
                    uniform: false,
                }));
            }
        }
    }
    total / u64::from(UNIT)
}
