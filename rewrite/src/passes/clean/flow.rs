//! The forward walk of cleaning: what is reached, what equals something earlier, and which regions are needless.
//!
//! It edits the old body as it goes, but only so that the instructions it keeps, in order, form a valid body.

use shirr_ir::{Body, Constant, Effect, Module, Op, Regions, Value};
use smallvec::SmallVec;

use crate::passes::fold::fold;
use crate::passes::inspect::{after_outputs, loses_non_uniform};
use crate::passes::lists::Lists;

type Edges = SmallVec<Value, 8>;

/// What the walk found.
pub struct Flow {
    /// The regions as they were before the walk.
    pub regions: Regions,
    /// The exits and continues that have named each region. Some have since been sent further.
    edges: Lists<Value>,
    /// Itself for an instruction that is kept, [`Value::NONE`] for one that is not, or the value that replaces it.
    fates: Vec<Value>,
    /// Each `end` that has results, in order.
    ends: Vec<Value>,
    last_terminator: Value,
    /// Whether a region changed.
    pub reshaped: bool,
    /// Whether another walk could find more.
    pub unsettled: bool,
}

impl Flow {
    pub fn new(module: &mut Module, body: &mut Body) -> Self {
        let mut flow = Self {
            regions: Regions::new(body),
            edges: Lists::new(body),
            fates: vec![Value::NONE; body.len()],
            ends: Vec::new(),
            last_terminator: Value::NONE,
            reshaped: false,
            unsettled: false,
        };
        let mut value = Value::local(0);
        while value < body.next_value() {
            value = flow.visit(module, body, value);
        }
        flow
    }

    #[inline]
    pub fn is_kept(&self, value: Value) -> bool {
        self.fates[value.index()] == value
    }

    pub fn is_replaced(&self, value: Value) -> bool {
        !self.is_kept(value) && self.fates[value.index()] != Value::NONE
    }

