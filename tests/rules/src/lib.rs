//! Checks each rewrite rule from its own definition, so that a new rule is checked without a line being added here.
//!
//! [`instances`] finds the types at which a rule can match. [`sample`] evaluates both sides at each, [`fires`] shows
//! that the e-graph applies it, and [`smt`] states an integer rule as a problem for a solver.

mod firing;
mod sampling;
pub mod smt;
mod typing;

pub use firing::fires;
pub use sampling::sample;
use shirr_rewrite::{Rule, RuleSet};
pub use typing::{Instance, instances};

/// Every rule of the optimizer and of each target, with the set that holds it.
pub fn every_rule() -> impl Iterator<Item = (&'static RuleSet, &'static Rule)> {
    let sets = shirr_rewrite::rules::ALL.iter().chain(shirr_lower::TARGET_RULES);
    sets.flat_map(|&set| set.rules.iter().map(move |rule| (set, rule)))
}

/// Deliberately wrong rules, one for each way in which a rule can be wrong. Every check must be able to fail.
#[rustfmt::skip]
pub static WRONG: RuleSet = shirr_rewrite::rules! {
    shifts_past_the_width: (Shl (Shl x k) m) => (Shl x (IAdd k m));
    overflow_ignored:      (UDiv (IMul x 2) 2) => x;
    de_morgan_misread:     (Not (And [Bool x] y)) => (And (Not x) (Not y));
    nan_test_dropped:      (FEq x x) => 1;
    zero_sign_lost:        (FAdd x 0) => x;
    rounding_unstated:     (FAdd (FAdd x y) z) => (FAdd x (FAdd y z));
    false_over_the_reals:  (Sqrt (FMul x x)) => x, needs ROUNDING ZERO_SIGN;
    zero_sign_unstated:    (FNeg (FSub x y)) => (FSub y x), needs ROUNDING;
    finiteness_unstated:   (FMul x 0) => 0, needs ROUNDING ZERO_SIGN;
    matrices_commuted:     (MatrixTimesVector a x) => (VectorTimesMatrix x a), needs ROUNDING ZERO_SIGN;
};
