//! Functions, regions, and the exits from them.

use std::cell::Cell;

use shirr::Stage;
use shirr::ir::spirv::{FunctionControl, StorageClass};
use shirr::ir::{Algebra, Func, Function, Op, Type, Value};

use super::Generator;
use super::memory::Place;

pub(super) type Statement = fn(&mut Generator);

/// Each kind of statement, and how often it is drawn.
pub(super) const STATEMENTS: &[(Statement, usize)] = &[
    (|this| (0..=this.choices.below(8)).for_each(|_| this.compute()), 10),
    (|this| (0..=this.choices.below(6)).for_each(|_| this.pattern()), 10),
    (|this| this.repeat(), 3),
    (|this| this.rearrange(), 4),
    (|this| this.load(), 4),
    (|this| this.store(), 4),
    (|this| this.reload(), 1),
    (|this| this.guarded(), 1),
    (|this| this.pick_descriptor(), 1),
    (|this| this.late_store(), 1),
    (|this| _ = this.variable(), 2),
    (|this| this.atomic(), 1),
    (|this| this.touch_texel(), 1),
    (|this| this.cooperate(), 4),
    (|this| this.call(), 2),
    (|this| this.branch(), 3),
    (|this| this.switch(), 1),
    (|this| this.block(), 1),
    (|this| this.repetition(|_| ()), 2),
    (|this| this.early_exit(), 2),
    (|this| this.overwrite_twin(), 1),
    (|this| this.needed_in_branch(), 3),
    (|this| this.again_in_branch(), 2),
    (|this| this.invariant(), 3),
];

/// The statements that an optimizer is most tempted to move where they must not go.
const TEMPTING: &[Statement] = &[
    |this| this.cooperate(),
    |this| this.cooperate(),
    |this| this.guarded(),
    |this| this.load(),
    |this| this.touch_texel(),
    |this| this.compute(),
];

const MAX_DEPTH: usize = 6;
const MAX_LOOP_DEPTH: usize = 2;

/// A region that the generator is in. The first stands for the function.
#[derive(Clone)]
pub(super) struct Region {
    marker: Option<Value>,
    results: Vec<Type>,
    /// Whether all invocations that come in stay together, so that none may leave by itself.
    is_uniform: bool,
    /// For a loop: what its counter goes on with, and the types of its other parameters.
    next_trip: Option<(Value, Vec<Type>)>,
}

impl Generator<'_, '_> {
    pub(super) fn main(mut self, function: Func) {
        (self.is_main, self.is_uniform) = (true, !self.choices.one_in(3));
        self.regions.push(Region { marker: None, results: Vec::new(), is_uniform: self.is_uniform, next_trip: None });
        self.prologue();
        self.start_main();
        while !self.choices.is_spent() {
            self.statements(8);
        }
        if self.plan.stage != Stage::GLCompute {
            let (output, value) = (self.global("out"), self.value(Type::F32.with_lanes(4)));
            self.out.store(output, value);
        }
        self.out.statement(Op::Return, 0, &[]);
        self.out.finish(function);
    }

    pub(super) fn helper(mut self) -> Func {
        let mut params = self.types(3);
        if self.choices.one_in(2) {
            let contents = self.any_type();
            params.push(self.out.module.types.pointer(StorageClass::Function, contents));
        }
        let results = self.types(2);
        let mut function = Function::new(None, &params, results.first().copied().unwrap_or(Type::VOID));
        function.control = if self.choices.one_in(4) { FunctionControl::DONT_INLINE } else { FunctionControl::NONE };
        let params: Vec<_> = params.iter().map(|&ty| self.out.push(Op::Param, ty, 0, &[])).collect();
        self.regions.push(Region { marker: None, results, is_uniform: false, next_trip: None });
        self.prologue();
        for param in params {
            match self.out.module.types.pointee(self.out.type_of(param)) {
                Some(_) => self.places.push(Place::variable(param)),
                None => _ = self.offer(param, false),
            }
        }
        self.statements(10);
        self.leave(0, false);
        let id = self.out.module.functions.push(function);
        self.out.finish(id);
        id
    }

