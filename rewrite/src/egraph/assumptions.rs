//! What the tests that dominate an instruction say about its operands.
//!
//! These facts never enter a class. They only choose which class an instruction of the input is read as, so nothing
//! that is learned in a branch can be used outside it.

use egg::Id;
use shirr_ir::Op;

use super::graph::Graph;
use super::node::Node;
use crate::Facts;
use crate::facts::unsigned_twin;

/// How far into a compound condition to look.
const MAX_DEPTH: u32 = 4;

#[derive(Default)]
pub(super) struct Assumptions {
    narrowed: Vec<Option<Facts>>,
    undo: Vec<(Id, Option<Facts>)>,
}

impl Assumptions {
    /// A point to which [`Self::forget_since`] can return.
    pub fn mark(&self) -> usize {
        self.undo.len()
    }

    pub fn forget_since(&mut self, mark: usize) {
        for (id, before) in self.undo.drain(mark..).rev() {
            self.narrowed[usize::from(id)] = before;
        }
    }

    /// What holds of a class here, if that is more than holds everywhere.
    #[inline]
    pub fn narrowed(&self, id: Id) -> Option<Facts> {
        self.narrowed.get(usize::from(id)).copied().flatten()
    }

    /// What holds of a class here.
    pub fn facts(&self, graph: &Graph, id: Id) -> Facts {
        self.narrowed(id).unwrap_or(graph[id].facts)
    }

    /// Adds to what holds of a class here.
    pub fn narrow(&mut self, graph: &Graph, id: Id, facts: Facts) {
        let before = self.facts(graph, id);
        let after = before.both(facts);
        if after != before {
            self.narrowed.resize(graph.len(), None);
            self.undo.push((id, self.narrowed[usize::from(id)].replace(after)));
        }
    }

    /// Learns from a condition's being true or false.
    pub fn assume(&mut self, graph: &Graph, condition: Id, holds: bool) {
        self.assume_within(graph, condition, holds, MAX_DEPTH);
    }

    fn assume_within(&mut self, graph: &Graph, condition: Id, holds: bool, depth: u32) {
        self.narrow(graph, condition, Facts::exactly(holds.into()));
        let node = graph.node(condition);
        match (node.op(), &node.args[..]) {
            _ if depth == 0 => {}
            (Some(Op::Not), &[inner]) => self.assume_within(graph, inner, !holds, depth - 1),
            (Some(op @ (Op::And | Op::Or)), operands) if holds == (op == Op::And) => {
                operands.iter().for_each(|&operand| self.assume_within(graph, operand, holds, depth - 1));
            }
            (Some(op), &[a, b]) if graph[a].ty.is_int() => self.assume_comparison(graph, op, [a, b], holds),
            _ => {}
        }
    }

    fn assume_comparison(&mut self, graph: &Graph, op: Op, operands: [Id; 2], holds: bool) {
        let [a, b] = if holds { operands } else { [operands[1], operands[0]] };
        let Some(scalar) = graph[a].ty.scalar() else { return };
        let (low, high) = (self.facts(graph, a), self.facts(graph, b));
        let (op, ceiling) = match unsigned_twin(op) {
            Some(_) if !low.is_non_negative(scalar) => return,
            Some(unsigned) => (unsigned, scalar.mask() >> 1),
            None => (op, scalar.mask()),
        };
        match op {
            Op::ULt | Op::ULe => {
                let gap = u64::from((op == Op::ULt) == holds);
                if let Some(max) = high.max.min(ceiling).checked_sub(gap).filter(|&max| max >= low.min) {
                    self.narrow(graph, a, Facts::range(0, max));
                    self.narrow(graph, b, Facts::range(low.min + gap, ceiling));
                }
            }
            Op::IEq | Op::INe if (op == Op::IEq) == holds => {
                self.narrow(graph, a, high);
                self.narrow(graph, b, low);
            }
            Op::IEq | Op::INe if graph[operands[1]].facts.known() == Some(0) => {
                self.narrow(graph, operands[0], Facts::range(1, ceiling))
            }
            _ => {}
        }
    }

    /// The operand that a minimum or maximum is sure to give here.
    pub fn winner(&self, graph: &Graph, op: Op, node: &Node) -> Option<Id> {
        let &[a, b] = &node.args[..] else { return None };
        let (a_facts, b_facts, scalar) = (self.facts(graph, a), self.facts(graph, b), node.ty.scalar()?);
        let non_negative = a_facts.is_non_negative(scalar) && b_facts.is_non_negative(scalar);
        let ordered =
            (a_facts.max <= b_facts.min).then_some([a, b]).or((b_facts.max <= a_facts.min).then_some([b, a]))?;
        match unsigned_twin(op).filter(|_| non_negative).unwrap_or(op) {
            Op::UMin => Some(ordered[0]),
            Op::UMax => Some(ordered[1]),
            _ => None,
        }
    }
}
