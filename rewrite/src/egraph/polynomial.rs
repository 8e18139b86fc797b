//! Reading float sums and products as polynomials.

use egg::Id;
use shirr_ir::{Op, Type};
use smallvec::{SmallVec, smallvec};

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
    pub factors: SmallVec<[Factor; 4]>,
}

pub(super) type Polynomial = SmallVec<[Monomial; 2]>;

impl Monomial {
    fn constant(coefficient: f64) -> Self {
        Self { coefficient, factors: SmallVec::new() }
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

fn negated(mut terms: Polynomial) -> Polynomial {
    terms.iter_mut().for_each(|term| term.coefficient = -term.coefficient);
    terms
}

fn sum(mut a: Polynomial, b: Polynomial) -> Polynomial {
    a.extend(b);
    a
}

impl<'f, 'a> Flattener<'f, 'a> {
    pub fn new(graph: &'f Graph<'a>, root: &'f Node, reach: Reach, opens_shared: bool) -> Self {
        Self { graph, root, reach, opens_shared, saw_shared: false, opened: 0, has_merged: false, further: None }
    }

    /// The root as a sum of distinct monomials. `None` if any would cancel, since that is always written on purpose.
    pub fn flatten(&mut self) -> Option<Polynomial> {
        let mut collected = Polynomial::new();
        for mut term in self.node(self.root, None, Reach::Terms)? {
            term.factors.sort_unstable();
            if term.factors.windows(2).any(|pair| pair[0].id == pair[1].id && pair[0].divides != pair[1].divides) {
                return None;
            }
            match collected.iter_mut().find(|other| other.factors == term.factors) {
                Some(other) => {
                    let sum = other.coefficient + term.coefficient;
                    let largest = other.coefficient.abs().max(term.coefficient.abs());
                    let least = if term.factors.is_empty() { largest / 64.0 } else { largest };
                    other.coefficient = Some(sum).filter(|sum| sum.abs() >= least)?;
                    self.has_merged = true;
                }
                None => collected.push(term),
            }
        }
        Some(collected)
    }

    /// Whether something that takes `needed` may be opened now.
    fn reaches(&mut self, needed: Reach) -> bool {
        if needed > self.reach {
            self.further = Some(self.further.map_or(needed, |further| further.min(needed)));
        }
        needed <= self.reach
    }

    /// A value, or one lane of it. Opening a sum here takes the reach `sums`; `None` forbids it.
    fn value(&mut self, id: Id, lane: Option<u8>, sums: Option<Reach>) -> Polynomial {
        let graph = self.graph;
        let (id, lane) = match lane.filter(|_| graph[id].ty.is_vector()).map(|lane| graph.trace(id, lane.into())) {
            Some(Source::Known(bits)) if let Some(constant) = self.constant(graph[id].ty, bits) => return constant,
            Some(Source::Scalar(id)) => (id, None),
            Some(Source::Lane(id, lane)) => (id, Some(lane as u8)),
            Some(_) => (id, lane),
            None => (id, None),
        };
        let (class, node) = (&graph[id], graph.node(id));
        if let Some(constant) =
            class.facts.known().filter(|_| class.is_number).and_then(|bits| self.constant(class.ty, bits))
        {
            return constant;
        }
        let opened =
            self.may_open(id, node, sums).then(|| self.node(node, lane, sums.unwrap_or(Reach::Everything))).flatten();
        let opened = opened.or_else(|| self.factored(id, lane));
        let is_vector = class.ty.is_vector() && lane.is_none();
        let whole = || {
            smallvec![Monomial { coefficient: 1.0, factors: smallvec![Factor { id, lane, divides: false, is_vector }] }]
        };
        opened.filter(|terms| sums.is_some() || terms.len() == 1).unwrap_or_else(whole)
    }

    /// What stays whole may have been found to be a product, whose factors are worth having.
    fn factored(&mut self, id: Id, lane: Option<u8>) -> Option<Polynomial> {
        let graph = Some(self.graph).filter(|graph| graph[id].uses <= 1 && graph.node(id).op() != Some(Op::FMul))?;
        let mut others = graph.alternatives(id).iter().map(|other| graph.node(other.id));
        let product = others.find(|other| other.op() == Some(Op::FMul))?;
        self.may_open(id, product, None).then(|| self.node(product, lane, Reach::Everything))?
    }

    fn constant(&self, ty: Type, bits: u64) -> Option<Polynomial> {
        let number = ty.scalar()?.decode(bits);
        number.is_finite().then(|| smallvec![Monomial::constant(number)])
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

    /// `sums` is the reach that opening a sum in the node's own place takes.
    fn node(&mut self, node: &Node, lane: Option<u8>, sums: Reach) -> Option<Polynomial> {
        let mut operand = |at: usize| self.value(node.args[at], lane, Some(sums));
        Some(match node.op()? {
            Op::Splat => self.value(node.args[0], None, Some(sums).filter(|&sums| sums < Reach::Everything)),
            Op::FNeg => negated(operand(0)),
            Op::FAdd => sum(operand(0), operand(1)),
            Op::FSub => sum(operand(0), negated(operand(1))),
            Op::FMul => self.product(node.args[0], node.args[1], lane, sums)?,
            Op::Fma => sum(operand(2), self.product(node.args[0], node.args[1], lane, sums)?),
            Op::FDiv => {
                let (dividend, mut divisor) =
                    (self.value(node.args[0], lane, None), self.value(node.args[1], lane, None));
                // A quotient in a divisor stays whole: turning it over would move where it overflows.
                if divisor[0].coefficient == 0.0 || divisor[0].factors.iter().any(|factor| factor.divides) {
                    return None;
                }
                divisor[0].coefficient = 1.0 / divisor[0].coefficient;
                divisor[0].factors.iter_mut().for_each(|factor| factor.divides = true);
                self.multiply(dividend, &divisor)?
            }
            Op::Dot => {
                let mut lanes = 0..self.graph[node.args[0]].ty.lanes() as u8;
                lanes.try_fold(Polynomial::new(), |total, lane| {
                    Some(sum(total, self.product(node.args[0], node.args[1], Some(lane), sums)?))
                })?
            }
            Op::MatrixTimesVector => {
                let columns = self.graph.first_as(node.args[0], Op::Construct)?;
                columns.iter().zip(0..).try_fold(Polynomial::new(), |total, (&column, index)| {
                    let column = self.value(column, lane, Some(Reach::Everything));
                    let weight = self.value(node.args[1], Some(index), None);
                    Some(sum(total, self.multiply(column, &weight)?))
                })?
            }
            Op::Mix => {
                let (from, to, share) = (operand(0), operand(1), self.value(node.args[2], lane, None));
                let step = self.multiply(sum(to, negated(from.clone())), &share)?;
                sum(from, step)
            }
            _ => return None,
        })
    }

    fn product(&mut self, a: Id, b: Id, lane: Option<u8>, sums: Reach) -> Option<Polynomial> {
        let graph = self.graph;
        let sums_in = |id: Id, other: Id| match graph[other].is_number {
            true if lane.is_some() || graph[other].facts.known().is_some() => Some(sums.max(Reach::Constants)),
            _ => (id != other).then_some(Reach::Everything),
        };
        let (left, right) = (self.value(a, lane, sums_in(a, b)), self.value(b, lane, sums_in(b, a)));
        self.multiply(left, &right)
    }

    fn multiply(&mut self, left: Polynomial, right: &[Monomial]) -> Option<Polynomial> {
        if left.len() * right.len() > MAX_PRODUCT_TERMS {
            return None;
        }
        let mut product = Polynomial::new();
        for (a, b) in left.iter().flat_map(|a| right.iter().map(move |b| (a, b))) {
            let is_extreme =
                |size: f64| size > LARGEST_COEFFICIENT || (size != 0.0 && size < 1.0 / LARGEST_COEFFICIENT);
            if [a.coefficient, b.coefficient, a.coefficient * b.coefficient].map(f64::abs).into_iter().any(is_extreme) {
                return None;
            }
            self.has_merged |= a.is_scaled() && b.is_scaled();
            let mut factors = SmallVec::from_slice(&a.factors);
            factors.extend_from_slice(&b.factors);
            product.push(Monomial { coefficient: a.coefficient * b.coefficient, factors });
        }
        Some(product)
    }
}
