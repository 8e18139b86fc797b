//! Reading float sums and products as polynomials.

use egg::Id;
use shirr_ir::{Op, Type};
use smallvec::SmallVec;

use super::graph::Graph;
use super::moves::Source;
use super::node::Node;

/// How many nodes under one root are opened.
const MAX_OPENED: u32 = 64;
/// How many terms multiplying out may give.
const MAX_PRODUCT_TERMS: usize = 12;

/// A factor beyond this or its reciprocal is taken to keep a product in range, and so to be where it is on purpose.
pub(crate) const LARGEST_COEFFICIENT: f64 = (1u32 << 30) as f64;

/// A scalar, a vector or one lane of a vector, that a monomial is multiplied or divided by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Factor {
    pub id: Id,
    pub lane: Option<u8>,
    pub divides: bool,
    pub is_vector: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Monomial {
    pub coefficient: f64,
    pub factors: Factors,
}

pub(super) type Factors = SmallVec<Factor, 6>;

impl Monomial {
    fn constant(coefficient: f64) -> Self {
        Self { coefficient, factors: SmallVec::new() }
    }

    #[inline]
    pub fn of(factor: Factor) -> Self {
        Self { coefficient: 1.0, factors: Factors::inline([factor]) }
    }

    /// Multiplies by another, unless a coefficient is so large or small that its place must be on purpose.
    fn multiply(&mut self, other: &Self) -> Option<()> {
        let is_extreme = |size: f64| size > LARGEST_COEFFICIENT || (size != 0.0 && size < 1.0 / LARGEST_COEFFICIENT);
        let product = self.coefficient * other.coefficient;
        if [self.coefficient, other.coefficient, product].map(f64::abs).into_iter().any(is_extreme) {
            return None;
        }
        self.coefficient = product;
        other.factors.iter().for_each(|&factor| self.factors.push(factor));
        Some(())
    }

    pub fn is_scaled(&self) -> bool {
        self.coefficient.abs() != 1.0
    }

    pub fn is_vector(&self) -> bool {
        self.factors.iter().any(|factor| factor.is_vector)
    }

    /// Whether it ends in a multiplication, which an addition can then absorb.
    pub fn is_product(&self) -> bool {
        self.factors.len() + usize::from(self.is_scaled()) > 1
    }
}

/// How much is multiplied out. Each does what the one before does, and more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    /// Nothing: a sum inside a product stays whole.
    Terms,
    /// A constant times a sum, and dot products.
    Constants,
    /// All other sums, mixes, and powers that others use too.
    Everything,
}

/// Opens the sums and products under one root.
pub(super) struct Flattener<'f, 'a> {
    graph: &'f Graph<'a>,
    /// A stack. Reading a value pushes its terms, so reading two in a row leaves their sum.
    terms: &'f mut Vec<Monomial>,
    root: &'f Node,
    reach: Reach,
    /// Whether to open what others use too, if it only scales. That pays if they all do.
    opens_shared: bool,
    /// Whether there was any such thing.
    pub saw_shared: bool,
    pub opened: u32,
    /// Whether two constants were multiplied.
    pub has_merged: bool,
    /// The next reach that would open more.
    pub further: Option<Reach>,
}

impl<'f, 'a> Flattener<'f, 'a> {
    pub fn new(
        graph: &'f Graph<'a>,
        terms: &'f mut Vec<Monomial>,
        root: &'f Node,
        reach: Reach,
        opens_shared: bool,
    ) -> Self {
        Self { graph, terms, root, reach, opens_shared, saw_shared: false, opened: 0, has_merged: false, further: None }
    }

    /// Leaves the root in the stack as a sum of distinct monomials. `None` if any would cancel, since that is always
    /// written on purpose.
    pub fn flatten(&mut self) -> Option<()> {
        self.terms.clear();
        self.node(self.root, None, Reach::Terms)?;
        let mut distinct = 0;
        for index in 0..self.terms.len() {
            let (earlier, [term, ..]) = self.terms.split_at_mut(index) else { break };
            term.factors.sort_unstable();
            if term.factors.windows(2).any(|pair| pair[0].id == pair[1].id && pair[0].divides != pair[1].divides) {
                return None;
            }
            if let Some(other) = earlier[..distinct].iter_mut().find(|other| other.factors == term.factors) {
                let sum = other.coefficient + term.coefficient;
                let largest = other.coefficient.abs().max(term.coefficient.abs());
                let least = if term.factors.is_empty() { largest / 64.0 } else { largest };
                other.coefficient = Some(sum).filter(|sum| sum.abs() >= least)?;
                self.has_merged = true;
            } else {
                self.terms.swap(distinct, index);
                distinct += 1;
            }
        }
        self.terms.truncate(distinct);
        Some(())
    }

