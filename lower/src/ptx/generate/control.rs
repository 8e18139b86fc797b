//! Regions as labels and branches, and the mask of the lanes that run each arm.
//!
//! The hardware does not promise that lanes reconverge, so a subgroup operation must name the lanes that take part.
//! An arm gets its mask from a vote on the condition. Where some lanes may leave a region for an outer one, and a
//! subgroup operation follows, all lanes *meet* at the region's end first: they vote on who stays, and then the others
//! go on to where they were bound. The lanes of a loop meet in the same way after each trip.

use shirr_ir::{Algebra, Hints, Op, Result, Type, Value, bail};
use smallvec::SmallVec;

use super::Generator;
use super::built_ins::WARP;
use super::calls::Need;
use super::convergence::Convergence;
use super::values::{Held, Lanes};
use crate::ptx::program::*;

/// A `switch` compares with at most this many cases in a row. More are halved first.
const MAX_COMPARISONS: usize = 4;

/// Where an exit may go: out of the function, out of a region, or round a loop.
pub(super) struct Target {
    label: Label,
    /// The lanes that entered.
    mask: Value,
    meeting: Option<Meeting>,
    /// The innermost target with a meeting, from this one outwards; 0 if there is none.
    nearest_meeting: usize,
    /// The label of the next arm, or of the top of a loop. A switch's arms have consecutive labels.
    next_arm: Label,
    /// The mask of the next arm.
    next_mask: Value,
}

struct Meeting {
    /// For a lane that only passes through, one more than the position of its target; else 0.
    bound_for: Value,
    onward: SmallVec<usize, 4>,
}

impl Generator<'_, '_> {
    pub(super) fn label(&mut self) -> Label {
        self.out.labels += 1;
        Label(self.out.labels - 1)
    }

    pub(super) fn place(&mut self, label: Label) {
        self.push(Opcode::Label, 0, &[Operand::Label(label)]);
    }

    fn branch(&mut self, label: Label) {
        self.push(Opcode::Branch, 0, &[Operand::Label(label)]);
    }

    pub(super) fn branch_if(&mut self, condition: Value, value: bool, label: Label) {
        let predicate = self.register(condition);
        self.branch(label);
        self.out.code.last_mut().expect("the branch").guard = Some(Guard { predicate, value });
    }

    pub(super) fn enter_function(&mut self, result: Type) {
        self.out.result = self.result_variable(result).filter(|_| !self.is_kernel);
        if let Some(convergence) =
            Convergence::new(self.module, self.body, &self.regions, |value| self.needs_mask(value))
        {
            self.convergence = convergence;
            self.mask = if self.is_kernel { self.launched_lanes() } else { self.need(Need::Mask) };
        }
        self.push_target(false);
    }

    pub(super) fn leave_function(&mut self) {
        self.place(self.targets[0].label);
        self.push(Opcode::Return, 0, &[]);
    }

    /// The lanes of this warp that exist.
    fn launched_lanes(&mut self) -> Value {
        let (count, rest) = (self.thread_count(), self.thread_count() % WARP);
        let (all, last) = (self.u32(u32::MAX), self.u32((1 << rest) - 1));
        if rest == 0 || count < WARP {
            return if rest == 0 { all } else { last };
        }
        let index = self.thread_index();
        let is_whole = self.with(Op::ULt, index, (count - rest).into());
        self.op(Op::Select, &[is_whole, all, last])
    }

    /// A marker or a terminator.
    pub(super) fn control(&mut self, value: Value) -> Result<()> {
        let (inst, args) = (self.body[value], self.body.args(value));
        self.sums.clear();
        match inst.op {
            Op::Block | Op::If | Op::Switch | Op::Loop => self.open(value),
            Op::Else | Op::Case | Op::Default => {
                let target = self.targets.last_mut().expect("an open region");
                let label = target.next_arm;
                (target.next_arm, self.mask) = (Label(label.0 + 1), target.next_mask);
                self.place(label);
            }
            Op::End => {
                if self.body[inst.region()].op == Op::Loop {
                    self.close_trip();
                }
                self.close();
            }
            Op::Exit | Op::Continue => {
                let Held::Region(target) = self.slot(inst.region()).held else {
                    bail!(Internal, "an exit of no region")
                };
                let continues = inst.op == Op::Continue;
                if self.bare_exit(inst.region()) != Some(value) {
                    self.hand_over(args, if continues { inst.region() } else { self.regions.end(inst.region()) });
                }
                self.jump(target + usize::from(continues));
            }
            Op::Return | Op::Unreachable => {
                args.iter().for_each(|&result| self.write_result(result));
                self.jump(0);
            }
            op => bail!(Unsupported, "PTX has no `{}`", op.name()),
        }
        Ok(())
    }

