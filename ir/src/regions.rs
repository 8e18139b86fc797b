//! How the regions of a body nest.

use crate::{Body, Effect, Op, Value};

/// How the regions of a well-formed body nest.
///
/// An *arm* is named by the marker that starts it: `block`, `loop`, `if`, `else`, `case` or `default`.
#[derive(Clone, Debug)]
pub struct Regions {
    arms: Vec<Value>,
    links: Vec<Links>,
}

#[derive(Clone, Copy, Debug)]
struct Links {
    next: Value,
    end: Value,
}

impl Regions {
    /// Walks `body` once.
    pub fn new(body: &Body) -> Self {
        let mut arms = Vec::with_capacity(body.len());
        let mut links = vec![Links { next: Value::NONE, end: Value::NONE }; body.len()];
        let mut arm = Value::NONE;
        for (value, inst) in body.values().zip(body.insts()) {
            if inst.op.effect() != Effect::Marker {
                arms.push(arm);
            } else if inst.op.opens_region() {
                arms.push(std::mem::replace(&mut arm, value));
            } else {
                let outer = arms[inst.region().index()];
                arms.push(outer);
                links[arm.index()].next = value;
                links[inst.region().index()].end = value;
                arm = if inst.op == Op::End { outer } else { value };
            }
        }
        Self { arms, links }
    }

    /// The arm that holds an instruction, unless it is at the top of the function. A region's own markers lie in
    /// the arm around it.
    #[inline]
    pub fn arm(&self, value: Value) -> Option<Value> {
        Some(self.arms[value.index()]).filter(|&arm| arm != Value::NONE)
    }

    /// The marker after an arm's terminator: the start of the next arm, or the `end`. For a `switch`, its first case.
    #[inline]
    pub fn next(&self, arm: Value) -> Value {
        self.links[arm.index()].next
    }

    /// The marker that starts an arm, and those of the region's later arms.
    pub fn arms_from(&self, body: &Body, first: Value) -> impl Iterator<Item = Value> + Clone {
        std::iter::successors(Some(first), |&arm| Some(self.next(arm)).filter(|&next| body[next].op != Op::End))
    }

    /// The `end` of a region.
    #[inline]
    pub fn end(&self, region: Value) -> Value {
        self.links[region.index()].end
    }

    /// Whether `value` lies between a region's opening marker and its `end`.
    #[inline]
    pub fn contains(&self, region: Value, value: Value) -> bool {
        region < value && value < self.end(region)
    }

    /// Whether the instruction at `user` may have `value` as an operand.
    #[inline]
    pub fn is_visible(&self, value: Value, user: Value) -> bool {
        !value.is_local() || (value < user && self.arm(value).is_none_or(|arm| user < self.next(arm)))
    }
}