    /// Whether something that takes `needed` may be opened now.
    fn reaches(&mut self, needed: Reach) -> bool {
        if needed > self.reach {
            self.further = Some(self.further.map_or(needed, |further| further.min(needed)));
        }
        needed <= self.reach
    }

    /// Pushes a value, or one lane of it, and tells where its terms start. Opening a sum here takes the reach `sums`;
    /// `None` forbids it.
    fn value(&mut self, id: Id, lane: Option<u8>, sums: Option<Reach>) -> usize {
        let (graph, start) = (self.graph, self.terms.len());
        let (id, lane) = match lane.filter(|_| graph[id].ty.is_vector()).map(|lane| graph.trace(id, lane.into())) {
            Some(Source::Known(bits)) if self.constant(graph[id].ty, bits) => return start,
            Some(Source::Scalar(id)) => (id, None),
            Some(Source::Lane(id, lane)) => (id, Some(lane as u8)),
            Some(_) => (id, lane),
            None => (id, None),
        };
        let class = &graph[id];
        if class.is_number && class.facts.known().is_some_and(|bits| self.constant(class.ty, bits)) {
            return start;
        }
        let is_open = self.open(id, graph.node(id), lane, sums)
            || self.as_product(id).is_some_and(|product| self.open(id, product, lane, None));
        if !is_open || (sums.is_none() && self.terms.len() > start + 1) {
            self.terms.truncate(start);
            let is_vector = class.ty.is_vector() && lane.is_none();
            self.terms.push(Monomial::of(Factor { id, lane, divides: false, is_vector }));
        }
        start
    }

    /// Pushes the terms of a node of the class `id`, or nothing.
    fn open(&mut self, id: Id, node: &Node, lane: Option<u8>, sums: Option<Reach>) -> bool {
        let start = self.terms.len();
        let is_open =
            self.may_open(id, node, sums) && self.node(node, lane, sums.unwrap_or(Reach::Everything)).is_some();
        if !is_open {
            self.terms.truncate(start);
        }
        is_open
    }

