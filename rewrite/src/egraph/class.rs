//! What is known of a class, and how that follows from its first node.

use std::ops::Range;

use egg::Id;
use shirr_ir::{Const, Op, Scalar, Type};
use smallvec::SmallVec;

use super::graph::Graph;
use super::node::{Head, Node};
use crate::rule::{CONSTANT_SHAPE, Shapes, shape};
use crate::{Candidate, CandidateArg, Cost, Facts};

/// What is known of a class. egg keeps an `Analysis`'s data in a hash map; this table is dense.
#[derive(Clone, Debug)]
pub(super) struct Class {
    pub ty: Type,
    pub facts: Facts,
    pub shapes: Shapes,
    /// The price of its first node.
    pub price: Cost,
    /// The position of the instruction that brought it into the graph.
    pub home: u32,
    /// The position before which it is best computed. It dominates `home`.
    pub slot: u32,
    /// The position of the last pinned or guarded value that it depends on. It is available wherever that is.
    pub ready: u32,
    /// How often the input uses it, as far as the input has been read.
    pub uses: u32,
    pub uniform: bool,
    /// Whether it has length one, up to rounding.
    pub is_unit: bool,
    /// How many lanes are the float constant 0 or 1.
    pub trivial_lanes: u8,
    /// Whether it is a scalar, vector or matrix whose every lane is known.
    pub is_number: bool,
    pub alternatives: Range<u32>,
}

impl Class {
    /// A class of which nothing is known but `facts`, brought in by the instruction at `home`.
    pub fn new(ty: Type, facts: Option<Facts>, home: u32) -> Self {
        Self {
            ty,
            facts: facts.unwrap_or(Facts::any(ty.scalar().unwrap_or(Scalar::U64))),
            shapes: 0,
            price: 0,
            home,
            slot: home,
            ready: 0,
            uses: 0,
            uniform: false,
            is_unit: false,
            trivial_lanes: 0,
            is_number: false,
            alternatives: 0..0,
        }
    }
}

impl Graph<'_> {
    pub(super) fn describe_constant(&self, id: Const) -> Class {
        let (ty, constants) = (self.module.constants.type_of(id), &self.module.constants);
        let Some((number, scalar)) = constants.as_number(id).zip(ty.scalar()) else {
            return Class { uniform: true, ..Class::new(ty, None, self.here) };
        };
        let facts = number.lanes().iter().copied().map(Facts::exactly).reduce(Facts::either);
        let is_trivial = |&&bits: &&u64| scalar.is_float() && [0.0, 1.0].contains(&scalar.decode(bits).abs());
        let trivial_lanes = number.lanes().iter().filter(is_trivial).count() as u8;
        let square = number.lanes().iter().map(|&bits| scalar.decode(bits).powi(2)).sum::<f64>();
        Class {
            is_unit: ty.is_float() && square == 1.0,
            shapes: CONSTANT_SHAPE,
            uniform: true,
            is_number: true,
            trivial_lanes,
            ..Class::new(ty, facts, self.here)
        }
    }

    pub(super) fn describe(&self, op: Op, node: &Node, facts: Facts) -> Class {
        let uniform =
            node.args.iter().all(|&arg| self[arg].uniform) && (op != Op::Load || self.is_shared_by_all(node.args[0]));
        Class {
            shapes: shape(op),
            price: self.price(op, node, uniform),
            ready: node.args.iter().map(|&arg| self[arg].ready).max().unwrap_or(0),
            uniform,
            is_unit: self.is_unit(op, node),
            trivial_lanes: self.trivial_lanes(op, node),
            ..Class::new(node.ty, Some(facts), self.here)
        }
    }

    /// What holds of a node, given what holds of its operands.
    pub(super) fn facts_of(&self, op: Op, node: &Node, facts: impl Fn(Id) -> Facts) -> Facts {
        let to = node.ty.scalar().unwrap_or(Scalar::U64);
        if to.is_float() || !node.ty.is_numeric() {
            return Facts::any(to);
        }
        let found = match op {
            Op::Load | Op::Extract if let Some(facts) = self.built_in_facts(op, node) => Some(facts),
            Op::Construct | Op::Shuffle | Op::Insert => node.args.iter().map(|&arg| facts(arg)).reduce(Facts::either),
            _ if node.args.len() > 4 => None,
            _ => (node.args.iter())
                .map(|&arg| Some((self[arg].ty.scalar()?, facts(arg))))
                .collect::<Option<SmallVec<_, 4>>>()
                .map(|operands| Facts::of(op, to, node.imm, &operands)),
        };
        found.unwrap_or(Facts::any(to))
    }

    /// The target's price for a node.
    pub(super) fn price(&self, op: Op, node: &Node, uniform: bool) -> Cost {
        let describe = |&id: &Id| {
            let (class, node) = (&self[id], self.node(id));
            let splat = class.facts.known().filter(|_| class.is_number);
            CandidateArg {
                ty: class.ty,
                splat,
                constant: node.head == Head::Constant,
                op: node.op(),
                shared: class.uses > 1,
                trivial_lanes: class.trivial_lanes.into(),
            }
        };
        let price = |args: &[_]| self.context.model.price(&Candidate { op, ty: node.ty, imm: node.imm, args, uniform });
        match &node.args[..] {
            [a] => price(&[describe(a)]),
            [a, b] => price(&[describe(a), describe(b)]),
            args => price(&args.iter().map(describe).collect::<SmallVec<_, 4>>()),
        }
    }

    /// Where a node that a rule made ends the life of its last operand soonest. If all of a regrouped sum were computed
    /// at its root, every term would be alive at once.
    pub(super) fn slot_after_operands(&self, node: &Node) -> u32 {
        let computed = node.args.iter().filter(|&&arg| self.node(arg).head != Head::Constant);
        let after =
            computed.map(|&arg| (self[arg].slot + u32::from(self.node(arg).head == Head::Pinned), self[arg].uses));
        after.max().filter(|&(_, uses)| uses <= 1).map_or(self.here, |(slot, _)| slot.clamp(self.stretch, self.here))
    }

    fn trivial_lanes(&self, op: Op, node: &Node) -> u8 {
        match op {
            Op::Construct if node.ty.is_vector() => node.args.iter().map(|&part| self[part].trivial_lanes).sum(),
            // The product stays for the sake of NaNs, but drivers drop it.
            Op::FMul if self[node.args[1]].facts.known() == Some(0) => node.ty.lanes() as u8,
            Op::Select if node.args[1..].iter().all(|&arm| self[arm].is_number) => {
                self[node.args[1]].trivial_lanes.min(self[node.args[2]].trivial_lanes)
            }
            _ => 0,
        }
    }
}
