//! Regrouping float sums and products as whole polynomials. Pairwise associativity would explode.

use egg::Id;
use shirr_ir::{Op, Type};
use smallvec::SmallVec;

use super::graph::{Graph, Offers};
use super::node::Node;
use super::polynomial::{Factor, Flattener, Monomial, Reach};
use crate::Freedoms;

/// How many uses a factor must have for products with it to be worth sharing.
const POPULAR: u32 = 3;

/// Something that several monomials have in common.
#[derive(Clone, Copy, PartialEq)]
enum Common {
    Factor(Factor),
    Coefficient(f64),
}

impl Common {
    /// What a monomial could share. Drivers drop what is multiplied by zero, so there is nothing to save on that.
    fn all_in(term: &Monomial) -> impl Iterator<Item = Self> {
        let factors = if term.coefficient == 0.0 { &[][..] } else { &term.factors };
        let coefficient = (term.is_scaled() && !factors.is_empty()).then(|| Self::Coefficient(term.coefficient.abs()));
        factors.iter().map(|&factor| Self::Factor(factor)).chain(coefficient)
    }

    fn is_in(self, term: &Monomial) -> bool {
        match self {
            Self::Factor(factor) => term.coefficient != 0.0 && term.factors.contains(&factor),
            Self::Coefficient(size) => !term.factors.is_empty() && term.coefficient.abs() == size,
        }
    }

    fn take_from(self, term: &mut Monomial) {
        match self {
            Self::Factor(factor) if let Some(at) = term.factors.iter().position(|other| *other == factor) => {
                term.factors.remove(at);
            }
            Self::Factor(_) => {}
            Self::Coefficient(size) => term.coefficient /= size,
        }
    }

    /// What it saves most lanes to take out of the terms that have it.
    fn best_in(terms: &[Monomial]) -> Option<Self> {
        // Each thing, with how many terms have it and the last that does.
        let mut counts: SmallVec<(Self, usize, usize), 16> = SmallVec::new();
        for (index, term) in Some(terms).filter(|terms| terms.len() > 1)?.iter().enumerate() {
            Self::all_in(term).for_each(|common| match counts.iter_mut().find(|known| known.0 == common) {
                Some((_, count, last)) => *count += usize::from(std::mem::replace(last, index) != index),
                None => counts.push((common, 1, index)),
            });
        }
        let saving = |&(common, count, _): &(Self, usize, usize)| {
            (count - 1) * if let Self::Factor(factor) = common { 2 + 6 * usize::from(factor.is_vector) } else { 1 }
        };
        counts.iter().rev().filter(|known| known.1 > 1).max_by_key(|known| saving(known)).map(|known| known.0)
    }
}

