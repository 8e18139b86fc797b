//! Subgroup operations as wave operations.

use shirr_ir::spirv::GroupOperation;
use shirr_ir::{Algebra, Builder, Inst, Op, Reduction, Result, Scalar, Type, Value, bail};

use super::DxOp;
use super::calls::{Build, Values, build};
use super::operations::Lowering;

/// The arguments of `WaveActiveOp` and `WavePrefixOp` (operation, unsigned), or that of `WaveActiveBit`.
const COMBINERS: [(Op, &[u32]); 13] = [
    (Op::IAdd, &[0, 1]),
    (Op::FAdd, &[0, 0]),
    (Op::IMul, &[1, 1]),
    (Op::FMul, &[1, 0]),
    (Op::SMin, &[2, 0]),
    (Op::UMin, &[2, 1]),
    (Op::FMin, &[2, 0]),
    (Op::SMax, &[3, 0]),
    (Op::UMax, &[3, 1]),
    (Op::FMax, &[3, 0]),
    (Op::And, &[0]),
    (Op::Or, &[1]),
    (Op::Xor, &[2]),
];

/// The ops that read another lane, and what gives that lane from this one's index and their second operand.
const NEIGHBOURS: [(Op, Op); 3] = [(Op::ReadXor, Op::Xor), (Op::ReadUp, Op::ISub), (Op::ReadDown, Op::IAdd)];

/// One word of the mask of the lanes below `bound`.
pub(super) fn lanes_below(builder: &mut Builder, bound: Value, word: u32) -> Value {
    let count = build!(builder, (SMax (ISub a b) 0), bound, builder.u32(32 * word));
    build!(builder, (Select (ULt a 32) (Not (Shl {-1} (And a 31))) {-1}), count)
}

