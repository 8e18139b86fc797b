//! Regrouping float sums and products as whole polynomials. Pairwise associativity would explode.

use egg::Id;
use shirr_ir::{Algebra, Op, Type};
use smallvec::SmallVec;

use super::graph::{Graph, Offers};
use super::node::{Head, Node, class_of};
use crate::Freedoms;

/// How many nodes of a sum or product are opened.
const MAX_OPENED: u32 = 64;

/// A scalar or vector that a monomial is multiplied or divided by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Factor {
    id: Id,
    divides: bool,
}

#[derive(Clone, Debug)]
struct Monomial {
    coefficient: f64,
    factors: SmallVec<[Factor; 4]>,
}

type Polynomial = Vec<Monomial>;

/// Opens the sums and products under one root.
struct Flattener<'f, 'a> {
    graph: &'f Graph<'a>,
    root: &'f Node,
    /// Whether a constant times a sum is multiplied out.
    distributes: bool,
    opened: u32,
    /// Whether two constants were combined, or a sum multiplied out.
    has_merged: bool,
    has_distributed: bool,
}

impl<'f> Flattener<'f, '_> {
    /// A class's node, if nothing else needs its value.
    fn open(&mut self, id: Id) -> Option<&'f Node> {
        let (graph, root) = (self.graph, self.root);
        let node = graph.node(id);
        let is_free = matches!(node.op()?, Op::Splat | Op::FNeg);
        let is_ours = node.imm == 0 && (node.flags == root.flags || node.head == Head::Op(Op::Splat));
        self.opened += 1;
        (is_ours && self.opened <= MAX_OPENED && (is_free || graph[id].uses <= 1)).then_some(node)
    }

    fn sum(&mut self, node: &Node, scale: f64, terms: &mut Polynomial) {
        if let Some(op @ (Op::FAdd | Op::FSub)) = node.op() {
            self.term(node.args[0], scale, terms);
            return self.term(node.args[1], if op == Op::FSub { -scale } else { scale }, terms);
        }
        let mut monomial = Monomial { coefficient: scale, factors: SmallVec::new() };
        self.product(node, false, &mut monomial);
        self.finish(monomial, terms);
    }

    fn term(&mut self, id: Id, scale: f64, terms: &mut Polynomial) {
        let mut monomial = Monomial { coefficient: scale, factors: SmallVec::new() };
        self.factor(id, false, &mut monomial);
        self.finish(monomial, terms);
    }

    fn finish(&mut self, mut monomial: Monomial, terms: &mut Polynomial) {
        let is_scaled = monomial.coefficient.abs() != 1.0;
        if let [Factor { id, divides: false }] = monomial.factors[..]
            && matches!(self.graph.node(id).op(), Some(Op::FAdd | Op::FSub))
            && (self.distributes || !is_scaled)
            && let Some(sum) = self.open(id)
        {
            self.has_distributed |= is_scaled;
            return self.sum(sum, monomial.coefficient, terms);
        }
        monomial.factors.sort_unstable();
        terms.push(monomial);
    }

    fn product(&mut self, node: &Node, divides: bool, monomial: &mut Monomial) {
        if node.head == Head::Op(Op::FNeg) {
            monomial.coefficient = -monomial.coefficient;
        }
        for (index, &arg) in node.args.iter().enumerate() {
            self.factor(arg, divides != (index == 1 && node.head == Head::Op(Op::FDiv)), monomial);
        }
    }

    fn factor(&mut self, id: Id, divides: bool, monomial: &mut Monomial) {
        let class = &self.graph[id];
        let constant = class.facts.known().zip(class.ty.scalar()).map(|(bits, scalar)| scalar.decode(bits));
        if let Some(number) = constant.filter(|number| class.is_number && number.is_normal()) {
            self.has_merged |= monomial.coefficient.abs() != 1.0;
            monomial.coefficient *= if divides { 1.0 / number } else { number };
            return;
        }
        // A quotient in a divisor stays whole: turning it over would move where it overflows.
        let op = self.graph.node(id).op();
        let opens = matches!(op, Some(Op::FMul | Op::FNeg | Op::Splat)) || (op == Some(Op::FDiv) && !divides);
        match opens.then(|| self.open(id)).flatten() {
            Some(node) => self.product(node, divides, monomial),
            None => monomial.factors.push(Factor { id, divides }),
        }
    }
}

