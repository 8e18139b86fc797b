//! Integer arithmetic, which wraps. Constants move outwards, where they meet and fold into address offsets.

use crate::{RuleSet, rules};

#[rustfmt::skip]
pub(super) static RULES: RuleSet = rules! {
    add_zero:          (IAdd x 0) => x;
    add_constants:     (IAdd (IAdd x k) m) => (IAdd x (IAdd k m));
    add_to_difference: (IAdd (ISub k x) m) => (ISub (IAdd k m) x);
    add_negation:      (IAdd x (INeg y)) => (ISub x y);
    add_undoes_sub:    (IAdd (ISub x y) y) => x;
    add_rebuilds_div:  (IAdd (IMul (UDiv x k) k) (URem x k)) => x;
    add_constant_last: (IAdd (IAdd x k) y) <=> (IAdd (IAdd x y) k);
    add_factor:        (IAdd (IMul x y) (IMul x z)) <=> (IMul x (IAdd y z));
    add_one_more:      (IAdd (IMul x k) x) <=> (IMul x (IAdd k 1));

    sub_self:          (ISub x x) => 0;
    sub_constant:      (ISub x k) => (IAdd x (ISub 0 k));
    sub_from_zero:     (ISub 0 x) => (INeg x);
    sub_negation:      (ISub x (INeg y)) => (IAdd x y);
    sub_undoes_add:    (ISub (IAdd x y) y) => x;
    sub_of_sum:        (ISub x (IAdd x y)) => (INeg y);
    sub_of_difference: (ISub x (ISub x y)) => y;
    sub_common_term:   (ISub (IAdd x y) (IAdd x z)) => (ISub y z);
    sub_constants:     (ISub k (IAdd x m)) => (ISub (ISub k m) x);
    sub_factor:        (ISub (IMul x y) (IMul x z)) <=> (IMul x (ISub y z));
    // With a divisor of zero the left side is `x` on every device, whatever the quotient.
    sub_is_remainder:  (ISub x (IMul (UDiv x y) y)) <=> (URem x y), if (INe y 0);
    neg_neg:           (INeg (INeg x)) => x;
    neg_difference:    (INeg (ISub x y)) => (ISub y x);

    mul_one:           (IMul x 1) => x;
    mul_minus_one:     (IMul x {-1}) => (INeg x);
    mul_constants:     (IMul (IMul x k) m) => (IMul x (IMul k m));
    mul_shifted:       (IMul (Shl x k) m) => (IMul x (Shl m k)), if (ULt k WIDTH);
    mul_offset:        (IMul (IAdd x k) m) <=> (IAdd (IMul x m) (IMul k m));
    mul_constant_last: (IMul (IMul x k) y) <=> (IMul (IMul x y) k);
    mul_regroup:       (IMul (IMul x y) z) <=> (IMul x (IMul y z));

    udiv_one:          (UDiv x 1) => x;
    udiv_pow2:         (UDiv x k) => (UShr x (LowestBit k)), if (IEq (And k (ISub k 1)) 0), if (INe k 0);
    udiv_twice:        (UDiv (UDiv x k) m) <=> (UDiv x (IMul k m)), if (IEq (UMulHigh k m) 0), if (INe k 0), if (INe m 0);
    urem_pow2:         (URem x k) => (And x (ISub k 1)), if (IEq (And k (ISub k 1)) 0), if (INe k 0);
    urem_small:        (URem x y) => x, if (ULt x y);
    sdiv_one:          (SDiv x 1) => x;
    sdiv_unsigned:     (SDiv x y) => (UDiv x y), if (SLe 0 x), if (SLe 0 y);
    srem_unsigned:     (SRem x y) => (URem x y), if (SLe 0 x), if (SLe 0 y);
    smod_pow2:         (SMod x k) => (And x (ISub k 1)), if (IEq (And k (ISub k 1)) 0), if (SLt 0 k);
    smod_unsigned:     (SMod x y) => (URem x y), if (SLe 0 x), if (SLe 0 y);

    umin_self:         (UMin x x) => x;
    umax_self:         (UMax x x) => x;
    smin_self:         (SMin x x) => x;
    smax_self:         (SMax x x) => x;
    umin_decided:      (UMin x y) => x, if (ULe x y);
    umax_decided:      (UMax x y) => y, if (ULe x y);
    smin_decided:      (SMin x y) => x, if (SLe x y);
    smax_decided:      (SMax x y) => y, if (SLe x y);
    umin_constants:    (UMin (UMin x k) m) => (UMin x (UMin k m));
    umin_again:        (UMin (UMin x y) y) => (UMin x y);
    uclamp_no_floor:   (UClamp x y z) => (UMin x z), if (ULe y x);
    sclamp_no_floor:   (SClamp x y z) => (SMin x z), if (SLe y x);
    uclamp_spelled:    (UMin (UMax x k) m) <=> (UClamp x k m), if (ULe k m);
    sclamp_spelled:    (SMin (SMax x k) m) <=> (SClamp x k m), if (SLe k m);
    abs_non_negative:  (IAbs x) => x, if (SLe 0 x);
};