    /// The kept value or constant that stands for `value`.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(&fate) = self.fates.get(value.index()).filter(|&&fate| fate != value) {
            value = fate;
        }
        value
    }

    /// The `end` that a result follows.
    pub fn end_before(&self, result: Value) -> Value {
        self.ends[self.ends.partition_point(|&end| end < result) - 1]
    }

    /// The exits or the continues of a region.
    pub fn edges(&self, body: &Body, region: Value, op: Op) -> impl Iterator<Item = Value> + Clone {
        self.edges.of(region).filter(move |&edge| body[edge].op == op && body[edge].region() == region)
    }

    /// Returns the next instruction to visit.
    #[inline]
    fn visit(&mut self, module: &mut Module, body: &mut Body, value: Value) -> Value {
        let inst = body[value];
        body.args_mut(value).iter_mut().for_each(|arg| *arg = self.resolve(*arg));
        self.fates[value.index()] = value;
        match (inst.op, inst.op.effect()) {
            (Op::Note, _) => self.drop(value),
            (Op::Copy, _) if inst.flags.is_empty() => self.fates[value.index()] = body.args(value)[0],
            (_, Effect::Speculatable | Effect::Guarded) => {
                let folded = fold(module, body, inst.op, inst.ty, inst.imm, body.args(value));
                self.fates[value.index()] =
                    folded.filter(|&by| !loses_non_uniform(body, inst.flags, by)).unwrap_or(value);
            }
            (Op::If | Op::Switch, _) => {
                if let Some(arm) = self.only_arm(module, body, value) {
                    self.make_block(body, value);
                    return arm.offset(1);
                }
            }
            (Op::Else | Op::Case | Op::Default, _) if body[inst.region()].op == Op::Block => {
                self.drop(value);
                return self.regions.end(inst.region());
            }
            (Op::End, _) => return self.close(module, body, inst.region(), value),
            (_, Effect::Terminator) => {
                self.last_terminator = value;
                if inst.op.names_region() {
                    self.edges.push(inst.region(), value);
                }
            }
            _ => {}
        }
        value.offset(1)
    }

    fn drop(&mut self, value: Value) {
        self.fates[value.index()] = Value::NONE;
    }

    /// The one arm of an `if` or `switch` that can run.
    fn only_arm(&self, module: &Module, body: &Body, region: Value) -> Option<Value> {
        let (selector, second) = (body.args(region)[0], self.regions.next(region));
        let known = module.known(selector);
        if body[region].op == Op::If {
            return known.map(|bit| if bit == 0 { second } else { region });
        }
        let arms = self.regions.arms_from(body, second);
        if known.is_none() {
            return arms.clone().nth(1).is_none().then_some(second);
        }
        let case = arms.clone().find(|&arm| body.args(arm).iter().any(|&label| module.known(label) == known));
        case.or_else(|| arms.clone().find(|&arm| body[arm].op == Op::Default))
    }

    fn make_block(&mut self, body: &mut Body, region: Value) {
        (body[region].op, body[region].imm) = (Op::Block, 0);
        body.set_args(region, []);
        self.reshaped = true;
    }

    /// Settles a region at its `end`, and returns the next instruction to visit.
    fn close(&mut self, module: &Module, body: &mut Body, region: Value, end: Value) -> Value {
        if body[region].op == Op::Loop {
            self.settle_params(module, body, region);
        }
        let (results, after) = (body.outputs(end), after_outputs(body, end));
        self.ends.extend((results.len() > 0).then_some(end));
        self.thread_flag(module, body, region, after);
        let exits: Edges = self.edges(body, region, Op::Exit).collect();
        let dissolves = body[region].op == Op::Block && exits.iter().all(|&exit| exit == self.last_terminator);
        if dissolves {
            [region, end].iter().chain(&exits).for_each(|&marker| self.drop(marker));
            self.reshaped = true;
        }
        if exits.is_empty() {
            if !dissolves {
                self.make_unreachable(body, after);
            }
            return self.regions.arm(region).map_or(body.next_value(), |arm| self.regions.next(arm));
        }
        for (position, result) in results.enumerate() {
            let mut given = exits.iter().map(|&exit| self.resolve(body.args(exit)[position]));
            let same = if dissolves { given.next() } else { only_value(module, given, region) };
            self.settle(body, result, same, dissolves);
        }
        after
    }

    /// Replaces a result or parameter with the value that it always has, if any. One that `must_go` becomes a `copy`
    /// if that is needed to keep its flags.
    fn settle(&mut self, body: &mut Body, output: Value, same: Option<Value>, must_go: bool) {
        self.fates[output.index()] = output;
        match same {
            Some(same) if !loses_non_uniform(body, body[output].flags, same) => self.fates[output.index()] = same,
            Some(same) if must_go => {
                body[output].op = Op::Copy;
                body.set_args(output, [same]);
            }
            _ => {}
        }
    }

    fn make_unreachable(&mut self, body: &mut Body, value: Value) {
        let inst = &mut body[value];
        self.reshaped |= inst.op != Op::Unreachable;
        (inst.op, inst.ty, inst.imm, inst.flags) = (Op::Unreachable, shirr_ir::Type::VOID, 0, Default::default());
        body.set_args(value, []);
        body.origin_mut(value).name = None.into();
        self.fates[value.index()] = value;
        self.last_terminator = value;
    }

    /// Replaces the parameters that never change. A loop that never continues becomes a block.
    fn settle_params(&mut self, module: &Module, body: &mut Body, region: Value) {
        let continues: Edges = self.edges(body, region, Op::Continue).collect();
        for (position, param) in body.outputs(region).enumerate() {
            let given = [region]
                .into_iter()
                .chain(continues.iter().copied())
                .map(|edge| self.resolve(body.args(edge)[position]));
            let same = only_value(module, given.filter(|&value| value != param), region);
            self.settle(body, param, same, continues.is_empty());
            self.unsettled |= same.is_some_and(|same| !same.is_local());
        }
        if continues.is_empty() {
            self.make_block(body, region);
        }
    }

    /// Where every exit gives a constant flag that is tested at once, only to leave again, leaves directly instead.
    fn thread_flag(&mut self, module: &Module, body: &mut Body, region: Value, test: Value) {
        let end = self.regions.end(region);
        let position = |value: Value| (end < value && value < test).then(|| value.index() - end.index() - 1);
        let Some(flag) = body.matches(test, Op::If).and_then(|args| position(args[0])) else { return };
        let leaves = |&(_, first): &(u64, Value)| {
            body[first].op == Op::Return || (body[first].op == Op::Exit && body[first].region() != test)
        };
        let arms = [(1, test.offset(1)), (0, self.regions.next(test).offset(1))];
        let Some((taken, jump)) = arms.into_iter().find(leaves) else { return };
        let flags = self
            .edges(body, region, Op::Exit)
            .map(|exit| Some((exit, module.known(self.resolve(body.args(exit)[flag]))?)));
        let Some(flags) = flags.collect::<Option<SmallVec<_, 8>>>() else { return };
        // Each exit gets a copy of the jump's operands.
        if body.args(jump).len() > test.index() - end.index() + 16 {
            return;
        }
        for (exit, _) in flags.into_iter().filter(|&(_, bit)| bit == taken) {
            let given = |&arg: &Value| self.resolve(position(arg).map_or(arg, |at| body.args(exit)[at]));
            let args: Edges = body.args(jump).iter().map(given).collect();
            (body[exit].op, body[exit].imm) = (body[jump].op, body[jump].imm);
            body.set_args(exit, args);
            if body[exit].op == Op::Exit {
                self.edges.push(body[exit].region(), exit);
            }
            self.reshaped = true;
        }
    }
}

/// The value from before `region` that each of `given` is, undefined ones aside.
fn only_value(module: &Module, mut given: impl Iterator<Item = Value>, region: Value) -> Option<Value> {
    let is_undefined =
        |value: Value| value.as_const().is_some_and(|id| matches!(module.constants[id], Constant::Undef));
    let first = given.next()?;
    let same = given.try_fold(first, |same, value| match is_undefined(same) {
        true => Some(value),
        false => (value == same || is_undefined(value)).then_some(same),
    })?;
    (!same.is_local() || same < region).then_some(same)
}
