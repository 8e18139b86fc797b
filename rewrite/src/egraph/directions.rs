//! What follows from a vector's having length one, or from its length not mattering.

use egg::Id;
use shirr_ir::{Algebra, Flags, Op};

use super::graph::{Graph, Offers};
use super::node::{Node, class_of};
use crate::Freedoms;

/// How many linear maps a normalization is traced through.
const MAX_MAPS: u32 = 4;

impl Graph<'_> {
    /// Whether a node is a vector of length one, up to rounding.
    pub(super) fn is_unit(&self, op: Op, node: &Node) -> bool {
        let all_are = |args: &[Id]| args.iter().all(|&arg| self[arg].is_unit);
        match (op, &node.args[..]) {
            (Op::Normalize, _) => !node.flags.contains(Flags::RELAXED),
            (Op::FMul, &[a, b]) => (self[a].is_unit && self.is_sign(b)) || (self[b].is_unit && self.is_sign(a)),
            (Op::FNeg | Op::Reflect, args) => all_are(args),
            (Op::Select, [condition, arms @ ..]) => all_are(arms) && self.first_as(*condition, Op::Splat).is_some(),
            _ => false,
        }
    }

    /// Whether a class is 1 in every lane, or -1 in every lane.
    fn is_sign(&self, id: Id) -> bool {
        let choice = self.first_as(id, Op::Splat).and_then(|args| self.first_as(args[0], Op::Select));
        choice.is_some_and(|args| self[args[1]].is_unit && self[args[2]].is_unit)
    }

    /// The operands of a class's first node, if that is `op` and may be rewritten together with the node being inserted.
    fn ours_as(&self, id: Id, op: Op) -> Option<&[Id]> {
        self.first_as(id, op).filter(|_| self.node(id).flags == self.flags && self.node(id).imm == 0)
    }

    /// Whether lengths may be trusted to stay in range, and results to round differently.
    fn may_rescale(&self, node: &Node) -> bool {
        !node.may_be_half()
            && node.imm == 0
            && self.freedoms(node.flags).contains(Freedoms::ROUNDING | Freedoms::ZERO_SIGN)
    }

    /// A simpler class for a `normalize`: its operand if that is a unit vector, or the same without an earlier
    /// `normalize` that nothing else needs.
    pub(super) fn simplify_direction(&mut self, node: &Node) -> Option<Id> {
        let vector = self.may_rescale(node).then_some(node.args[0])?;
        self.attempt("normalize_once", false, |graph| {
            if graph[vector].is_unit { Some(vector) } else { graph.normalize_once(vector, 1) }
        })
    }

    fn normalize_once(&mut self, vector: Id, max_uses: u32) -> Option<Id> {
        let longer = self.unnormalized(vector, MAX_MAPS, max_uses)?;
        Some(self.make(Op::Normalize, &[longer]))
    }

    /// Offers what `node` is because of the directions in it.
    pub(super) fn offer_directions(&mut self, op: Op, node: &Node, offers: &mut Offers) {
        match (op, &node.args[..]) {
            _ if !self.may_rescale(node) => {}
            (Op::Normalize, &[vector]) => {
                self.offer("normalize_once", offers, |graph| graph.normalize_once(vector, u32::MAX));
            }
            (Op::Dot, &[a, b]) if let Some(sum) = self.halfway(a, b).or_else(|| self.halfway(b, a)) => {
                self.offer("half_vector", offers, |graph| {
                    let (square, half) = (graph.make(Op::Dot, &[sum, sum]), class_of(graph.literal(node.ty, 0.5)));
                    let inverse = graph.make(Op::Rsqrt, &[square]);
                    let length = graph.make(Op::FMul, &[square, inverse]);
                    Some(graph.make(Op::FMul, &[length, half]))
                });
            }
            _ => {}
        }
    }

    /// The sum of two unit vectors, if `side` is one of them and `half` is their sum normalized. The cosine between
    /// those is half the length of the sum.
    fn halfway(&self, half: Id, side: Id) -> Option<Id> {
        let sum = self.ours_as(half, Op::Normalize)?[0];
        let sides = self.ours_as(sum, Op::FAdd)?;
        (sides.contains(&side) && sides.iter().all(|&side| self[side].is_unit)).then_some(sum)
    }

    /// A positive multiple of a class, made by leaving out one normalization that only linear maps have touched since.
    /// Leaving out two would multiply their lengths, which might overflow. No step may have more than `max_uses`.
    fn unnormalized(&mut self, id: Id, maps: u32, max_uses: u32) -> Option<Id> {
        let node = self.node(id);
        let is_zero = |id: &Id| self[*id].facts.known() == Some(0);
        let linear_in = match node.op().filter(|_| node.flags == self.flags && maps > 0 && self[id].uses <= max_uses)? {
            Op::Normalize => return Some(node.args[0]),
            Op::Shuffle if node.args[0] == node.args[1] => 0..1,
            Op::Construct if node.args[1..].iter().all(is_zero) => 0..1,
            Op::FNeg | Op::VectorTimesMatrix if node.imm == 0 => 0..1,
            Op::MatrixTimesVector if node.imm == 0 => 1..2,
            Op::FMul | Op::Cross if node.imm == 0 => 0..2,
            _ => return None,
        };
        let mut node = node.clone();
        let (old, new) = linear_in
            .map(|at| node.args[at])
            .find_map(|arg| Some((arg, self.unnormalized(arg, maps - 1, max_uses)?)))?;
        let is_square = node.op() != Some(Op::Shuffle) && node.args.iter().filter(|&&arg| arg == old).count() > 1;
        node.args.iter_mut().filter(|arg| **arg == old).for_each(|arg| *arg = new);
        (!is_square).then(|| self.insert(node))
    }
}