impl Graph<'_> {
    /// Offers other groupings of the sum or product whose root is `node`.
    pub(super) fn regroup(&mut self, op: Op, node: &Node, offers: &mut Offers) {
        let is_polynomial = matches!(
            op,
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::Fma | Op::Dot | Op::Mix | Op::MatrixTimesVector
        ) && node.imm == 0;
        if !is_polynomial
            || node.may_be_half()
            || !self.freedoms(node.flags).contains(Freedoms::ROUNDING | Freedoms::ZERO_SIGN)
        {
            return;
        }
        if op == Op::MatrixTimesVector {
            self.distribute_map(node, offers);
        }
        let mut terms = std::mem::take(&mut self.spare_terms);
        if self.offer_groupings(op, node, false, &mut terms, offers) {
            self.offer_groupings(op, node, true, &mut terms, offers);
        }
        self.spare_terms = terms;
    }

    /// Flattens `node` with each reach that opens more, and offers what each gives. Returns whether opening shared
    /// products would give more.
    fn offer_groupings(
        &mut self,
        op: Op,
        node: &Node,
        opens_shared: bool,
        terms: &mut Vec<Monomial>,
        offers: &mut Offers,
    ) -> bool {
        let mut any_shared = false;
        let mut next = Some(if matches!(op, Op::Dot | Op::Mix) { Reach::Constants } else { Reach::Terms });
        while let Some(reach) = next {
            let mut flattener = Flattener::new(self, terms, node, reach, opens_shared);
            let Some(()) = flattener.flatten() else { break };
            let Flattener { opened, has_merged, further, saw_shared, .. } = flattener;
            (next, any_shared) = (further, any_shared || saw_shared);
            if (opened == 0 && op != Op::Dot) || (opens_shared && !saw_shared) {
                continue;
            }
            let common = Common::best_in(terms);
            let is_chain = op != Op::Dot
                && reach < Reach::Everything
                && terms.len() > 2
                && terms.iter().filter(|term| term.is_product()).count() > 1;
            if (has_merged || is_chain || self.has_scalars_to_gather(terms, node.ty))
                && (reach < Reach::Everything || common.is_none())
            {
                let rule = if reach == Reach::Terms { "regroup" } else { "distribute" };
                self.offer_settled(rule, offers, |graph| graph.build_as(terms, node.ty));
            }
            if terms.iter().any(|term| self.has_popular_pair(term)) {
                self.offer("share_factors", offers, |graph| {
                    let mut paired = terms.clone();
                    paired.iter_mut().try_for_each(|term| graph.pair_popular(term, node.ty.element()))?;
                    graph.build_as(&paired, node.ty)
                });
            }
            if common.is_some() {
                self.offer_settled("factor", offers, |graph| {
                    graph.factor_out(terms, 0, common, node.ty.element())?;
                    graph.build_as(terms, node.ty)
                });
            }
        }
        any_shared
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

    /// Takes common factors out of the terms from `start` on, greedily, and `first` first. For powers of one variable
    /// this is Horner's scheme.
    fn factor_out(
        &mut self,
        terms: &mut Vec<Monomial>,
        start: usize,
        mut first: Option<Common>,
        element: Type,
    ) -> Option<()> {
        while let Some(common) = first.take().or_else(|| Common::best_in(&terms[start..])) {
            terms[start..].sort_by_key(|term| common.is_in(term));
            let inner = start + terms[start..].partition_point(|term| !common.is_in(term));
            terms[inner..].iter_mut().for_each(|term| common.take_from(term));
            self.factor_out(terms, inner, None, element)?;
            if terms.len() > inner + 1 {
                let sum = self.build_sum(&terms[inner..], element)?;
                terms.truncate(inner);
                terms.push(Monomial::of(self.as_factor(sum)));
            }
            match common {
                Common::Factor(factor) => terms[inner].factors.push(factor),
                Common::Coefficient(size) => terms[inner].coefficient *= size,
            }
        }
        Some(())
    }

    /// Whether a monomial has two factors that many others may have too, and a third.
    fn has_popular_pair(&self, term: &Monomial) -> bool {
        term.factors.len() > 2 && term.factors.iter().filter(|factor| self.popularity(factor) >= POPULAR).count() >= 2
    }

    fn popularity(&self, factor: &Factor) -> u32 {
        if factor.lane.is_some() { 0 } else { self[factor.id].uses }
    }

    /// Multiplies the most used factors of a monomial first, in the hope that others share that product.
    fn pair_popular(&mut self, term: &mut Monomial, element: Type) -> Option<()> {
        if !self.has_popular_pair(term) {
            return Some(());
        }
        term.factors.sort_by_key(|factor| self.popularity(factor));
        let second = self.popularity(&term.factors[term.factors.len() - 2]);
        let own = term.factors.partition_point(|factor| self.popularity(factor) < second);
        if own > 0 {
            let coefficient = std::mem::replace(&mut term.coefficient, 1.0);
            let shared = self.build_product(coefficient, &term.factors[own..], element)?;
            term.factors.truncate(own);
            term.factors.push(self.as_factor(shared));
        }
        Some(())
    }

    fn as_factor(&self, id: Id) -> Factor {
        Factor { id, lane: None, divides: false, is_vector: self[id].ty.is_vector() }
    }
}
