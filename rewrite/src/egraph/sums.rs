//! Writing polynomials back as sums and products.

use egg::Id;
use shirr_ir::{Algebra, Op, Type};
use smallvec::SmallVec;

use super::graph::Graph;
use super::node::class_of;
use super::polynomial::{Factor, Factors, Monomial};

impl Graph<'_> {
    /// A polynomial in every lane of `ty`.
    pub(super) fn build_as(&mut self, terms: &[Monomial], ty: Type) -> Option<Id> {
        let sum = self.build_sum(terms, ty.element())?;
        Some(self.widen(sum, ty))
    }

    /// Scalars are added before vectors, and within each, products last so that every one can be fused. Older terms
    /// come first, since other sums may begin with them too.
    pub(super) fn build_sum(&mut self, terms: &[Monomial], element: Type) -> Option<Id> {
        let mut terms = SmallVec::<_, 8>::from_iter(terms);
        terms.sort_by_key(|term| {
            (term.is_vector(), term.is_product(), term.factors.iter().map(|factor| factor.id).max())
        });
        let mut total: Option<(Id, bool)> = None;
        for term in terms {
            let is_negative = term.coefficient == -1.0 && !term.factors.is_empty();
            let value = self.build_product(if is_negative { 1.0 } else { term.coefficient }, &term.factors, element)?;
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
    pub(super) fn build_product(&mut self, scale: f64, factors: &[Factor], element: Type) -> Option<Id> {
        let mut factors = Factors::from(factors);
        for factor in &mut factors {
            if let Some(lane) = factor.lane {
                factor.id = self.make_as(Op::Extract, element, lane.into(), &[factor.id]);
            }
        }
        factors.sort_by_key(|factor| {
            (factor.is_vector, !self[factor.id].is_number, factor.divides, !self[factor.id].uniform)
        });
        let mut product = if scale == 1.0 { None } else { Some(self.coefficient(scale, element)?) };
        // A constant vector takes the coefficient for nothing.
        if let Some(factor) = factors.iter_mut().find(|factor| self[factor.id].is_number && !factor.divides)
            && let Some(coefficient) = product.take()
        {
            factor.id = self.combine(Op::FMul, factor.id, coefficient);
        }
        for group in factors.chunk_by(|a, b| a.divides && b.divides && a.is_vector == b.is_vector) {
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
        product.or_else(|| self.coefficient(1.0, element))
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