    fn push_target(&mut self, meets: bool) -> &mut Target {
        let (label, position) = (self.label(), self.targets.len());
        let meeting = meets.then(|| {
            let staying = self.zero(Type::U32);
            Meeting { bound_for: self.copy(staying), onward: SmallVec::new() }
        });
        let nearest_meeting =
            if meets { position } else { self.targets.last().map_or(0, |outer| outer.nearest_meeting) };
        self.targets.push(Target {
            label,
            mask: self.mask,
            meeting,
            nearest_meeting,
            next_arm: label,
            next_mask: self.mask,
        });
        &mut self.targets[position]
    }

    fn open(&mut self, region: Value) {
        let (end, args) = (self.regions.end(region), self.body.args(region));
        for output in self.body.outputs(end).chain(self.body.outputs(region)) {
            let register = self.fresh(self.body[output].ty);
            self.bind(output, register);
        }
        self.slots[region.index()].held = Held::Region(self.targets.len());
        let end_of_arm = self.regions.arm(region).map_or(self.body.next_value(), |arm| self.regions.next(arm));
        self.push_target(self.convergence.needs_mask(end, end_of_arm) && self.convergence.loses_lanes(region));
        if let Some(exit) = self.bare_exit(region) {
            self.hand_over(self.body.args(exit), end);
        }
        let (op, is_masked) = (self.body[region].op, self.convergence.needs_mask(region, end));
        match op {
            Op::If => self.open_if(args[0], is_masked && self.convergence.varies(args[0])),
            Op::Switch => self.open_switch(region, is_masked && self.convergence.varies(args[0])),
            Op::Loop => self.open_loop(region, is_masked && self.convergence.varies(region)),
            _ => {}
        }
    }

    /// The exit of an `if` that is all there is to one of its arms. Its results are written before the branch, so that
    /// the arm is empty and the assembler can update them in place.
    fn bare_exit(&self, region: Value) -> Option<Value> {
        let arms = (self.body[region].op == Op::If).then(|| [self.regions.next(region), region])?;
        let leaves = |first: &Value| self.body[*first].op == Op::Exit && self.body[*first].region() == region;
        arms.into_iter().map(|arm| arm.offset(1)).find(leaves)
    }

    fn set_next_arm(&mut self, label: Label, mask: Value) {
        let target = self.targets.last_mut().expect("an open region");
        (target.next_arm, target.next_mask) = (label, mask);
    }

    fn open_if(&mut self, condition: Value, votes: bool) {
        let (otherwise, mut rest) = (self.label(), self.mask);
        if votes {
            self.mask = self.ballot(condition, rest);
            rest = self.op(Op::Xor, &[rest, self.mask]);
        }
        self.set_next_arm(otherwise, rest);
        self.branch_if(condition, false, otherwise);
    }

    fn open_switch(&mut self, region: Value, votes: bool) {
        let selector = self.body.args(region)[0];
        let (first, mut default, mut cases) = (Label(self.out.labels), Label(self.out.labels), Vec::new());
        let mut arm = self.regions.next(region);
        while self.body[arm].op != Op::End {
            let label = self.label();
            if self.body[arm].op == Op::Default {
                default = label;
            }
            cases.extend(self.body.args(arm).iter().map(|&case| (self.known(case).unwrap_or(0), label)));
            arm = self.regions.next(arm);
        }
        let mut mask = self.mask;
        if votes {
            let chosen = cases.iter().fold(self.u32(default.0), |other, &(case, label)| {
                let args = [self.with(Op::IEq, selector, case), self.u32(label.0), other];
                self.op(Op::Select, &args)
            });
            mask = self.compute(Computation::new("match.any.sync", DataType::B32), Type::U32, &[chosen, mask]);
        }
        self.set_next_arm(first, mask);
        cases.sort_by_key(|&(case, _)| case);
        self.search(selector, &cases, default);
    }

