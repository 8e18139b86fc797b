//! Subgroup operations, as votes and shuffles among the lanes of the current mask.

use shirr_ir::spirv::{self, GroupOperation};
use shirr_ir::{Algebra, Func, Op, Reduction, Result, Scalar, Type, Value, bail, error, term};

use super::Generator;
use super::arithmetic::{Reads, data_type};
use super::built_ins::WARP;
use super::calls::Need;
use super::values::Lanes;
use crate::ptx::program::*;

/// The mnemonic of a shuffle, and its third operand: the last lane that may be read, and above it the bits of the
/// reader's own lane that stay.
type Shuffle = (&'static str, u32);

const FROM_LANE: Shuffle = ("shfl.sync.idx", WARP - 1);
const FROM_QUAD_LANE: Shuffle = ("shfl.sync.idx", (WARP - 4) << 8 | (WARP - 1));
const ACROSS: Shuffle = ("shfl.sync.bfly", WARP - 1);
const FROM_BELOW: Shuffle = ("shfl.sync.up", 0);
const FROM_ABOVE: Shuffle = ("shfl.sync.down", WARP - 1);

/// The one instruction that reduces words with `combine`, from sm_80 on.
fn redux(combine: Op) -> Option<Computation> {
    let (name, reads) = match combine {
        Op::IAdd => ("redux.sync.add", Reads::Unsigned),
        Op::UMin => ("redux.sync.min", Reads::Unsigned),
        Op::SMin => ("redux.sync.min", Reads::Signed),
        Op::UMax => ("redux.sync.max", Reads::Unsigned),
        Op::SMax => ("redux.sync.max", Reads::Signed),
        Op::And => ("redux.sync.and", Reads::Bits),
        Op::Or => ("redux.sync.or", Reads::Bits),
        Op::Xor => ("redux.sync.xor", Reads::Bits),
        _ => return None,
    };
    Some(Computation::new(name, data_type(reads, Scalar::U32)))
}

impl Generator<'_, '_> {
    /// Whether an instruction must know which lanes run it.
    pub(super) fn needs_mask(&self, value: Value) -> bool {
        let inst = self.body[value];
        match inst.op {
            Op::Call => self.launch.callees[&Func::from_u32(inst.imm)].needs.contains(&Need::Mask),
            Op::Barrier => self.spirv_scope(self.body.args(value)[0]) == Some(spirv::Scope::Subgroup),
            Op::InverseBallot | Op::BallotBit | Op::BallotCount | Op::BallotLowest | Op::BallotHighest => false,
            op => op.effect() == shirr_ir::Effect::Convergent,
        }
    }

    pub(super) fn subgroup(&mut self, value: Value) -> Result<Value> {
        let (inst, args, mask) = (self.body[value], self.body.args(value), self.mask);
        let vote = |name| Computation::new(name, DataType::Pred);
        Ok(match inst.op {
            Op::Elect => {
                let below = self.special(Special::LanesBelow);
                self.term(&const { term!((IEq (And a b) 0)) }, Type::BOOL, &[mask, below])
            }
            Op::VoteAll => self.compute(vote("vote.sync.all"), Type::BOOL, &[args[0], mask]),
            Op::VoteAny => self.compute(vote("vote.sync.any"), Type::BOOL, &[args[0], mask]),
            Op::VoteEqual => {
                let first = self.first_lane_of(args[0]);
                let same = self.op(if self.scalar(first).is_float() { Op::FEq } else { Op::IEq }, &[args[0], first]);
                self.compute(vote("vote.sync.all"), Type::BOOL, &[same, mask])
            }
            Op::Ballot => {
                let (bits, none) = (self.ballot(args[0], mask), self.zero(Type::U32));
                self.gather(inst.ty, &[bits, none, none, none])
            }
            Op::InverseBallot | Op::BallotBit | Op::BallotCount | Op::BallotLowest | Op::BallotHighest => {
                self.read_ballot(value)
            }
            Op::BroadcastFirst => self.first_lane_of(args[0]),
            Op::Broadcast | Op::ReadLane => self.shuffle(FROM_LANE, args[0], args[1]),
            Op::ReadXor => self.shuffle(ACROSS, args[0], args[1]),
            Op::ReadUp => self.shuffle(FROM_BELOW, args[0], args[1]),
            Op::ReadDown => self.shuffle(FROM_ABOVE, args[0], args[1]),
            Op::QuadBroadcast => self.shuffle(FROM_QUAD_LANE, args[0], args[1]),
            Op::QuadSwap => {
                let distance = self.u32(self.known(args[1]).unwrap_or(0) as u32 % 3 + 1);
                self.shuffle(ACROSS, args[0], distance)
            }
            Op::Reduce => {
                let reduction = Reduction::unpack(inst.imm).ok_or_else(|| error!(Internal, "an unknown reduction"))?;
                self.reduce(reduction, args)?
            }
            op => bail!(Unsupported, "PTX has no `{}`", op.name()),
        })
    }

    /// The lanes of `mask` where `condition` holds.
    pub(super) fn ballot(&mut self, condition: Value, mask: Value) -> Value {
        self.compute(Computation::new("vote.sync.ballot", DataType::B32), Type::U32, &[condition, mask])
    }

    /// An op on the result of a ballot, of which only the first word counts.
    fn read_ballot(&mut self, value: Value) -> Value {
        let (inst, args) = (self.body[value], self.body.args(value));
        let mut bits = self.part(args[0], 0);
        let counted = match (inst.op, GroupOperation::from_u32(inst.imm)) {
            (Op::InverseBallot, _) => Some(Special::LanesEqual),
            (Op::BallotCount, Some(GroupOperation::InclusiveScan)) => Some(Special::LanesUpTo),
            (Op::BallotCount, Some(GroupOperation::ExclusiveScan)) => Some(Special::LanesBelow),
            _ => None,
        };
        if let Some(counted) = counted {
            let counted = self.special(counted);
            bits = self.op(Op::And, &[bits, counted]);
        }
        let op = match inst.op {
            Op::InverseBallot => return self.with(Op::INe, bits, 0),
            Op::BallotBit => {
                return self.term(&const { term!((INe (And (UShr a b) 1) 0)) }, Type::BOOL, &[bits, args[1]]);
            }
            Op::BallotCount => Op::BitCount,
            Op::BallotLowest => Op::LowestBit,
            _ => Op::UHighestBit,
        };
        let word = self.apply(op, Type::U32, 0, &[bits]);
        self.resize(word, inst.ty, false)
    }

    fn first_lane_of(&mut self, value: Value) -> Value {
        let lane = match self.known(self.mask) {
            Some(mask) => self.u32(mask.trailing_zeros()),
            None => self.op(Op::LowestBit, &[self.mask]),
        };
        self.shuffle(FROM_LANE, value, lane)
    }

    /// Another lane's scalar, which travels in words.
    fn shuffle(&mut self, shuffle: Shuffle, value: Value, lane: Value) -> Value {
        let ty = self.type_of(value);
        let carrier = match self.scalar(value) {
            Scalar::F16 => Type::U16,
            Scalar::F64 | Scalar::U64 => Type::U32.with_lanes(2),
            Scalar::Bool => Type::U32,
            _ => ty,
        };
        let value = self.without_predicate(value);
        let words = self.reinterpret(value, carrier);
        let words = self.parts_of(words);
        let (lane, limits) = (self.resize(lane, Type::U32, false), self.u32(shuffle.1));
        let exchange = |word| {
            let operands = [self.in_register(word), self.source(lane), self.source(limits), self.source(self.mask)];
            self.compute_from(Computation::new(shuffle.0, DataType::B32), carrier.element(), &operands)
        };
        let words: Lanes = words.into_iter().map(exchange).collect();
        let words = self.gather(carrier, &words);
        if ty.is_bool() { self.with_predicate(words, ty) } else { self.reinterpret(words, ty) }
    }

    fn reduce(&mut self, Reduction { combine, group }: Reduction, args: &[Value]) -> Result<Value> {
        let (value, mask) = (args[0], self.mask);
        // A product fused into the first sum would be rounded only in other lanes, and the totals would differ.
        self.floats.exact = true;
        let width = match (group, args.get(1).and_then(|&size| self.known(size))) {
            (GroupOperation::Reduce | GroupOperation::InclusiveScan | GroupOperation::ExclusiveScan, _) => WARP,
            (GroupOperation::ClusteredReduce, Some(size)) if size.is_power_of_two() => size.min(WARP.into()) as u32,
            _ => bail!(Unsupported, "PTX has no {group:?} of this kind"),
        };
        let is_total = matches!(group, GroupOperation::Reduce | GroupOperation::ClusteredReduce);
        let has_redux = self.unit.options.arch.is_ampere_or_later() && self.type_of(value) == Type::U32;
        if let Some(redux) = redux(combine).filter(|_| has_redux && is_total && width == WARP) {
            let operands = [self.in_register(value), self.source(mask)];
            return Ok(self.compute_from(redux, Type::U32, &operands));
        }
        // A known mask is the first so many lanes.
        let lanes = self.known(mask).map(u64::count_ones);
        let width = lanes.map_or(width, |lanes| width.min(lanes.next_power_of_two()));
        Ok(match lanes {
            Some(lanes) if is_total && lanes % width == 0 => (0..width.ilog2()).fold(value, |total, step| {
                let distance = self.u32(1 << step);
                let other = self.shuffle(ACROSS, total, distance);
                self.op(combine, &[total, other])
            }),
            Some(_) if !is_total => self.scan_whole(combine, group, value, width),
            _ => self.scan_sparse(combine, group, value, width),
        })
    }

    /// Takes in `earlier`, in the lanes where there is one.
    fn accumulate(&mut self, combine: Op, total: Value, earlier: Value, exists: Value) -> Value {
        let combined = self.op(combine, &[earlier, total]);
        self.op(Op::Select, &[exists, combined, total])
    }

    fn or_identity(&mut self, combine: Op, value: Value, exists: Value) -> Value {
        let identity = self.bits(self.type_of(value), Reduction::identity(combine, self.scalar(value)));
        self.op(Op::Select, &[exists, value, identity])
    }

    /// A scan over lanes with no gaps between them.
    fn scan_whole(&mut self, combine: Op, group: GroupOperation, mut total: Value, width: u32) -> Value {
        let lane = self.special(Special::Lane);
        let from_below = |generator: &mut Self, value, distance| {
            let distance = generator.u32(distance);
            (generator.shuffle(FROM_BELOW, value, distance), generator.op(Op::ULe, &[distance, lane]))
        };
        for step in 0..width.ilog2() {
            let (earlier, exists) = from_below(self, total, 1 << step);
            total = self.accumulate(combine, total, earlier, exists);
        }
        if group == GroupOperation::InclusiveScan {
            return total;
        }
        let (earlier, exists) = from_below(self, total, 1);
        self.or_identity(combine, earlier, exists)
    }

    /// A scan or reduction over any lanes, in clusters of `width`. Each lane links to the one before it, and doubles
    /// the reach of its link in each step. The first lane's link is -1.
    fn scan_sparse(&mut self, combine: Op, group: GroupOperation, mut total: Value, width: u32) -> Value {
        let (lane, below) = (self.special(Special::Lane), self.special(Special::LanesBelow));
        let mut members = self.mask;
        if width < WARP {
            let args = [members, self.u32((1 << width) - 1), lane, self.u32(WARP - width)];
            members = self.term(&const { term!((And a (Shl b (And c d)))) }, Type::U32, &args);
        }
        let before = self.term(&const { term!((UHighestBit (And a b))) }, Type::U32, &[members, below]);
        // A lane with no link reads itself, because it may only read a lane of the mask.
        let follow = |generator: &mut Self, link| {
            let exists = generator.term(&const { term!((SLe 0 a)) }, Type::BOOL, &[link]);
            (generator.op(Op::Select, &[exists, link, lane]), exists)
        };
        let mut link = before;
        for _ in 0..width.ilog2() {
            let (source, exists) = follow(self, link);
            let earlier = self.shuffle(FROM_LANE, total, source);
            total = self.accumulate(combine, total, earlier, exists);
            link = self.shuffle(FROM_LANE, link, source);
        }
        match group {
            GroupOperation::InclusiveScan => total,
            GroupOperation::ExclusiveScan => {
                let (source, exists) = follow(self, before);
                let earlier = self.shuffle(FROM_LANE, total, source);
                self.or_identity(combine, earlier, exists)
            }
            _ => {
                let last = self.op(Op::UHighestBit, &[members]);
                self.shuffle(FROM_LANE, total, last)
            }
        }
    }
}
