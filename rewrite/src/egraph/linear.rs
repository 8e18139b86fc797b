//! Pushing a matrix through a sum, so that the taps of a filter share what they have in common:
//! `M * (uv + k * d)` is `M * uv + k * (M * d)`.

use egg::Id;
use shirr_ir::{Algebra, Op, Type};

use super::graph::{Graph, Offers};
use super::node::{Args, Node, class_of, handle};

impl Graph<'_> {
    /// Offers to apply the matrix of `node`, a matrix times a vector, to each term of the vector. The sum may be only
    /// the first lanes of the vector, as in `M * vec3(uv + d, 1)`.
    pub(super) fn distribute_map(&mut self, node: &Node, offers: &mut Offers) {
        let &[matrix, vector] = &node.args[..] else { return };
        if let Some((direction, scale)) = self.as_scaled(vector).filter(|_| self[matrix].is_number) {
            self.offer("scale_columns", offers, |graph| Some(graph.scale_columns(matrix, direction, scale)));
        }
        let mut parts: Args = self
            .first_as(vector, Op::Construct)
            .filter(|parts| self[parts[0]].ty.is_vector())
            .unwrap_or(&[vector])
            .into();
        let sum = self.node(parts[0]).clone();
        let (Some(op @ (Op::FAdd | Op::FSub)), true) = (sum.op(), sum.flags == node.flags && sum.imm == 0) else {
            return;
        };
        // The base is what all taps share, so it is the older term unless that is a constant.
        let swaps = op == Op::FAdd && sum.args[1] < sum.args[0] && !self[sum.args[1]].is_number;
        let (base, step) = (sum.args[usize::from(swaps)], sum.args[usize::from(!swaps)]);
        // A difference of two positions is exact when it is small, which the difference of their images is not.
        let is_tap =
            op == Op::FAdd || self[step].is_number || self.as_scaled(step).is_some() || self.has(Op::FAdd, &sum);
        if self[base].uses < 2 || !is_tap {
            return;
        }
        self.offer("distribute_map", offers, |graph| {
            parts[0] = base;
            let centre =
                if parts.len() == 1 { base } else { graph.make_as(Op::Construct, graph[vector].ty, 0, &parts) };
            let centre = graph.make(Op::MatrixTimesVector, &[matrix, centre]);
            Some(graph.images(matrix, step).into_iter().fold(centre, |total, image| graph.make(op, &[total, image])))
        });
    }

    /// `matrix * (direction * scale)`, with the scale moved into the matrix.
    fn scale_columns(&mut self, matrix: Id, direction: Id, scale: Id) -> Id {
        let count = self[matrix].ty.columns();
        let scaled = |index| {
            let [column, factor] = [matrix, scale].map(|whole| class_of(self.lane(handle(whole), index)));
            self.combine(Op::FMul, column, factor)
        };
        let columns: Args = (0..count).map(scaled).collect();
        let matrix = self.make_as(Op::Construct, self[matrix].ty, 0, &columns);
        self.make(Op::MatrixTimesVector, &[matrix, direction])
    }

    /// A class as something times a constant.
    fn as_scaled(&self, id: Id) -> Option<(Id, Id)> {
        let members = [id].into_iter().chain(self.alternatives(id).iter().map(|alternative| alternative.id));
        let is_ours = |&member: &Id| self.node(member).flags == self.flags && self.node(member).imm == 0;
        let mut products = members.filter(is_ours).filter_map(|member| self.first_as(member, Op::FMul));
        products.find(|args| self[args[1]].is_number).map(|args| (args[0], args[1]))
    }

    /// Terms that add up to the first columns of `matrix` times `step`, with any constant factor outermost.
    fn images(&mut self, matrix: Id, step: Id) -> Args {
        let lanes = self[step].ty.lanes();
        let lane = |graph: &mut Self, id: Id, index: u32| class_of(graph.lane(handle(id), index));
        let columns: Args = (0..lanes).map(|index| lane(self, matrix, index)).collect();
        let (direction, scale) = match self.as_scaled(step) {
            _ if self[step].is_number => (None, Some(step)),
            Some((direction, scale)) => (Some(direction), Some(scale)),
            None => (Some(step), None),
        };
        if let Some(direction) = direction.filter(|_| scale.is_none_or(|scale| self[scale].facts.known().is_some())) {
            let narrowed = self.make_as(Op::Construct, Type::matrix(self[matrix].ty.column(), lanes), 0, &columns);
            let image = self.make(Op::MatrixTimesVector, &[narrowed, direction]);
            let scale = scale.map(|scale| lane(self, scale, 0));
            return [scale.map_or(image, |scale| self.combine(Op::FMul, image, scale))].into();
        }
        let image = |(&column, index): (&Id, u32)| {
            [direction, scale].into_iter().flatten().fold(column, |image, factor| {
                let factor = lane(self, factor, index);
                self.combine(Op::FMul, image, factor)
            })
        };
        columns.iter().zip(0..).map(image).collect()
    }
}
