//! Float arithmetic, lane by lane. Long sums and products are regrouped as a whole, not here.

use std::f64::consts::{LN_2, LOG2_E, TAU};

use crate::egraph::LARGEST_COEFFICIENT as LARGE;
use crate::{RuleSet, rules};

#[rustfmt::skip]
pub(super) static RULES: RuleSet = rules! {
    fadd_minus_zero: (FAdd x {-0.0}) => x;
    fadd_zero:       (FAdd x 0) => x, needs ZERO_SIGN;
    fadd_negation:   (FAdd x (FNeg y)) => (FSub x y);
    fsub_zero:       (FSub x 0) => x;
    fsub_from_zero:  (FSub 0 x) => (FNeg x), needs ZERO_SIGN;
    fsub_negation:   (FSub x (FNeg y)) => (FAdd x y);
    fsub_self:       (FSub x x) => 0, needs FINITE;
    fsub_cancels:    (FSub (FAdd x y) x) => y, needs ROUNDING ZERO_SIGN FINITE;
    fsub_fract:      (FSub x (Floor x)) <=> (Fract x), needs ROUNDING;

    fmul_one:        (FMul x 1) => x;
    fmul_minus_one:  (FMul x {-1}) => (FNeg x);
    fmul_zero:       (FMul x 0) => 0, needs ZERO_SIGN FINITE;
    fmul_negations:  (FMul (FNeg x) (FNeg y)) => (FMul x y);
    fmul_negation:   (FMul (FNeg x) k) => (FMul x (FNeg k));
    fmul_constants:  (FMul (FMul x k) m) => (FMul x (FMul k m)), needs ROUNDING;
    fmul_constant_last: (FMul (FMul x k) y) <=> (FMul (FMul x y) k), if (FLt (FAbs k) {LARGE}), if (FLt {1.0 / LARGE} (FAbs k)), needs ROUNDING;
    fmul_reciprocal: (FMul x (FDiv 1 y)) <=> (FDiv x y), needs ROUNDING;
    fmul_fourth:     (FMul (FMul (FMul x x) x) x) <=> (FMul (FMul x x) (FMul x x)), needs ROUNDING;
    fmul_abs_square: (FMul (FAbs x) (FAbs x)) => (FMul x x);
    fdiv_one:        (FDiv x 1) => x;
    fdiv_constant:   (FDiv x k) => (FMul x (FDiv 1 k)), needs ROUNDING;
    fdiv_sqrt:       (FDiv x (Sqrt y)) <=> (FMul x (Rsqrt y)), needs ROUNDING;
    fdiv_series:     (FAdd (FDiv x (FSub 1 x)) 1) => (FDiv 1 (FSub 1 x)), needs ROUNDING;
    fma_one:         (Fma x 1 y) => (FAdd x y);
    fma_zero:        (Fma x y 0) => (FMul x y), needs ZERO_SIGN;

    fneg_fneg:       (FNeg (FNeg x)) => x;
    fneg_difference: (FNeg (FSub x y)) <=> (FSub y x), needs ZERO_SIGN;
    fneg_product:    (FNeg (FMul x k)) <=> (FMul x (FNeg k));
    fabs_fabs:       (FAbs (FAbs x)) => (FAbs x);
    fabs_fneg:       (FAbs (FNeg x)) => (FAbs x);
    fmin_self:       (FMin x x) => x;
    fmax_self:       (FMax x x) => x;
    fmin_again:      (FMin (FMin x y) y) => (FMin x y);
    fmax_again:      (FMax (FMax x y) y) => (FMax x y);
    fclamp_again:    (FClamp (FClamp x k m) k m) => (FClamp x k m);
    fclamp_spelled:  (FMin (FMax x k) m) <=> (FClamp x k m), if (FLe k m);
    fclamp_to_count: (FClamp (FClamp x 0 [F32 (UToF y)]) 0 k) <=> (FClamp x 0 (FMin [F32 (UToF y)] k)), if (FLe 0 k), needs ZERO_SIGN;
    floor_truncated: (FToU (FClamp (Floor x) 0 y)) => (FToU (FClamp x 0 y));
    step_spelled:    (Step x y) <=> (Select (FLt y x) 0 1);
    sign_positive:   (FMax (FSign x) 0) <=> (Select (FLt 0 x) 1 0), needs ZERO_SIGN;
    mix_towards:     (Mix x (FAdd x y) z) <=> (FAdd x (FMul y z)), needs ROUNDING ZERO_SIGN;
    sqrt_is_zero:    (FEq (Sqrt x) 0) <=> (FEq x 0);
    mask_if:         (FMul (Select c 1 0) x) <=> (Select c x (FMul x 0));
    mask_unless:     (FMul (Select c 0 1) x) <=> (Select c (FMul x 0) x);
    mix_none:        (Mix x 0 0) => x, needs ROUNDING ZERO_SIGN;
    mix_reversed:    (Mix x y (FSub 1 z)) <=> (Mix y x z), needs ROUNDING ZERO_SIGN;
    floor_floor:     (Floor (Floor x)) => (Floor x);
    mix_spelled:     (FAdd (FMul x (FSub 1 z)) (FMul y z)) <=> (Mix x y z), needs ROUNDING;
    mix_same:        (Mix x x y) => x, needs ROUNDING ZERO_SIGN FINITE;
    mix_from_zero:   (Mix 0 x y) => (FMul x y), needs ROUNDING ZERO_SIGN;

    sin_negated:     (Sin (FNeg x)) => (FNeg (Sin x)), needs ROUNDING;
    cos_negated:     (Cos (FNeg x)) => (Cos x), needs ROUNDING;
    // Hardware takes angles in turns, so a driver cancels a last factor of 2π.
    sin_of_turns:    (Sin (FAdd (FMul x {TAU}) k)) => (Sin (FMul (FAdd x (FDiv k {TAU})) {TAU})), needs ROUNDING ZERO_SIGN;
    cos_of_turns:    (Cos (FAdd (FMul x {TAU}) k)) => (Cos (FMul (FAdd x (FDiv k {TAU})) {TAU})), needs ROUNDING ZERO_SIGN;
    pow_four:        (Pow x 4) => (FMul (FMul x x) (FMul x x)), needs ROUNDING;
    pow_one:         (Pow x 1) => x, needs ROUNDING ZERO_SIGN;
    pow_two:         (Pow x 2) => (FMul x x), needs ROUNDING;
    pow_half:        (Pow x 0.5) => (Sqrt x), needs ROUNDING ZERO_SIGN;
    pow_three_halves: (Pow x 1.5) <=> (FMul x (Sqrt x)), needs ROUNDING ZERO_SIGN;
    pow_in_divisor:  (FDiv y (Pow x k)) <=> (FMul y (Pow x (FNeg k))), needs ROUNDING ZERO_SIGN;
    pow_of_two:      (Pow 2 x) => (Exp2 x), needs ROUNDING;
    exp_base_two:    (Exp x) <=> (Exp2 (FMul x {LOG2_E})), needs ROUNDING;
    log_scaled:      (FMul (Log x) k) <=> (FMul (Log2 x) (FMul k {LN_2})), needs ROUNDING;
    log_of_reciprocal: (Log2 (FDiv 1 x)) => (FNeg (Log2 x)), needs ROUNDING ZERO_SIGN;
    exp2_product:    (FMul (Exp2 x) (Exp2 y)) <=> (Exp2 (FAdd x y)), needs ROUNDING;
    exp_product:     (FMul (Exp x) (Exp y)) <=> (Exp (FAdd x y)), needs ROUNDING;
    exp2_scaled:     (FMul (Exp2 x) k) <=> (Exp2 (FAdd x (Log2 k))), if (FLt 0 k), needs ROUNDING;
    exp2_max:        (FMax (Exp2 x) (Exp2 y)) <=> (Exp2 (FMax x y)), needs ROUNDING;
};