    /// Fewer than `bound` types.
    fn types(&mut self, bound: u32) -> Vec<Type> {
        (0..self.choices.below(bound)).map(|_| self.any_type()).collect()
    }

    /// Fewer than `bound` statements. Most of the values that none of them uses are recorded.
    fn statements(&mut self, bound: u32) {
        let first = self.values.len();
        for _ in 0..self.choices.below(bound) {
            self.out.line = (self.plan.has_lines && !self.choices.one_in(8)).then(|| self.new_line());
            self.choices.pick(&self.plan.statements)(self);
        }
        let uses = self.out.body.use_counts();
        for known in self.values.clone().into_iter().skip(first) {
            if (uses[known.value.index()] == 0) != self.choices.one_in(8) {
                self.record(known.value);
            }
        }
    }

    /// A value that only some invocations go on to use.
    fn needed_in_branch(&mut self) {
        let first = self.values.len();
        self.choices.pick(TEMPTING)(self);
        let Some(needed) = self.values[first..].last().copied() else { return };
        self.values.truncate(first);
        let condition = self.condition();
        let region = self.out.open(Op::If, 0, &[condition]);
        self.record(needed.value);
        self.close_one_armed(region);
    }

    /// A statement that all invocations run, and that some then run again on the same operands.
    fn again_in_branch(&mut self) {
        let (replay, tempt) = (self.choices.clone(), |this: &mut Self| {
            this.scoped(|this| {
                this.choices.pick(TEMPTING)(this);
                this.record(this.values[this.values.len() - 1].value);
            });
        });
        tempt(self);
        let (visible, condition) = (self.values.len(), self.condition());
        self.values.truncate(visible);
        let (region, was_uniform) = (self.out.open(Op::If, 0, &[condition]), std::mem::take(&mut self.is_uniform));
        let resume = std::mem::replace(self.choices, replay);
        tempt(self);
        (*self.choices, self.is_uniform) = (resume, was_uniform);
        self.close_one_armed(region);
    }

    fn close_one_armed(&mut self, region: Value) {
        if !self.out.is_terminated() {
            self.out.exit(region, &[]);
        }
        self.out.mark(Op::Else, region, &[]);
        self.out.exit(region, &[]);
        self.out.end(region, &[]);
    }

    /// A statement whose operands are the same on every trip of the loop around it, which is new if there is none.
    fn invariant(&mut self) {
        let Some(marker) =
            self.regions.iter().rev().find(|region| region.next_trip.is_some()).and_then(|region| region.marker)
        else {
            return self.repetition(Self::invariant);
        };
        let mut inner =
            self.values.split_off(self.values.partition_point(|known| !known.value.is_local() || known.value < marker));
        let first = self.values.len();
        self.choices.pick(TEMPTING)(self);
        inner.extend(self.values.drain(first..));
        self.values.extend(inner);
        self.record(self.values[self.values.len() - 1].value);
    }

    fn loop_depth(&self) -> usize {
        self.regions.iter().filter(|region| region.next_trip.is_some()).count()
    }

    /// Whether this is in the entry point, and only branches that nothing leaves early have parted the invocations.
    pub(super) fn is_plainly_divergent(&self) -> bool {
        self.is_main && self.loop_depth() == 0 && !self.has_early_exits
    }

