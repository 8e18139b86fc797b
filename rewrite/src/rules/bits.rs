//! Bitwise and boolean logic, and shifts. A boolean is an integer of one bit.

use crate::{RuleSet, rules};

#[rustfmt::skip]
pub(super) static RULES: RuleSet = rules! {
    and_self:         (And x x) => x;
    and_not_self:     (And x (Not x)) => 0;
    and_keeps_all:    (And x k) => x, if (IEq (And x (Not k)) 0);
    and_constants:    (And (And x k) m) => (And x (And k m));
    and_again:        (And (And x y) y) => (And x y);
    and_absorbs:      (And x (Or x y)) => x;
    and_drops_or:     (And (Or x y) k) => (And x k), if (IEq (And y k) 0);
    and_drops_add:    (And (IAdd x y) k) => (And x k), if (IEq (And y k) 0), if (IEq (And k (IAdd k 1)) 0);
    and_of_nots:      (And (Not x) (Not y)) <=> (Not (Or x y));
    and_factor:       (And (Or x y) (Or x z)) <=> (Or x (And y z));

    or_self:          (Or x x) => x;
    or_zero:          (Or x 0) => x;
    or_not_self:      (Or x (Not x)) => {-1};
    or_constants:     (Or (Or x k) m) => (Or x (Or k m));
    or_again:         (Or (Or x y) y) => (Or x y);
    or_absorbs:       (Or x (And x y)) => x;
    or_otherwise:     (Or x (And (Not x) y)) => (Or x y);
    or_of_nots:       (Or (Not x) (Not y)) <=> (Not (And x y));
    or_factor:        (Or (And x y) (And x z)) <=> (And x (Or y z));

    xor_self:         (Xor x x) => 0;
    xor_zero:         (Xor x 0) => x;
    xor_ones:         (Xor x {-1}) => (Not x);
    xor_constants:    (Xor (Xor x k) m) => (Xor x (Xor k m));
    xor_undoes:       (Xor (Xor x y) y) => x;
    not_not:          (Not (Not x)) => x;

    shl_zero:         (Shl x 0) => x;
    ushr_zero:        (UShr x 0) => x;
    sshr_zero:        (SShr x 0) => x;
    sshr_unsigned:    (SShr x y) => (UShr x y), if (SLe 0 x);
    shl_shl:          (Shl (Shl x k) m) => (Shl x (IAdd k m)), if (ULt (IAdd k m) WIDTH), if (ULt (Or k m) WIDTH);
    ushr_ushr:        (UShr (UShr x k) m) => (UShr x (IAdd k m)), if (ULt (IAdd k m) WIDTH), if (ULt (Or k m) WIDTH);
    shl_product:      (Shl (IMul x k) m) => (IMul x (Shl k m)), if (ULt m WIDTH);
    shl_ushr:         (Shl (UShr x k) k) => (And x (Shl {-1} k)), if (ULt k WIDTH);
    ushr_shl:         (UShr (Shl x k) k) => (And x (UShr {-1} k)), if (ULt k WIDTH);
    shl_offset:       (Shl (IAdd x k) m) <=> (IAdd (Shl x m) (Shl k m)), if (ULt m WIDTH);
    ushr_by_sum:      (UShr x (IAdd y k)) <=> (UShr (UShr x y) k), if (ULt y WIDTH), if (ULt k WIDTH), if (ULt (IAdd y k) WIDTH);
    ushr_masked:      (UShr (And x k) m) <=> (And (UShr x m) (UShr k m)), if (ULt m WIDTH);
};