/// Adds up monomials with the same factors. `None` if any would cancel, since that is always written on purpose.
fn collect(terms: Polynomial) -> Option<Polynomial> {
    let mut collected = Polynomial::with_capacity(terms.len());
    for term in terms {
        if term.factors.windows(2).any(|pair| pair[0].id == pair[1].id && pair[0].divides != pair[1].divides) {
            return None;
        }
        match collected.iter_mut().find(|other| other.factors == term.factors) {
            Some(other) => {
                let sum = other.coefficient + term.coefficient;
                let largest = other.coefficient.abs().max(term.coefficient.abs());
                other.coefficient = Some(sum).filter(|sum| sum.abs() >= largest / 64.0)?;
            }
            None => collected.push(term),
        }
    }
    Some(collected)
}

/// Something that several monomials have in common.
#[derive(Clone, Copy, PartialEq)]
enum Common {
    Factor(Factor),
    Coefficient(f64),
}

impl Monomial {
    fn has(&self, common: Common) -> bool {
        match common {
            Common::Factor(factor) => self.factors.contains(&factor),
            Common::Coefficient(size) => self.coefficient.abs() == size && !self.factors.is_empty(),
        }
    }

    fn without(mut self, common: Common) -> Self {
        match common {
            Common::Factor(factor) => {
                drop(self.factors.iter().position(|other| *other == factor).map(|at| self.factors.remove(at)))
            }
            Common::Coefficient(size) => self.coefficient /= size,
        }
        self
    }

    /// Whether it ends in a multiplication, which an addition can then absorb.
    fn is_product(&self) -> bool {
        self.factors.len() + usize::from(self.coefficient.abs() != 1.0) > 1
    }
}

