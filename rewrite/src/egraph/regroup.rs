//! Regrouping float sums and products as whole polynomials. Pairwise associativity would explode.

use egg::Id;
use shirr_ir::{Algebra, Op, Type};
use smallvec::smallvec;

use super::graph::{Graph, Offers};
use super::node::{Node, class_of};
use super::polynomial::{Factor, Flattener, Monomial, Polynomial, Reach};
use crate::Freedoms;

/// Something that several monomials have in common.
#[derive(Clone, Copy, PartialEq)]
enum Common {
    Factor(Factor),
    Coefficient(f64),
}

impl Common {
    fn is_in(self, term: &Monomial) -> bool {
        match self {
            // Drivers drop what is multiplied by zero, so there is nothing to save on it.
            _ if term.coefficient == 0.0 => false,
            Self::Factor(factor) => term.factors.contains(&factor),
            Self::Coefficient(size) => term.coefficient.abs() == size && !term.factors.is_empty(),
        }
    }

    fn take_from(self, mut term: Monomial) -> Monomial {
        match self {
            Self::Factor(factor) if let Some(at) = term.factors.iter().position(|other| *other == factor) => {
                term.factors.remove(at);
            }
            Self::Factor(_) => {}
            Self::Coefficient(size) => term.coefficient /= size,
        }
        term
    }

    /// What it saves most lanes to take out of the terms that have it.
    fn best_in(terms: &[Monomial]) -> Option<Self> {
        let candidates = terms[..terms.len().saturating_sub(1)].iter().flat_map(|term| {
            let coefficient = term.is_scaled().then(|| Self::Coefficient(term.coefficient.abs()));
            term.factors.iter().map(|&factor| Self::Factor(factor)).chain(coefficient)
        });
        let saving = |common: Self| {
            let weight = if let Self::Factor(factor) = common { 2 + 6 * usize::from(factor.is_vector) } else { 1 };
            terms.iter().filter(|term| common.is_in(term)).count().saturating_sub(1) * weight
        };
        let savings = candidates.map(|common| (saving(common), common)).filter(|(saving, _)| *saving > 0);
        savings.reduce(|best, other| if other.0 > best.0 { other } else { best }).map(|(_, common)| common)
    }
}