    /// Branches to the label of the case that equals `selector`. It recurses to the logarithm of their number.
    fn search(&mut self, selector: Value, cases: &[(u64, Label)], default: Label) {
        if cases.len() > MAX_COMPARISONS {
            let (lower, upper) = cases.split_at(cases.len() / 2);
            let (is_lower, above) = (self.with(Op::ULt, selector, upper[0].0), self.label());
            self.branch_if(is_lower, false, above);
            self.search(selector, lower, default);
            self.place(above);
            return self.search(selector, upper, default);
        }
        for &(case, label) in cases {
            let matches = self.with(Op::IEq, selector, case);
            self.branch_if(matches, true, label);
        }
        self.branch(default);
    }

    fn open_loop(&mut self, region: Value, meets: bool) {
        self.hand_over(self.body.args(region), region);
        if meets {
            self.mask = self.copy(self.mask);
        }
        let top = self.label();
        self.place(top);
        if self.body[region].imm & Hints::KEEP != 0 {
            self.push(Opcode::NoUnroll, 0, &[]);
        }
        let trip = self.push_target(meets);
        trip.next_arm = top;
        if !meets {
            trip.label = top;
        }
    }

    fn close_trip(&mut self) {
        let Some(&Target { meeting: Some(_), mask, next_arm: top, .. }) = self.targets.last() else {
            self.targets.pop();
            return;
        };
        self.close();
        self.assign(mask, self.mask);
        self.branch(top);
    }

    fn close(&mut self) {
        let Target { label, mask, meeting, .. } = self.targets.pop().expect("an open region");
        self.place(label);
        self.mask = mask;
        let Some(Meeting { bound_for, onward }) = meeting else { return };
        let stays = self.with(Op::IEq, bound_for, 0);
        self.mask = self.ballot(stays, mask);
        for target in onward {
            let (goes, past) = (self.with(Op::IEq, bound_for, target as u64 + 1), self.label());
            self.branch_if(goes, false, past);
            self.jump(target);
            self.place(past);
        }
    }

    /// Goes to a target, or to the first meeting on the way there.
    fn jump(&mut self, target: usize) {
        let next = self.targets.last().map_or(0, |innermost| innermost.nearest_meeting).max(target);
        if let Some(meeting) = self.targets[next].meeting.as_mut().filter(|_| next != target) {
            if !meeting.onward.contains(&target) {
                meeting.onward.push(target);
            }
            let bound_for = meeting.bound_for;
            let code = self.u32(target as u32 + 1);
            self.assign(bound_for, code);
        }
        self.branch(self.targets[next].label);
    }

    /// Writes the results or parameters that follow `marker`, all at once.
    fn hand_over(&mut self, values: &[Value], marker: Value) {
        let Some(first) = (!values.is_empty()).then(|| marker.offset(1)) else { return };
        // The outputs got their registers in order. A source among them is at risk if it is written before it is read.
        let mut spans = [(u32::MAX, 0); 4];
        let mut sources = Lanes::new();
        for (index, &value) in values.iter().enumerate() {
            let source = if self.known(value).is_some() { value } else { self.reinterpret(value, self.type_of(value)) };
            let at_risk = matches!(self.slot(source).held, Held::Register { register, .. }
                if (spans[register.class as usize].0..=spans[register.class as usize].1).contains(&register.index));
            sources.push(if at_risk { self.copy(source) } else { source });
            let Register { class, index } = self.register(first.offset(index));
            spans[class as usize] = (spans[class as usize].0.min(index), index);
        }
        for (index, source) in sources.into_iter().enumerate() {
            self.assign(first.offset(index), source);
        }
    }
}