impl Graph<'_> {
    /// Offers other groupings of the sum or product whose root is `node`.
    pub(super) fn regroup(&mut self, op: Op, node: &Node, offers: &mut Offers) {
        let is_polynomial = matches!(op, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv) && node.imm == 0;
        if !is_polynomial || !self.freedoms(node.flags).contains(Freedoms::ROUNDING | Freedoms::ZERO_SIGN) {
            return;
        }
        for (rule, distributes) in [("regroup", false), ("distribute", true)] {
            let mut flattener = Flattener {
                graph: self,
                root: node,
                distributes,
                opened: 0,
                has_merged: false,
                has_distributed: false,
            };
            let mut terms = Polynomial::new();
            flattener.sum(node, 1.0, &mut terms);
            let (has_merged, has_distributed, opened, count) =
                (flattener.has_merged, flattener.has_distributed, flattener.opened, terms.len());
            if opened == 0 || (distributes && !has_distributed) {
                return;
            }
            let Some(terms) = collect(terms) else { return };
            if has_merged || terms.len() < count || self.has_cheaper_order(&terms, node.ty) {
                self.offer(rule, offers, |graph| graph.build_as(terms.clone(), false, node.ty));
            }
            if self.most_common(&terms).is_some() {
                self.offer("factor", offers, |graph| graph.build_as(terms, true, node.ty));
            }
        }
    }

    /// Whether putting scalars first, or products last, might save anything.
    fn has_cheaper_order(&self, terms: &[Monomial], ty: Type) -> bool {
        let is_scalar = |factor: &&Factor| self[factor.id].ty.is_scalar();
        let mixes = |term: &Monomial| {
            let scaled = usize::from(term.coefficient.abs() != 1.0);
            let constants = term.factors.iter().filter(|factor| self[factor.id].is_number).count();
            let divisors = term.factors.iter().filter(|factor| factor.divides).count();
            (ty.is_vector() && term.factors.iter().filter(is_scalar).count() + scaled > 1)
                || constants + scaled > 1
                || divisors > 1
        };
        let scalar_terms = terms.iter().filter(|term| term.factors.iter().all(|factor| is_scalar(&factor))).count();
        let products = terms.iter().filter(|term| term.is_product()).count();
        terms.iter().any(mixes) || (ty.is_vector() && scalar_terms > 1) || (terms.len() > 2 && products > 1)
    }

    /// What it saves most lanes to take out of the terms that have it.
    fn most_common(&self, terms: &[Monomial]) -> Option<Common> {
        let candidates = terms.iter().flat_map(|term| {
            let coefficient = Some(term.coefficient.abs()).filter(|&size| size != 1.0).map(Common::Coefficient);
            term.factors.iter().map(|&factor| Common::Factor(factor)).chain(coefficient)
        });
        let saving = |common: Common| {
            let lanes = if let Common::Factor(factor) = common { 1 + self[factor.id].ty.lanes() as usize } else { 1 };
            terms.iter().filter(|term| term.has(common)).count().saturating_sub(1) * lanes
        };
        let best = candidates
            .map(|common| (saving(common), common))
            .reduce(|best, other| if other.0 > best.0 { other } else { best })?;
        (best.0 > 0).then_some(best.1)
    }

    fn build_as(&mut self, terms: Polynomial, factors_out: bool, ty: Type) -> Option<Id> {
        let terms = if factors_out { self.factor_out(terms, ty.element())? } else { terms };
        let sum = self.build_sum(terms, ty.element())?;
        Some(self.widen(sum, ty))
    }

    /// Takes common factors out, greedily. For powers of one variable this is Horner's scheme.
    fn factor_out(&mut self, mut terms: Polynomial, element: Type) -> Option<Polynomial> {
        while let Some(common) = self.most_common(&terms) {
            let inner = terms.extract_if(.., |term| term.has(common)).map(|term| term.without(common)).collect();
            let inner = self.factor_out(inner, element)?;
            let mut outer = match &inner[..] {
                [only] => only.clone(),
                _ => Monomial {
                    coefficient: 1.0,
                    factors: [Factor { id: self.build_sum(inner, element)?, divides: false }][..].into(),
                },
            };
            match common {
                Common::Factor(factor) => outer.factors.push(factor),
                Common::Coefficient(size) => outer.coefficient *= size,
            }
            terms.push(outer);
        }
        Some(terms)
    }

    /// Scalars are added before vectors, and within each, products last so that every one can be fused.
    fn build_sum(&mut self, mut terms: Polynomial, element: Type) -> Option<Id> {
        let is_vector = |term: &Monomial| term.factors.iter().any(|factor| self[factor.id].ty.is_vector());
        terms.sort_by_key(|term| (is_vector(term), term.is_product()));
        let mut total: Option<(Id, bool)> = None;
        for mut term in terms {
            let is_negative = term.coefficient == -1.0 && !term.factors.is_empty();
            if is_negative {
                term.coefficient = 1.0;
            }
            let value = self.build_product(&term, element)?;
            total = Some(match total {
                None => (value, is_negative),
                Some((sum, was_negative)) if was_negative == is_negative => {
                    (self.combine(Op::FAdd, sum, value), is_negative)
                }
                Some((sum, false)) => (self.combine(Op::FSub, sum, value), false),
                Some((sum, true)) => (self.combine(Op::FSub, value, sum), false),
            });
        }
        total.map(|(sum, is_negative)| if is_negative { self.make(Op::FNeg, &[sum]) } else { sum })
    }

    /// Constants are multiplied first, then scalars, then vectors; uniform ones before the others.
    fn build_product(&mut self, term: &Monomial, element: Type) -> Option<Id> {
        let scalar = element.scalar()?;
        let rounded = scalar.decode(scalar.encode(term.coefficient));
        if (rounded / term.coefficient - 1.0)
            .abs()
            .partial_cmp(&(1.0 / f64::from(1 << (scalar.bits() / 2 + 2).min(24))))
            != Some(std::cmp::Ordering::Less)
        {
            return None;
        }
        let mut factors = term.factors.clone();
        let has_scalar = factors.iter().any(|factor| self[factor.id].ty.is_scalar());
        factors.sort_by_key(|factor| {
            let class = &self[factor.id];
            (class.ty.is_vector(), !class.is_number, factor.divides, !class.uniform)
        });
        let mut coefficient = (term.coefficient != 1.0).then(|| class_of(self.literal(element, term.coefficient)));
        // A constant vector takes the coefficient for nothing.
        if let Some(factor) =
            factors.iter_mut().find(|factor| has_scalar && self[factor.id].is_number && !factor.divides)
            && let Some(coefficient) = coefficient.take()
        {
            factor.id = self.combine(Op::FMul, factor.id, coefficient);
        }
        let mut product = coefficient;
        for group in factors.chunk_by(|a, b| a.divides && b.divides) {
            let mut operand = group[0].id;
            for factor in &group[1..] {
                operand = self.combine(Op::FMul, operand, factor.id);
            }
            product = Some(match (product, group[0].divides) {
                (None, false) => operand,
                (Some(product), false) => self.combine(Op::FMul, product, operand),
                (product, true) => {
                    let dividend = product.unwrap_or_else(|| class_of(self.literal(element, 1.0)));
                    self.combine(Op::FDiv, dividend, operand)
                }
            });
        }
        Some(product.unwrap_or_else(|| class_of(self.literal(element, 1.0))))
    }

    fn widen(&mut self, id: Id, ty: Type) -> Id {
        if self[id].ty == ty { id } else { self.make_as(Op::Splat, ty, 0, &[id]) }
    }

    /// `op` on two values, of which one may be a scalar and the other a vector.
    fn combine(&mut self, op: Op, a: Id, b: Id) -> Id {
        let ty = self[a].ty.max(self[b].ty);
        let args = [self.widen(a, ty), self.widen(b, ty)];
        self.make(op, &args)
    }
}