    /// What stays whole may have been found to be a product, whose factors are worth having.
    fn as_product(&self, id: Id) -> Option<&'f Node> {
        let graph = Some(self.graph).filter(|graph| graph[id].uses <= 1 && graph.node(id).op() != Some(Op::FMul))?;
        graph.alternatives(id).iter().map(|other| graph.node(other.id)).find(|other| other.op() == Some(Op::FMul))
    }

    /// Pushes a constant, if it is finite.
    fn constant(&mut self, ty: Type, bits: u64) -> bool {
        let number = ty.scalar().map(|scalar| scalar.decode(bits)).filter(|number| number.is_finite());
        number.map(|number| self.terms.push(Monomial::constant(number))).is_some()
    }

    fn may_open(&mut self, id: Id, node: &Node, sums: Option<Reach>) -> bool {
        let is_ours = node.imm == 0 && (node.flags == self.root.flags || node.op() == Some(Op::Splat));
        let is_alone = self.graph[id].uses <= 1;
        let needed = match node.op().filter(|_| is_ours && self.opened < MAX_OPENED) {
            Some(Op::Splat | Op::FNeg) => Some(Reach::Terms),
            Some(Op::FMul | Op::FDiv) if is_alone => Some(Reach::Terms),
            Some(Op::FMul) if node.args[0] == node.args[1] => self.is_low_power(node).then_some(Reach::Everything),
            Some(Op::FMul) if self.only_scales(node) => {
                self.saw_shared = true;
                self.opens_shared.then_some(Reach::Terms)
            }
            // A difference is exact when it is small, which its multiplied-out terms are not.
            Some(Op::FSub) if sums > Some(Reach::Terms) && self.may_be_exact(node, sums) => None,
            Some(Op::FAdd | Op::FSub | Op::Fma) if is_alone => sums,
            Some(Op::Dot) if is_alone => sums.map(|sums| sums.max(Reach::Constants)),
            Some(Op::Mix) if is_alone && node.ty.is_vector() => sums.map(|_| Reach::Everything),
            _ => None,
        };
        let opens = needed.is_some_and(|needed| self.reaches(needed));
        self.opened += u32::from(opens);
        opens
    }

    /// Whether a difference is one to keep whole: of two variables, or of a constant and a scalar that was not rounded
    /// just for it. `1 - x` in a vector is mostly a blend, whose small end does not matter.
    fn may_be_exact(&self, difference: &Node, sums: Option<Reach>) -> bool {
        let graph = self.graph;
        let is_given =
            |&arg: &Id| !graph[arg].is_number && (graph[arg].uses > 1 || graph.first_as(arg, Op::FMul).is_none());
        !difference.args.iter().any(|&arg| graph[arg].is_number)
            || (sums == Some(Reach::Everything) && difference.ty.is_scalar() && difference.args.iter().any(is_given))
    }

    /// Whether a square is at most a fourth power. Opening repeated squares doubles the factors at each step.
    fn is_low_power(&self, square: &Node) -> bool {
        let root = |id: Id| self.graph.first_as(id, Op::FMul).filter(|args| args[0] == args[1]).map(|args| args[0]);
        root(square.args[0]).and_then(root).is_none()
    }

    /// Whether a product multiplies by a constant, or a vector by a scalar.
    fn only_scales(&self, product: &Node) -> bool {
        product.args.iter().any(|&arg| self.graph[arg].is_number || self.graph.first_as(arg, Op::Splat).is_some())
    }

    /// Pushes a node's terms. `sums` is the reach that opening a sum in the node's own place takes.
    fn node(&mut self, node: &Node, lane: Option<u8>, sums: Reach) -> Option<()> {
        let args = &node.args[..];
        let mut operand = |at: usize| self.value(args[at], lane, Some(sums));
        match node.op()? {
            Op::Splat => _ = self.value(args[0], None, Some(sums).filter(|&sums| sums < Reach::Everything)),
            Op::FAdd => _ = [operand(0), operand(1)],
            Op::FNeg | Op::FSub => {
                let last = (0..args.len()).map(operand).last()?;
                self.negate(last);
            }
            Op::FMul => self.product(args[0], args[1], lane, sums)?,
            Op::Fma => {
                operand(2);
                self.product(args[0], args[1], lane, sums)?;
            }
            Op::FDiv => {
                let (dividend, at) = (self.value(args[0], lane, None), self.value(args[1], lane, None));
                let divisor = &mut self.terms[at];
                // A quotient in a divisor stays whole: turning it over would move where it overflows.
                if divisor.coefficient == 0.0 || divisor.factors.iter().any(|factor| factor.divides) {
                    return None;
                }
                divisor.coefficient = 1.0 / divisor.coefficient;
                divisor.factors.iter_mut().for_each(|factor| factor.divides = true);
                self.multiply(dividend, at)?;
            }
            Op::Dot => {
                let mut lanes = 0..self.graph[args[0]].ty.lanes() as u8;
                lanes.try_for_each(|lane| self.product(args[0], args[1], Some(lane), sums))?;
            }
            Op::MatrixTimesVector => {
                for (&column, index) in self.graph.first_as(args[0], Op::Construct)?.iter().zip(0..) {
                    let column = self.value(column, lane, Some(Reach::Everything));
                    let weight = self.value(args[1], Some(index), None);
                    self.multiply(column, weight)?;
                }
            }
            // `from + (to - from) * share`
            Op::Mix => {
                let (from, to, again) = (operand(0), operand(1), self.terms.len());
                self.terms.extend_from_within(from..to);
                self.negate(again);
                let share = self.value(args[2], lane, None);
                self.multiply(to, share)?;
            }
            _ => return None,
        }
        Some(())
    }

    fn negate(&mut self, start: usize) {
        self.terms[start..].iter_mut().for_each(|term| term.coefficient = -term.coefficient);
    }

    fn product(&mut self, a: Id, b: Id, lane: Option<u8>, sums: Reach) -> Option<()> {
        let graph = self.graph;
        let sums_in = |id: Id, other: Id| match graph[other].is_number {
            true if lane.is_some() || graph[other].facts.known().is_some() => Some(sums.max(Reach::Constants)),
            _ => (id != other).then_some(Reach::Everything),
        };
        let (left, right) = (self.value(a, lane, sums_in(a, b)), self.value(b, lane, sums_in(b, a)));
        self.multiply(left, right)
    }

    /// Replaces the two sums on top of the stack, which start at `left` and `right`, with their product.
    fn multiply(&mut self, left: usize, right: usize) -> Option<()> {
        let (count, end) = (self.terms.len() - right, self.terms.len());
        if (right - left) * count > MAX_PRODUCT_TERMS {
            return None;
        }
        // The products take the place of the left sum, unless each of its terms is needed several times.
        let first = if count == 1 { left } else { end };
        for index in (left..right).filter(|_| count > 1) {
            (0..count).for_each(|_| self.terms.extend_from_within(index..=index));
        }
        for index in 0..(right - left) * count {
            let [product, factor] = self.terms.get_disjoint_mut([first + index, right + index % count]).ok()?;
            let merges = product.is_scaled() && factor.is_scaled();
            product.multiply(factor)?;
            self.has_merged |= merges;
        }
        if count == 1 {
            self.terms.truncate(right)
        } else {
            drop(self.terms.drain(left..end))
        }
        Some(())
    }
}
