//! Vectors and matrices: the order of matrix chains, linear maps, lengths and directions.

use crate::{RuleSet, rules};

#[rustfmt::skip]
pub(super) static RULES: RuleSet = rules! {
    chain_to_vector:   (MatrixTimesVector (MatrixTimesMatrix a b) x) <=> (MatrixTimesVector a (MatrixTimesVector b x)), needs ROUNDING ZERO_SIGN;
    chain_from_vector: (VectorTimesMatrix x (MatrixTimesMatrix a b)) <=> (VectorTimesMatrix (VectorTimesMatrix x a) b), needs ROUNDING ZERO_SIGN;
    chain_constants:   (MatrixTimesVector k (MatrixTimesVector m x)) <=> (MatrixTimesVector (MatrixTimesMatrix k m) x), needs ROUNDING ZERO_SIGN;
    scaled_matrix:     (MatrixTimesVector (MatrixTimesScalar a y) x) <=> (FMul (MatrixTimesVector a x) (Splat y)), needs ROUNDING ZERO_SIGN;
    transposed_map:    (MatrixTimesVector (Transpose a) x) <=> (VectorTimesMatrix x a), needs ROUNDING;
    transposed_row:    (VectorTimesMatrix x (Transpose a)) <=> (MatrixTimesVector a x), needs ROUNDING;
    transpose_twice:   (Transpose (Transpose a)) => a;

    dot_normalized:    (Dot (Normalize x) y) <=> (FMul (Dot x y) (Rsqrt (Dot x x))), needs ROUNDING ZERO_SIGN;
    dot_of_sum:        (Dot (FAdd x z) y) <=> (FAdd (Dot x y) (Dot z y)), needs ROUNDING ZERO_SIGN;
    dot_negated:       (Dot (FNeg x) y) <=> (FNeg (Dot x y)), needs ZERO_SIGN;
    normalize_scaled:  (FMul (Normalize x) (Splat y)) <=> (FMul x (Splat (FMul y (Rsqrt (Dot x x))))), needs ROUNDING;
    flip_if:           (Select (Splat c) (FNeg x) x) => (FMul x (Splat (Select c {-1} 1)));
    flip_unless:       (Select (Splat c) x (FNeg x)) => (FMul x (Splat (Select c 1 {-1})));
    normalize_negated: (Normalize (FNeg x)) => (FNeg (Normalize x));
    normalize_spelled: (FDiv x (Splat (Length x))) <=> (Normalize x), needs ROUNDING;
    length_squared:    (FMul (Length x) (Length x)) => (Dot x x), needs ROUNDING;
    length_difference: (Length (FSub x y)) <=> (Distance x y);
    length_max:        (FMax (Length x) (Length y)) <=> (Sqrt (FMax (Dot x x) (Dot y y))), needs ROUNDING;
    length_power:      (Pow (Length x) y) <=> (Pow (Dot x x) (FMul y 0.5)), needs ROUNDING;
    length_in_divisor: (FDiv y (Length x)) <=> (FMul y (Rsqrt (Dot x x))), needs ROUNDING;
    mix_reversed_splat: (Mix x y (Splat (FSub 1 z))) <=> (Mix y x (Splat z)), needs ROUNDING ZERO_SIGN;
    length_below:      (FLt (Length x) k) <=> (FLt (Dot x x) (FMul k k)), if (FLt 0 k), needs ROUNDING;
    length_within:     (FLe (Length x) k) <=> (FLe (Dot x x) (FMul k k)), if (FLt 0 k), needs ROUNDING;
    length_above:      (FLt k (Length x)) <=> (FLt (FMul k k) (Dot x x)), if (FLt 0 k), needs ROUNDING;
    normalize_flip_if: (Normalize (FMul x (Splat (Select c {-1} 1)))) <=> (FMul (Normalize x) (Splat (Select c {-1} 1)));
    normalize_flip_unless: (Normalize (FMul x (Splat (Select c 1 {-1})))) <=> (FMul (Normalize x) (Splat (Select c 1 {-1})));
    length_ratio:      (FMul (FDiv (Length x) y) (FDiv (Length x) y)) <=> (FDiv (Dot x x) (FMul y y)), needs ROUNDING;
    cross_scaled:      (FMul (Cross x y) (Splat z)) <=> (Cross x (FMul y (Splat z))), needs ROUNDING ZERO_SIGN;
    length_opened:     (Length x) <=> (Sqrt (Dot x x));
    normalize_opened:  (Normalize x) <=> (FMul x (Splat (Rsqrt (Dot x x))));
    length_spelled:    (Sqrt (Dot x x)) <=> (Length x);
};