    fn call(&mut self) {
        let Some(callee) = self.choices.recent(self.helpers.iter().copied()).filter(|_| self.loop_depth() < 2) else {
            return;
        };
        let function = &self.out.module.functions[callee];
        let (params, result): (Vec<Type>, _) = (function.params.iter().map(|param| param.0).collect(), function.result);
        let argument = |ty: Type| match self.out.module.types.pointee(ty) {
            Some((_, contents)) => {
                let variable = self.choices.recent(
                    self.places.iter().filter_map(|place| place.local()).filter(|&root| self.out.body[root].ty == ty),
                );
                variable.unwrap_or_else(|| self.variable_of(contents))
            }
            None => self.value(ty),
        };
        let args: Vec<_> = params.into_iter().map(argument).collect();
        let value = self.out.push(Op::Call, result, callee.as_u32(), &args);
        if result != Type::VOID {
            self.offer(value, false);
        }
    }

    /// Ends the arm by leaving the region at this depth, or by starting its next trip.
    fn leave(&mut self, depth: usize, continues: bool) {
        let Region { marker, results, next_trip, .. } = self.regions[depth].clone();
        let (op, first, types) = match next_trip.filter(|trip| continues && trip.0 != Value::NONE) {
            Some((counter, types)) => (Op::Continue, Some(counter), types),
            None => (Op::Exit, None, results),
        };
        let args: Vec<_> = first.into_iter().chain(types.into_iter().map(|ty| self.value(ty))).collect();
        self.has_early_exits |= depth + 1 < self.regions.len();
        match marker {
            Some(marker) => self.out.mark(op, marker, &args),
            None if self.plan.stage == Stage::Fragment && continues => self.out.statement(Op::Kill, 0, &[]),
            None => self.out.statement(Op::Return, 0, &args),
        };
    }

    /// Ends the arm by leaving any region that may be left from here.
    fn leave_any(&mut self) {
        let may_leave = |&depth: &usize| self.is_uniform || !self.regions[depth].is_uniform;
        let depths: Vec<_> = (0..self.regions.len()).filter(may_leave).collect();
        let (depth, continues) = (self.choices.pick(&depths), self.choices.one_in(2));
        // A kill in a function that was called might leave a quad incomplete for its caller's derivatives.
        self.leave(depth, continues && (depth > 0 || self.is_main));
    }

    /// Opens a region, writes its arms, and offers its results.
    fn region(&mut self, op: Op, args: &[Value], stays_uniform: bool, arms: impl FnOnce(&mut Self, Value)) {
        let (results, hints, was_uniform) = (self.types(3), self.choices.pick(&[0, 0, 0, 0, 1, 2]), self.is_uniform);
        let marker = self.out.open(op, if op == Op::Block { 0 } else { hints }, args);
        self.is_uniform &= stays_uniform;
        self.regions.push(Region {
            marker: Some(marker),
            results: results.clone(),
            is_uniform: self.is_uniform,
            next_trip: None,
        });
        arms(self, marker);
        self.regions.pop();
        self.is_uniform = was_uniform;
        self.out.end(marker, &results).into_iter().for_each(|result| _ = self.offer(result, false));
    }

    /// Writes an arm whose values end with it.
    fn scoped(&mut self, write: impl FnOnce(&mut Self)) {
        let (values, places) = (self.values.len(), self.places.len());
        write(self);
        self.values.truncate(values);
        self.places.truncate(places);
    }

    fn arm(&mut self) {
        self.scoped(|this| {
            this.statements(if this.regions.len() < MAX_DEPTH { 6 } else { 1 });
            if this.choices.one_in(8) { this.leave_any() } else { this.leave(this.regions.len() - 1, false) }
        });
    }

    fn branch_on(&mut self, condition: Value, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        self.region(Op::If, &[condition], self.is_same_everywhere(condition), |this, marker| {
            then(this);
            this.out.mark(Op::Else, marker, &[]);
            otherwise(this);
        });
    }

    fn any_condition(&mut self) -> Value {
        if self.choices.one_in(2) { self.value(Type::BOOL) } else { self.condition() }
    }

