//! Comparisons and selections.

use crate::{RuleSet, rules};

#[rustfmt::skip]
pub(super) static RULES: RuleSet = rules! {
    eq_self:            (IEq x x) => 1;
    ne_self:            (INe x x) => 0;
    ult_self:           (ULt x x) => 0;
    ule_self:           (ULe x x) => 1;
    slt_self:           (SLt x x) => 0;
    sle_self:           (SLe x x) => 1;
    eq_true:            (IEq [Bool x] 1) => x;
    eq_false:           (IEq [Bool x] 0) => (Not x);
    eq_offset:          (IEq (IAdd x k) m) <=> (IEq x (ISub m k));
    ne_offset:          (INe (IAdd x k) m) <=> (INe x (ISub m k));
    eq_difference:      (IEq (ISub x y) 0) <=> (IEq x y);
    eq_picks_first:     (IEq (Select c k m) k) => c, if (INe k m);
    eq_picks_second:    (IEq (Select c k m) m) => (Not c), if (INe k m);
    ne_picks_first:     (INe (Select c k m) m) => c, if (INe k m);
    ne_picks_second:    (INe (Select c k m) k) => (Not c), if (INe k m);
    eq_either:          (Or (IEq x k) (IEq x m)) <=> (IEq (Or x (Xor k m)) (Or k m)), if (IEq (And (Xor k m) (ISub (Xor k m) 1)) 0);
    both_zero:          (And (IEq [U32 x] 0) (IEq [U32 y] 0)) <=> (IEq (Or x y) 0);
    in_range:           (And (SLe k x) (SLt x m)) <=> (ULt (ISub x k) (ISub m k)), if (SLe k m);
    in_unit_range:      (And (And c (FLe 0 x)) (FLe x 1)) <=> (And c (FEq (FClamp x 0 1) x));

    not_eq:             (Not (IEq [U32 x] y)) <=> (INe x y);
    not_ne:             (Not (INe x y)) <=> (IEq x y);
    not_ult:            (Not (ULt x y)) <=> (ULe y x);
    not_ule:            (Not (ULe x y)) <=> (ULt y x);
    not_slt:            (Not (SLt x y)) <=> (SLe y x);
    not_sle:            (Not (SLe x y)) <=> (SLt y x);
    not_feq:            (Not (FEq x y)) <=> (FUnordNe x y);
    not_flt:            (Not (FLt x y)) <=> (FUnordLe y x);
    not_fle:            (Not (FLe x y)) <=> (FUnordLt y x);
    not_funord_ne:      (Not (FUnordNe x y)) <=> (FEq x y);

    select_not:         (Select (Not c) x y) => (Select c y x);
    select_or:          (Select c [Bool 1] x) => (Or c x);
    select_and:         (Select c x [Bool 0]) => (And c x);
    select_and_not:     (Select c [Bool 0] x) => (And (Not c) x);
    select_or_not:      (Select c x [Bool 1]) => (Or (Not c) x);
    select_own_first:   (Select c c x) => (Or c x);
    select_own_second:  (Select c x c) => (And c x);
    select_first_again: (Select c (Select c x y) z) => (Select c x z);
    select_second_again: (Select c x (Select c y z)) => (Select c x z);
    select_nested_and:  (Select c (Select d x y) y) <=> (Select (And c d) x y);
    select_nested_or:   (Select c x (Select d x y)) <=> (Select (Or c d) x y);
    select_equal:       (Select (IEq x y) x y) => y;
    select_umin:        (Select (ULt x y) x y) => (UMin x y);
    select_umax:        (Select (ULt x y) y x) => (UMax x y);
    select_smin:        (Select (SLt x y) x y) => (SMin x y);
    select_smax:        (Select (SLt x y) y x) => (SMax x y);
    select_nonzero:     (Select (IEq [U32 x] 0) 1 x) => (UMax x 1);
    select_quotient:    (Select (ULt x y) 0 (UDiv x y)) => (UDiv x y);
    select_remainder:   (Select (ULt x y) x (URem x y)) => (URem x y);
    select_iadd:        (Select c (IAdd x y) (IAdd x z)) <=> (IAdd x (Select c y z));
    select_fadd:        (Select c (FAdd x y) (FAdd x z)) <=> (FAdd x (Select c y z));
    select_fmul:        (Select c (FMul x y) (FMul x z)) <=> (FMul x (Select c y z));
};
