//! How often a loop runs.

use shirr_ir::{Body, Effect, Module, Number, Op, Regions, Value, evaluate};
use smallvec::SmallVec;

use crate::passes::fold::is_exact;
use crate::passes::inspect::after_outputs;
use crate::passes::lists::Lists;

/// A test that takes more instructions than this to compute is not followed.
const MAX_SLICE: usize = 16;
/// Only a loop's first few `if`s are taken for its tests.
const MAX_TESTS: usize = 8;

/// An `if` that every trip of a loop reaches unless it has left, and that leaves the loop.
#[derive(Clone, Copy)]
pub struct Test {
    pub region: Value,
    pub condition: Value,
    /// The value of the condition that leaves.
    pub leaves_on: bool,
}

/// A loop, with what is needed to look into it.
#[derive(Clone, Copy)]
pub struct Loop<'a> {
    pub module: &'a Module,
    pub body: &'a Body,
    pub regions: &'a Regions,
    pub edges: &'a Lists<Value>,
    pub region: Value,
}

impl Loop<'_> {
    pub fn continues(&self) -> impl Iterator<Item = Value> {
        self.edges.of(self.region).filter(|&edge| self.body[edge].op == Op::Continue)
    }

    /// If `value` is a parameter of this loop: its first value, and the value that every `continue` gives it.
    pub fn recurrence(&self, value: Value) -> Option<(Value, Value)> {
        let position = value.index().checked_sub(self.region.index() + 1)?;
        let first = *self.body.args(self.region).get(position)?;
        let mut given = self.continues().map(|edge| self.body.args(edge)[position]);
        let next = given.next()?;
        given.all(|other| other == next).then_some((first, next))
    }

    pub fn tests(&self) -> SmallVec<Test, 4> {
        let Self { body, regions, .. } = *self;
        let mut tests = SmallVec::new();
        // What comes after a jump that stays in the loop may be skipped.
        let mut limit = self.continues().min().unwrap_or(self.region);
        let (mut value, mut seen) = (after_outputs(body, self.region), 0);
        while value < limit && seen < MAX_TESTS {
            match body[value].op {
                Op::Block => limit = self.edges.of(value).fold(limit, Value::min),
                Op::If => {
                    let arms = [(true, value), (false, regions.next(value))];
                    let leaving = arms.into_iter().find(|&(_, arm)| self.leaves(arm));
                    tests.extend(leaving.map(|(leaves_on, _)| Test {
                        region: value,
                        condition: body.args(value)[0],
                        leaves_on,
                    }));
                    (value, seen) = (regions.end(value), seen + 1);
                }
                Op::Switch | Op::Loop => value = regions.end(value),
                _ => {}
            }
            value = value.offset(1);
        }
        tests
    }

    /// Whether every way out of an arm leaves the loop.
    fn leaves(&self, arm: Value) -> bool {
        let stays = |inst: &shirr_ir::Inst| match inst.op {
            Op::Exit => self.region < inst.region() && inst.region() <= arm,
            Op::Continue => self.region <= inst.region() && inst.region() <= arm,
            _ => false,
        };
        !self.body.insts()[arm.index()..self.regions.next(arm).index()].iter().rev().any(stays)
    }

    /// How many trips pass a test before one leaves by it, if constants alone decide that and it is at most `most`.
    pub fn trips(&self, test: Test, most: usize) -> Option<usize> {
        let slice = self.slice(test.condition)?;
        let constant = |value: Value| self.module.constants.as_number(value.as_const()?);
        let params: SmallVec<_, 4> = slice.iter().map_while(|&value| self.recurrence(value)).collect();
        let mut known: Vec<Number> = params.iter().map(|&(first, _)| constant(first)).collect::<Option<_>>()?;
        let get = |known: &[Number], value: Value| match slice.binary_search(&value) {
            Ok(index) => Some(known[index].clone()),
            Err(_) => constant(value),
        };
        for trips in 0..=most {
            for &value in &slice[params.len()..] {
                let inst = self.body[value];
                let args: SmallVec<Number, 3> =
                    self.body.args(value).iter().map(|&arg| get(&known, arg)).collect::<Option<_>>()?;
                known.push(evaluate(inst.op, inst.ty, inst.imm, &args.iter().collect::<SmallVec<_, 4>>())?);
            }
            if (get(&known, test.condition)?.bits[0] != 0) == test.leaves_on {
                return Some(trips);
            }
            let next: SmallVec<Number, 2> = params.iter().map(|&(_, next)| get(&known, next)).collect::<Option<_>>()?;
            known.clear();
            known.extend(next);
        }
        None
    }

    /// The instructions that `value` is computed from, in order, if they are scalar arithmetic on the loop's
    /// own parameters.
    fn slice(&self, value: Value) -> Option<SmallVec<Value, MAX_SLICE>> {
        let mut slice: SmallVec<Value, MAX_SLICE> = SmallVec::new();
        let mut pending: SmallVec<Value, MAX_SLICE> = [value].into();
        while let Some(value) = pending.pop() {
            if !value.is_local() || slice.contains(&value) {
                continue;
            }
            let op = self.body[value].op;
            if value < self.region || slice.len() == MAX_SLICE || !self.body[value].ty.is_scalar() {
                return None;
            } else if op == Op::Param {
                pending.push(self.recurrence(value).filter(|(first, _)| !first.is_local())?.1);
            } else if matches!(op.effect(), Effect::Speculatable | Effect::Guarded) && is_exact(self.module, op) {
                pending.extend(self.body.args(value));
            } else {
                return None;
            }
            slice.push(value);
        }
        slice.sort_unstable();
        Some(slice)
    }
}
