//! The instructions that look at other invocations: derivatives and subgroup operations.

use spirv::GroupOperation;

use super::Step;
use super::control::{Mask, Register, Subgroup};
use super::datum::Datum;
use super::dispatch::Machine;
use crate::*;

/// A set of invocations as the four words of a ballot.
pub(super) fn ballot_lanes(mask: Mask) -> [u64; 4] {
    [mask & 0xffff_ffff, mask >> 32, 0, 0]
}

/// The invocations whose values a reduction or scan combines for `lane`.
fn reach(group: GroupOperation, lane: usize, cluster: u64) -> Mask {
    let before = (1 << lane) - 1;
    match group {
        GroupOperation::InclusiveScan => before << 1 | 1,
        GroupOperation::ExclusiveScan => before,
        GroupOperation::ClusteredReduce if cluster < 64 => {
            ((1 << cluster) - 1) << (lane as u64 & !cluster.saturating_sub(1))
        }
        _ => Mask::MAX,
    }
}

impl Subgroup {
    /// Another invocation's value, if that invocation is active.
    fn read<'r>(&self, register: &'r Register, lane: u64) -> Option<&'r Datum> {
        (lane < 64 && self.active >> lane & 1 == 1).then(|| register.get(lane as usize))
    }

    /// The two values whose difference is the derivative along x (`axis` 1) or y (2).
    fn neighbours<'r>(
        &self,
        register: &'r Register,
        lane: usize,
        axis: usize,
        is_fine: bool,
    ) -> Option<[&'r Datum; 2]> {
        let low = lane & !if is_fine { axis } else { 3 };
        let is_whole = self.active >> (lane & !3) & 0xf == 0xf;
        is_whole.then(|| [register.get(low | axis), register.get(low)])
    }

    /// How fast a coordinate's first lane changes across the quad.
    pub fn slopes(&self, coordinate: &Register, lane: usize) -> Option<f64> {
        let slope = |axis| {
            self.neighbours(coordinate, lane, axis, false)
                .and_then(|[high, low]| Some(high.decode(0)? - low.decode(0)?))
        };
        Some(slope(1)?.hypot(slope(2)?))
    }

    fn derivative(&self, machine: &mut Machine, inst: &Inst, register: &Register, lane: usize) -> Step<Datum> {
        use Derivative::*;
        let kind = Derivative::unpack(inst.imm).unwrap_or(X);
        let mut apply = |op: Op, args: &[&Datum]| machine.arithmetic(op, inst.ty, 0, Flags::empty(), args);
        let pairs = [1, 2].map(|axis| self.neighbours(register, lane, axis, matches!(kind, FineX | FineY | FineWidth)));
        match (kind, pairs) {
            (X | FineX | CoarseX, [Some(x), _]) => apply(Op::FSub, &x),
            (Y | FineY | CoarseY, [_, Some(y)]) => apply(Op::FSub, &y),
            (_, [Some(x), Some(y)]) => {
                let (x, y) = (apply(Op::FSub, &x)?, apply(Op::FSub, &y)?);
                let (x, y) = (apply(Op::FAbs, &[&x])?, apply(Op::FAbs, &[&y])?);
                apply(Op::FAdd, &[&x, &y])
            }
            _ => machine.undefined(inst.ty),
        }
    }

    fn reduce(&self, machine: &mut Machine, inst: &Inst, operands: &[&Register], lane: usize) -> Step<Datum> {
        let cluster = operands.get(1).and_then(|size| size.get(lane).lane(0)).unwrap_or(0);
        let (Some(Reduction { combine, group }), Some(scalar)) = (Reduction::unpack(inst.imm), inst.ty.scalar()) else {
            return machine.undefined(inst.ty);
        };
        let mut values = set_bits(self.active & reach(group, lane, cluster)).map(|other| operands[0].get(other));
        let first =
            values.next().cloned().unwrap_or_else(|| Datum::splat(inst.ty, Reduction::identity(combine, scalar)));
        values.try_fold(first, |total, value| machine.arithmetic(combine, inst.ty, 0, Flags::empty(), &[&total, value]))
    }

    pub fn cooperate(&self, machine: &mut Machine, inst: &Inst, operands: &[&Register], lane: usize) -> Step<Datum> {
        match inst.op {
            Op::Derivative => self.derivative(machine, inst, operands[0], lane),
            Op::Reduce => self.reduce(machine, inst, operands, lane),
            _ => self
                .exchange(inst, operands, lane, machine.inputs.subgroup_size)
                .map_or_else(|| machine.undefined(inst.ty), Ok),
        }
    }

    /// A vote, a ballot or a read from another invocation, unless its result is undefined.
    fn exchange(&self, inst: &Inst, operands: &[&Register], lane: usize, size: u32) -> Option<Datum> {
        let (own, lowest) = (lane as u64, u64::from(self.active.trailing_zeros()));
        let index = || operands[1].get(lane).lane(0);
        let read = |other: u64| self.read(operands[0], other).cloned();
        let votes =
            || set_bits(self.active).try_fold(0, |votes, other| Some(votes | operands[0].get(other).lane(0)? << other));
        let ballot =
            || Some((operands[0].get(lane).lane(0)? | operands[0].get(lane).lane(1)? << 32) & Mask::MAX >> (64 - size));
        let bits = match inst.op {
            Op::Broadcast | Op::ReadLane => return read(index()?),
            Op::BroadcastFirst => return read(lowest),
            Op::ReadXor => return read(own ^ index()?),
            Op::ReadUp => return read(own.checked_sub(index()?)?),
            Op::ReadDown => return read(own.checked_add(index()?)?),
            Op::QuadBroadcast => return read(own & !3 | index().filter(|&index| index < 4)?),
            Op::QuadSwap => return read(own ^ (index().filter(|&direction| direction < 3)? + 1)),
            Op::Ballot => {
                return votes().map(|votes| Datum::from_lanes(inst.ty, ballot_lanes(votes).map(Some)));
            }
            Op::IsHelper => self.helpers >> lane & 1,
            Op::Elect => (own == lowest).into(),
            Op::VoteAll => (votes()? == self.active).into(),
            Op::VoteAny => (votes()? != 0).into(),
            Op::VoteEqual => {
                let first = operands[0].get(lowest as usize).known()?;
                let op = if first.ty.is_float() { Op::FEq } else { Op::IEq };
                let equals = |other| {
                    evaluate(op, first.ty.with_scalar(Scalar::Bool), 0, &[first, operands[0].get(other).known()?])
                };
                set_bits(self.active)
                    .try_fold(1, |all, other| Some(equals(other)?.bits.iter().fold(all, |all, bit| all & bit)))?
            }
            Op::InverseBallot => ballot()? >> lane & 1,
            Op::BallotBit => ballot()? >> index().filter(|&index| index < size.into())? & 1,
            Op::BallotCount => (ballot()? & reach(GroupOperation::from_u32(inst.imm)?, lane, 0)).count_ones().into(),
            Op::BallotLowest => set_bits(ballot()?).next()? as u64,
            Op::BallotHighest => set_bits(ballot()?).last()? as u64,
            _ => return None,
        };
        Some(Datum::splat(inst.ty, bits))
    }
}