impl Graph<'_> {
    /// Offers other groupings of the sum or product whose root is `node`.
    pub(super) fn regroup(&mut self, op: Op, node: &Node, offers: &mut Offers) {
        let is_polynomial =
            matches!(op, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::Dot | Op::Mix | Op::MatrixTimesVector)
                && node.imm == 0;
        if !is_polynomial
            || node.ty.element() == Type::F16
            || !self.freedoms(node.flags).contains(Freedoms::ROUNDING | Freedoms::ZERO_SIGN)
        {
            return;
        }
        if op == Op::MatrixTimesVector {
            self.distribute_map(node, offers);
        }
        let mut next = Some(if matches!(op, Op::Dot | Op::Mix) { Reach::Constants } else { Reach::Terms });
        while let Some(reach) = next {
            let mut flattener = Flattener::new(self, node, reach);
            let Some(terms) = flattener.flatten() else { return };
            let Flattener { opened, has_merged, further, .. } = flattener;
            next = further;
            if opened == 0 && op != Op::Dot {
                continue;
            }
            let has_common = Common::best_in(&terms).is_some();
            let is_chain = op != Op::Dot
                && reach < Reach::Everything
                && terms.len() > 2
                && terms.iter().filter(|term| term.is_product()).count() > 1;
            if (has_merged || is_chain || self.has_scalars_to_gather(&terms, node.ty))
                && (reach < Reach::Everything || !has_common)
            {
                let rule = if reach == Reach::Terms { "regroup" } else { "distribute" };
                self.offer(rule, offers, |graph| graph.build_as(terms.clone(), node.ty));
            }
            if has_common {
                self.offer("factor", offers, |graph| {
                    let factored = graph.factor_out(terms, node.ty.element())?;
                    graph.build_as(factored, node.ty)
                });
            }
        }
    }

    /// Whether scalars, constants or divisors could be combined before they meet anything else.
    fn has_scalars_to_gather(&self, terms: &[Monomial], ty: Type) -> bool {
        let mixes = |term: &Monomial| {
            let count = |wanted: &dyn Fn(&Factor) -> bool| term.factors.iter().filter(|factor| wanted(factor)).count();
            let scaled = usize::from(term.is_scaled());
            (ty.is_vector() && count(&|factor| !factor.is_vector) + scaled > 1)
                || count(&|factor| self[factor.id].is_number) + scaled > 1
                || count(&|factor| factor.divides) > 1
        };
        terms.iter().any(mixes) || (ty.is_vector() && terms.iter().filter(|term| !term.is_vector()).count() > 1)
    }

    fn build_as(&mut self, terms: Polynomial, ty: Type) -> Option<Id> {
        let sum = self.build_sum(terms, ty.element())?;
        Some(self.widen(sum, ty))
    }

    /// Takes common factors out, greedily. For powers of one variable this is Horner's scheme.
    fn factor_out(&mut self, mut terms: Polynomial, element: Type) -> Option<Polynomial> {
        while let Some(common) = Common::best_in(&terms) {
            let (inner, rest): (Polynomial, _) = terms.into_iter().partition(|term| common.is_in(term));
            let inner = self.factor_out(inner.into_iter().map(|term| common.take_from(term)).collect(), element)?;
            let mut outer = match &inner[..] {
                [only] => only.clone(),
                _ => {
                    let id = self.build_sum(inner, element)?;
                    let sum = Factor { id, lane: None, divides: false, is_vector: self[id].ty.is_vector() };
                    Monomial { coefficient: 1.0, factors: smallvec![sum] }
                }
            };
            match common {
                Common::Factor(factor) => outer.factors.push(factor),
                Common::Coefficient(size) => outer.coefficient *= size,
            }
            terms = rest;
            terms.push(outer);
        }
        Some(terms)
    }

    /// Scalars are added before vectors, and within each, products last so that every one can be fused. Older terms
    /// come first, since other sums may begin with them too.
    fn build_sum(&mut self, mut terms: Polynomial, element: Type) -> Option<Id> {
        terms.sort_by_key(|term| {
            (term.is_vector(), term.is_product(), term.factors.iter().map(|factor| factor.id).max())
        });
        let mut total: Option<(Id, bool)> = None;
        for mut term in terms {
            let is_negative = term.coefficient == -1.0 && !term.factors.is_empty();
            if is_negative {
                term.coefficient = 1.0;
            }
            let value = self.build_product(term, element)?;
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

    /// A coefficient as a constant, unless the type would overflow or lose digits of it.
    fn coefficient(&mut self, number: f64, element: Type) -> Option<Id> {
        let scalar = element.scalar()?;
        let (error, digits) = ((scalar.decode(scalar.encode(number)) - number).abs(), scalar.bits() / 2 + 2);
        (error <= number.abs() / (1u64 << digits) as f64 && number.is_finite())
            .then(|| class_of(self.literal(element, number)))
    }

    /// Constants are multiplied first, then scalars, then vectors; uniform ones before the others.
    fn build_product(&mut self, mut term: Monomial, element: Type) -> Option<Id> {
        for factor in &mut term.factors {
            if let Some(lane) = factor.lane {
                factor.id = self.make_as(Op::Extract, element, lane.into(), &[factor.id]);
            }
        }
        term.factors.sort_by_key(|factor| {
            (factor.is_vector, !self[factor.id].is_number, factor.divides, !self[factor.id].uniform)
        });
        let coefficient = self.coefficient(term.coefficient, element)?;
        let mut product = Some(coefficient).filter(|_| term.coefficient != 1.0);
        // A constant vector takes the coefficient for nothing.
        if let Some(factor) = term.factors.iter_mut().find(|factor| self[factor.id].is_number && !factor.divides)
            && product.take().is_some()
        {
            factor.id = self.combine(Op::FMul, factor.id, coefficient);
        }
        for group in term.factors.chunk_by(|a, b| a.divides && b.divides && a.is_vector == b.is_vector) {
            let operand =
                group[1..].iter().fold(group[0].id, |operand, factor| self.combine(Op::FMul, operand, factor.id));
            product = Some(match (product, group[0].divides) {
                (None, false) => operand,
                (Some(product), false) => self.combine(Op::FMul, product, operand),
                (product, true) => {
                    let dividend = product.unwrap_or_else(|| class_of(self.literal(element, 1.0)));
                    self.combine(Op::FDiv, dividend, operand)
                }
            });
        }
        Some(product.unwrap_or(coefficient))
    }

    fn widen(&mut self, id: Id, ty: Type) -> Id {
        if self[id].ty == ty { id } else { self.make_as(Op::Splat, ty, 0, &[id]) }
    }

    /// `op` on two values, of which one may be a scalar and the other a vector.
    pub(super) fn combine(&mut self, op: Op, a: Id, b: Id) -> Id {
        let ty = self[a].ty.max(self[b].ty);
        let args = [self.widen(a, ty), self.widen(b, ty)];
        self.make(op, &args)
    }
}