    fn branch(&mut self) {
        let condition = self.any_condition();
        // Arms that are made from the same decisions compute the same.
        let (is_twin, replay) = (self.choices.one_in(5), Cell::new(None));
        let first = |this: &mut Self| {
            replay.set(is_twin.then(|| this.choices.clone()));
            this.arm();
        };
        self.branch_on(condition, first, |this| {
            let resume = replay.take().map(|replay| std::mem::replace(this.choices, replay));
            this.arm();
            resume.into_iter().for_each(|resume| *this.choices = resume);
        });
    }

    fn early_exit(&mut self) {
        let condition = self.any_condition();
        let leave = |this: &mut Self| {
            if this.plan.stage == Stage::Fragment && this.plan.version == 6 && this.choices.one_in(3) {
                this.out.statement(Op::Demote, 0, &[]);
            }
            this.leave_any();
        };
        self.branch_on(
            condition,
            |this| this.scoped(leave),
            |this| this.scoped(|this| this.leave(this.regions.len() - 1, false)),
        );
    }

    fn block(&mut self) {
        let stays_uniform = self.choices.one_in(2);
        self.region(Op::Block, &[], stays_uniform, |this, _| this.arm());
    }

    fn switch(&mut self) {
        let selector = if self.choices.one_in(2) { self.value(Type::U32) } else { self.index(6) };
        self.region(Op::Switch, &[selector], self.is_same_everywhere(selector), |this, marker| {
            let (count, mut next) = (1 + this.choices.below(4), 0);
            let default = this.choices.below(count);
            for arm in 0..count {
                let cases: Vec<_> = (next..next + 1 + this.choices.below(2)).map(|case| this.out.u32(case)).collect();
                next += cases.len() as u32 + this.choices.below(2);
                if arm == default {
                    this.out.mark(Op::Default, marker, &[])
                } else {
                    this.out.mark(Op::Case, marker, &cases)
                };
                this.arm();
            }
        });
    }

    /// A loop of at most five trips, with its test at the top or the bottom. `also` follows the test.
    fn repetition(&mut self, also: fn(&mut Self)) {
        if self.loop_depth() == MAX_LOOP_DEPTH || self.regions.len() >= MAX_DEPTH {
            return;
        }
        let (bound, carried, counts_down) = (self.index(5), self.types(3), self.choices.one_in(4));
        let (zero, step) =
            (self.out.u32(0), self.out.u32(if counts_down { u32::MAX } else { 1 + self.choices.below(4) / 3 }));
        let firsts: Vec<_> = [if counts_down { bound } else { zero }]
            .into_iter()
            .chain(carried.iter().map(|&ty| self.value(ty)))
            .collect();
        let (stays_uniform, tests_first) =
            (self.is_same_everywhere(bound) && self.choices.one_in(2), !self.choices.one_in(3));
        let trip = |this: &mut Self, marker: Value| {
            let counter = this.named("trip", marker.offset(1));
            this.offer(counter, this.is_uniform);
            (2..=firsts.len()).for_each(|at| _ = this.offer(marker.offset(at), false));
            let (next, depth) = (this.out.op(Op::IAdd, &[counter, step]), this.regions.len() - 1);
            let is_done = if counts_down {
                this.out.op(Op::SLe, &[counter, zero])
            } else {
                this.out.op(Op::ULe, &[bound, counter])
            };
            let (next, is_done) = (this.named("next", next), this.named("done", is_done));
            // Before the test, a `continue` would skip it, so the loop counts as one without going on.
            this.regions[depth].next_trip = Some((Value::NONE, carried.clone()));
            this.statements(if tests_first { 2 } else { 7 });
            let test = this.out.open(Op::If, 0, &[is_done]);
            this.named("test", test);
            this.scoped(|this| this.leave(depth, false));
            this.close_one_armed(test);
            this.regions[depth].next_trip = Some((next, carried));
            also(this);
            this.statements(if tests_first { 6 } else { 2 });
            this.leave(depth, true);
        };
        self.region(Op::Loop, &firsts, stays_uniform, |this, marker| this.scoped(|this| trip(this, marker)));
    }
}
