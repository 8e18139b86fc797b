//! The plainest `if`, and what its instructions cost.

use shirr_ir::{Body, Effect, Module, Op, Traits, Type, Value};

/// The cost of a division or a transcendental function, for each lane.
pub const SLOW: u32 = 4;

/// An `if` that is left only by the last instruction of each arm.
#[derive(Clone, Copy)]
pub struct Diamond {
    pub region: Value,
    /// The `else`.
    pub middle: Value,
    pub end: Value,
}

impl Diamond {
    /// The terminator of each arm.
    pub fn exits(self) -> [Value; 2] {
        [self.middle, self.end].map(|marker| Value::local(marker.index() - 1))
    }

    /// The marker before each arm.
    pub fn arms(self) -> [Value; 2] {
        [self.region, self.middle]
    }
}

/// The diamonds of a body, in the order of their ends.
pub fn diamonds(body: &Body) -> Vec<Diamond> {
    struct Open {
        region: Value,
        middle: Value,
        /// The outermost region that something in it leaves, other than by the last instruction of its own arm.
        leaves: usize,
    }
    let (mut open, mut found): (Vec<Open>, _) = (Vec::new(), Vec::new());
    for (value, inst) in body.values().zip(body.insts()) {
        match (inst.op, open.last_mut()) {
            (op, _) if op.opens_region() => open.push(Open { region: value, middle: Value::NONE, leaves: usize::MAX }),
            (Op::Else, Some(top)) => top.middle = value,
            (Op::Exit | Op::Continue, Some(top)) if inst.region() == top.region => {}
            (Op::Exit | Op::Continue, Some(top)) => top.leaves = top.leaves.min(inst.region().index()),
            (op, Some(top)) if op.effect() == Effect::Terminator => top.leaves = 0,
            (Op::End, Some(&mut Open { region, middle, leaves })) => {
                open.pop();
                open.last_mut().into_iter().for_each(|outer| outer.leaves = outer.leaves.min(leaves));
                if middle != Value::NONE && leaves > region.index() {
                    found.push(Diamond { region, middle, end: value });
                }
            }
            _ => {}
        }
    }
    found
}

/// How many scalars a scalar, vector or matrix has.
pub fn lanes(ty: Type) -> u32 {
    ty.lanes() * ty.columns()
}

/// About how many machine instructions an arithmetic instruction becomes.
pub fn rough_cost(module: &Module, body: &Body, value: Value) -> u32 {
    use Op::*;
    let inst = body[value];
    let each_lane = match inst.op {
        Extract | Insert | Construct | Splat | Shuffle | Copy | Bitcast | FNeg | FAbs | Access => 0,
        UDiv | URem | SDiv | SRem | SMod if body.args(value)[1].is_local() => 5 * SLOW,
        UDiv | URem | SDiv | SRem | SMod | FDiv | FRem | FMod | SmoothStep => SLOW,
        op if (Sqrt..=Atanh).contains(&op) => SLOW,
        op if op.is(Traits::LANEWISE) || matches!(op, Dot | AnyLane | AllLanes) => 1,
        _ => 2,
    };
    each_lane * body.args(value).iter().map(|&arg| lanes(module.type_of(body, arg))).fold(lanes(inst.ty), u32::max)
}