impl Lowering<'_> {
    pub fn wave(&mut self, value: Value) -> Result<Value> {
        use DxOp::*;
        let (inst, mut args) = (self.copier.old[value], self.copier.args(value));
        if let Some(index) = args.get_mut(1) {
            *index = self.copier.coerce(*index, Type::U32);
        }
        let operand = args.first().map_or(Type::VOID, |&first| self.copier.type_of(first));
        if operand == Type::U8 || (operand == Type::BOOL && matches!(inst.op, Op::QuadBroadcast | Op::QuadSwap)) {
            args[0] = self.widened(inst, args[0]);
        }
        let op = match inst.op {
            Op::Elect => WaveIsFirstLane,
            Op::VoteAll => WaveAllTrue,
            Op::VoteAny => WaveAnyTrue,
            Op::VoteEqual => WaveActiveAllEqual,
            Op::Ballot => WaveActiveBallot,
            Op::BroadcastFirst => WaveReadLaneFirst,
            Op::Broadcast | Op::ReadLane => WaveReadLaneAt,
            op if let Some(&(_, step)) = NEIGHBOURS.iter().find(|row| row.0 == op) => {
                let lane = self.this_lane();
                args[1] = self.copier.op(step, &[lane, args[1]]);
                WaveReadLaneAt
            }
            Op::QuadBroadcast => QuadReadLaneAt,
            Op::QuadSwap if self.copier.module.known(args[1]).is_some_and(|direction| direction < 3) => QuadOp,
            Op::QuadSwap => bail!(Invalid, "a quad swap has no constant direction"),
            Op::Reduce => {
                let Some(reduction) = Reduction::unpack(inst.imm) else { bail!(Invalid, "an unknown reduction") };
                let reduced = self.reduce(reduction, operand, &args)?;
                return Ok(self.copier.coerce(reduced, inst.ty));
            }
            _ => {
                let answer = self.examine_ballot(value, &args);
                return Ok(self.copier.coerce(answer, inst.ty));
            }
        };
        let overload = args.first().map_or(Type::VOID, |&first| self.copier.type_of(first));
        let result = self.copier.call(op, overload, &args);
        Ok(self.copier.coerce(result, inst.ty))
    }

    /// An operand as a word, for an operation that lacks its type.
    fn widened(&mut self, inst: Inst, operand: Value) -> Value {
        match Reduction::unpack(inst.imm).filter(|_| inst.op == Op::Reduce) {
            Some(Reduction { combine: Op::SMin | Op::SMax, .. }) => {
                self.copier.convert(Op::SConvert, Scalar::U32, operand)
            }
            _ => self.copier.coerce(operand, Type::U32),
        }
    }

    fn this_lane(&mut self) -> Value {
        self.copier.call_as(Op::Machine, DxOp::WaveGetLaneIndex, Type::VOID, &[])
    }

    fn lane_count(&mut self) -> Value {
        self.copier.call(DxOp::WaveGetLaneCount, Type::VOID, &[])
    }

    fn ballot_bit(&mut self, ballot: Value, lane: Value) -> Value {
        let [a, b, c, d] = [0, 1, 2, 3].map(|word| self.copier.part(ballot, word));
        let word =
            build!(self.copier, (Select (ULt x 64) (Select (ULt x 32) a b) (Select (ULt x 96) c d)), a, b, c, d, lane);
        build!(self.copier, (INe (And (UShr a (And b 31)) 1) 0), word, lane)
    }

    /// An op whose operand is a ballot.
    fn examine_ballot(&mut self, value: Value, args: &[Value]) -> Value {
        let inst = self.copier.old[value];
        if matches!(inst.op, Op::InverseBallot | Op::BallotBit) {
            let lane = args.get(1).copied().unwrap_or_else(|| self.this_lane());
            return self.ballot_bit(args[0], lane);
        }
        let group =
            GroupOperation::from_u32(inst.imm).filter(|_| inst.op == Op::BallotCount).unwrap_or(GroupOperation::Reduce);
        if let Some(&[vote]) = self.copier.old.matches(self.copier.old.args(value)[0], Op::Ballot)
            && inst.op == Op::BallotCount
            && self.follows_directly(self.copier.old.args(value)[0], value)
        {
            return self.count_votes(self.copier.get(vote), group);
        }
        let bound = match group {
            GroupOperation::ExclusiveScan => self.this_lane(),
            GroupOperation::InclusiveScan => build!(self.copier, (IAdd a 1), self.this_lane()),
            _ => self.lane_count(),
        };
        let mut answer = self.copier.u32(if inst.op == Op::BallotCount { 0 } else { u32::MAX });
        for word in 0..4 {
            let (bits, first) = (self.copier.part(args[0], word), self.copier.u32(32 * word));
            let bits = build!(self.copier, (And a b), bits, lanes_below(&mut self.copier, bound, word));
            answer = match inst.op {
                Op::BallotCount => build!(self.copier, (IAdd a [U32 (BitCount b)]), answer, bits),
                Op::BallotLowest => build!(self.copier, (UMin a (Or (LowestBit b) c)), answer, bits, first),
                _ => {
                    let from_top = self.copier.call(DxOp::FirstbitHi, Type::U32, &[bits]);
                    build!(self.copier, (Select (IEq b {-1}) a (IAdd (ISub 31 b) c)), answer, from_top, first)
                }
            };
        }
        answer
    }

    /// Whether a few instructions at most, none of which changes the set of active lanes, lie between two.
    fn follows_directly(&self, first: Value, second: Value) -> bool {
        let between = &self.copier.old.insts()[first.index()..second.index()];
        between.len() < 64 && between.iter().all(|inst| inst.op.is_removable())
    }

    fn count_votes(&mut self, vote: Value, group: GroupOperation) -> Value {
        let op = if group == GroupOperation::Reduce { DxOp::WaveAllBitCount } else { DxOp::WavePrefixBitCount };
        let count = self.copier.call(op, Type::VOID, &[vote]);
        if group == GroupOperation::InclusiveScan {
            build!(self.copier, (IAdd a (Select b 1 0)), count, vote)
        } else {
            count
        }
    }

    /// `args` are the value, widened from `declared` if need be, and a cluster's size.
    fn reduce(&mut self, Reduction { combine, group }: Reduction, declared: Type, args: &[Value]) -> Result<Value> {
        use GroupOperation::*;
        let (value, ty) = (args[0], self.copier.type_of(args[0]));
        if !matches!(group, Reduce | InclusiveScan | ExclusiveScan | ClusteredReduce) {
            bail!(Unsupported, "DXIL has no {group:?}");
        }
        if ty == Type::BOOL && group != ClusteredReduce {
            let vote = if combine == Op::And { self.copier.op(Op::Not, &[value]) } else { value };
            let count = self.count_votes(vote, group);
            return Ok(match combine {
                Op::And => build!(self.copier, (IEq a 0), count),
                Op::Or => build!(self.copier, (INe a 0), count),
                _ => build!(self.copier, (INe (And a 1) 0), count),
            });
        }
        let fields = COMBINERS.iter().find(|(op, _)| *op == combine).map_or(&[][..], |(_, fields)| fields);
        let op = match (group, fields) {
            (Reduce, [_]) => DxOp::WaveActiveBit,
            (Reduce, [_, _]) => DxOp::WaveActiveOp,
            (InclusiveScan | ExclusiveScan, [0 | 1, _]) => DxOp::WavePrefixOp,
            _ => {
                let start =
                    declared.scalar().map_or(0, |scalar| scalar.sign_extend(Reduction::identity(combine, scalar)));
                let start = self.copier.bits(ty, start.cast_unsigned());
                return Ok(self.reduce_by_loop(combine, group, start, args));
            }
        };
        let call: Values = [value].into_iter().chain(fields.iter().map(|&field| self.copier.u32(field))).collect();
        let reduced = self.copier.call(op, ty, &call);
        Ok(if group == InclusiveScan { self.copier.op(combine, &[reduced, value]) } else { reduced })
    }

    /// What DXIL has no operation for: every lane visits each lane of its cluster, or of the wave.
    fn reduce_by_loop(&mut self, combine: Op, group: GroupOperation, start: Value, args: &[Value]) -> Value {
        let (ty, zero, yes) = (self.copier.type_of(args[0]), self.copier.u32(0), self.copier.bits(Type::BOOL, 1));
        let (this, active) = (self.this_lane(), self.copier.call(DxOp::WaveActiveBallot, Type::VOID, &[yes]));
        let count = args.get(1).copied().unwrap_or_else(|| self.lane_count());
        let first = build!(self.copier, (And a (INeg b)), this, count);

        let visit = self.copier.open(Op::Loop, 0, &[zero, start]);
        let (step, total) = (visit.offset(1), visit.offset(2));
        let lane = self.copier.op(Op::IAdd, &[first, step]);
        let (theirs, mut counts) =
            (self.copier.call(DxOp::WaveReadLaneAt, ty, &[args[0], lane]), self.ballot_bit(active, lane));
        if group != GroupOperation::ClusteredReduce {
            let before =
                self.copier.op(if group == GroupOperation::InclusiveScan { Op::ULe } else { Op::ULt }, &[lane, this]);
            counts = self.copier.op(Op::And, &[counts, before]);
        }
        let combined = self.copier.op(combine, &[total, theirs]);
        let (total, next) =
            (self.copier.op(Op::Select, &[counts, combined, total]), build!(self.copier, (IAdd a 1), step));
        let done = self.copier.op(Op::ULe, &[count, next]);
        self.copier.when(done, |builder| builder.exit(visit, &[total]));
        self.copier.mark(Op::Continue, visit, &[next, total]);
        self.copier.end(visit, &[ty])[0]
    }
}
