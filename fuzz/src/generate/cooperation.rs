//! Statements in which invocations work together: barriers and subgroup operations.

use shirr::Stage;
use shirr::ir::spirv::{GroupOperation, MemorySemantics, Scope};
use shirr::ir::{Algebra, Kind, Op, Reduction, Type, Value};

use super::{Generator, Profile};

impl Generator<'_, '_> {
    fn barrier(&mut self) {
        let semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
        let args = [Scope::Workgroup as u32, Scope::Workgroup as u32, semantics.bits()].map(|bits| self.out.u32(bits));
        let barrier = self.out.statement(Op::Barrier, 0, &args);
        self.named("barrier", barrier);
    }

    /// Reads other invocations' workgroup memory between two barriers.
    fn exchange(&mut self) {
        self.barrier();
        for _ in 0..=self.choices.below(2) {
            let (name, other) = (self.choices.pick(&["tile", "tile", "pairs"]), self.index(self.plan.size));
            let value = self.load_part(name, &[other]);
            self.offer(value, false);
        }
        self.barrier();
    }

    pub(super) fn cooperate(&mut self) {
        // Without maximal reconvergence, a device need not keep invocations apart that leave a loop on different trips.
        let is_defined = self.is_uniform || self.plan.profile == Profile::Interpreter || self.is_plainly_divergent();
        let value = match self.plan.stage {
            Stage::Fragment => self.sample(),
            _ if self.plan.has_subgroups && is_defined && !self.choices.one_in(4) => self.subgroup_operation(),
            Stage::GLCompute if self.is_uniform => return self.exchange(),
            _ => return,
        };
        self.offer(value, false);
    }

    fn subgroup_operation(&mut self) -> Value {
        let ty = Type::U32.with_lanes(self.lanes());
        let (value, lanes) = (self.value(ty), self.plan.size.min(8));
        let reads = [Op::ReadLane, Op::ReadXor, Op::Broadcast, Op::QuadBroadcast, Op::QuadSwap];
        let op = self.choices.pick(&[
            Op::Reduce,
            Op::Reduce,
            Op::Elect,
            Op::VoteAll,
            Op::VoteAny,
            Op::VoteEqual,
            Op::Ballot,
            Op::BroadcastFirst,
        ]);
        let op = if self.choices.one_in(3) && self.is_uniform { self.choices.pick(&reads) } else { op };
        let args = match op {
            Op::Reduce => return self.reduction(value),
            Op::Elect => vec![],
            Op::VoteAll | Op::VoteAny | Op::Ballot => vec![self.value(Type::BOOL)],
            Op::VoteEqual | Op::BroadcastFirst => vec![value],
            Op::ReadLane => vec![value, self.index(lanes)],
            _ => {
                let index = self.choices.below(if op == Op::QuadSwap { 3 } else { 4 });
                vec![value, self.out.u32(index)]
            }
        };
        let result = self.out.apply(op, if let Kind::Fixed(fixed) = op.info().result { fixed } else { ty }, 0, &args);
        if op == Op::Ballot && self.choices.one_in(2) {
            self.out.apply(Op::BallotCount, Type::U32, self.choices.below(3), &[result])
        } else {
            result
        }
    }

    fn reduction(&mut self, integer: Value) -> Value {
        use GroupOperation::*;
        let combine = self.choices.pick(&Reduction::SPELLINGS).0;
        let value = if combine.info().operands[0] == Kind::Float { self.value(Type::F32) } else { integer };
        let group = self.choices.pick(&[Reduce, Reduce, InclusiveScan, ExclusiveScan, ClusteredReduce]);
        let args = [value, self.out.u32(2 << self.choices.below(2))];
        self.out.apply(
            Op::Reduce,
            self.out.type_of(value),
            Reduction { combine, group }.pack(),
            &args[..1 + usize::from(group == ClusteredReduce)],
        )
    }
}
