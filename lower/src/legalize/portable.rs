//! Ops that the table defines only by their value, built from simpler ones within Vulkan's precision.

use std::f64::consts::{FRAC_PI_2, LN_2, PI};

use shirr_ir::{Op, Scalar, Term, term};

/// How to build an op. Its operands are `a` to `d`, and an offset or count has the type of `a`. The steps give `x`,
/// `y`, `z`, `w`, `k`, `m` and `n` in turn, and the last one gives the result.
pub(crate) struct Recipe {
    op: Op,
    /// The types of operand that it serves; empty for all.
    operands: &'static [Scalar],
    /// Whether it works only if every rounding stays.
    pub is_exact: bool,
    pub steps: &'static [Term],
}

/// The recipe for `op` on an `operand`.
pub(crate) fn recipe(op: Op, operand: Scalar) -> Option<&'static Recipe> {
    RECIPES.iter().find(|recipe| recipe.op == op && (recipe.operands.is_empty() || recipe.operands.contains(&operand)))
}

macro_rules! recipes {
    ($($is_exact:literal { $($op:ident [$($operand:ident)*] = $($step:tt),+;)* })*) => {
        &[$($(Recipe { op: Op::$op, operands: &[$(Scalar::$operand),*], is_exact: $is_exact, steps: &[$(term!($step)),+] },)*)*]
    };
}

const SIGN: u32 = 1 << 31;
const TWO_TO_52: f64 = (1u64 << 52) as f64;

static RECIPES: &[Recipe] = recipes! {
    true {
        Select [Bool] = (Or (And a b) (And (Not a) c));
        IEq [Bool] = (Not (Xor a b));
        Not [] = (Xor a {-1});
        INe [] = (Not (IEq a b));
        UMin [] = (Select (ULt a b) a b);
        UMax [] = (Select (ULt a b) b a);
        SMin [] = (Select (SLt a b) a b);
        SMax [] = (Select (SLt a b) b a);

        UBitExtract [] = (Select (IEq c 0) 0 (And (UShr a b) (UShr {-1} (ISub WIDTH c))));
        SBitExtract [] = (ISub WIDTH c), (Select (IEq c 0) 0 (SShr (Shl a (ISub x b)) x));
        BitInsert [] = (Select (IEq d 0) 0 (Shl (UShr {-1} (ISub WIDTH d)) c)),
            (Select (IEq d 0) a (Or (And a (Not x)) (And (Shl b c) x)));
        BitReverse [U8] = (UShr (BitReverse [U32 (UConvert a)]) 24);
        BitReverse [U16] = (UShr (BitReverse [U32 (UConvert a)]) 16);
        BitReverse [U64] = (BitReverse [U32 (UConvert a)]), (BitReverse [U32 (UConvert (UShr a 32))]),
            (Or (Shl [U64 (UConvert x)] 32) [U64 (UConvert y)]);
        BitCount [U64] = (IAdd [U32 (BitCount [U32 (UConvert a)])] [U32 (BitCount [U32 (UConvert (UShr a 32))])]);
        UHighestBit [U64] = [U32 (UConvert (UShr a 32))],
            (Select (IEq x 0) (UHighestBit [U32 (UConvert a)]) (IAdd (UHighestBit x) 32));
        SHighestBit [] = (UHighestBit (Xor a (Select (SLt a 0) {-1} 0)));
        LowestBit [] = (UHighestBit (And a (ISub 0 a)));
        // Long multiplication of half words: `x` is their width and `y` their mask.
        UMulHigh [] = (UShr WIDTH 1), (UShr {-1} x),
            (IAdd (IMul (UShr a x) (And b y)) (UShr (IMul (And a y) (And b y)) x)),
            (IAdd (IMul (And a y) (UShr b x)) (And z y)),
            (IAdd (IAdd (IMul (UShr a x) (UShr b x)) (UShr z x)) (UShr w x));
        SMulHigh [] = (ISub (ISub (UMulHigh a b) (Select (SLt a 0) b 0)) (Select (SLt b 0) a 0));

        FNe [] = (Or (FLt a b) (FLt b a));
        IsNan [] = (FUnordNe a a);
        IsInf [] = (FEq (FAbs a) {f64::INFINITY});
        FNeg [] = (FSub {-0.0} a);
        FAbs [] = (Select (FLe a 0) (FSub 0 a) a);
        NMin [] = (Select (Or (FLt b a) (IsNan a)) b a);
        NMax [] = (Select (Or (FLt a b) (IsNan a)) b a);
        ToHalfBits [F32] = [U32 (UConvert [U16 (Bitcast [F16 (FConvert a)])])];
        FromHalfBits [U32] = [F32 (FConvert [F16 (Bitcast [U16 (UConvert a)])])];

        // A sum with 2^52 has no room for a fraction.
        RoundEven [F64] = (FAbs a), (FSub (FAdd x {TWO_TO_52}) {TWO_TO_52}),
            (Select (And (FLt 0 x) (FLt x {TWO_TO_52})) (Select (FLt a 0) (FNeg y) y) a);
        Floor [F64] = (RoundEven a), (Select (FLt a x) (FSub x 1) x);
        Ceil [F64] = (FNeg (Floor (FNeg a)));
        Trunc [F64] = (Floor (FAbs a)), (Select (FEq a 0) a (Select (FLt a 0) (FNeg x) x));

        // The power of two comes in two halves, so that each is a normal number or, far down, zero.
        Ldexp [F32] = (SClamp [U32 (SConvert b)] {-254} 254), (SShr x 1),
            (FMul (FMul a [F32 (Bitcast (Shl (IAdd y 127) 23))]) [F32 (Bitcast (Shl (IAdd (ISub x y) 127) 23))]);
        Ldexp [F64] = (SClamp [U64 (SConvert b)] {-2046} 2046), (SShr x 1),
            (FMul (FMul a [F64 (Bitcast (Shl (IAdd y 1023) 52))]) [F64 (Bitcast (Shl (IAdd (ISub x y) 1023) 52))]);
        // A subnormal number is scaled up first.
        Significand [F32] = (Select (FLt (FAbs a) {f32::MIN_POSITIVE}) (FMul a {TWO_TO_52}) a),
            (Select (FEq x 0) x [F32 (Bitcast (Or (And [U32 (Bitcast x)] {!(0xff_u32 << 23)}) {126 << 23}))]);
        Significand [F64] = (Select (FLt (FAbs a) {f64::MIN_POSITIVE}) (FMul a {TWO_TO_52}) a),
            (Select (FEq x 0) x [F64 (Bitcast (Or (And [U64 (Bitcast x)] (Not {0x7ff_u64 << 52})) {1022_u64 << 52}))]);
        Exponent [F32] = (FLt (FAbs a) {f32::MIN_POSITIVE}), (Select x (FMul a {TWO_TO_52}) a),
            (Select (FEq y 0) 0 (ISub (And (UShr [U32 (Bitcast y)] 23) 0xff) (Select x {126 + 52} 126)));
        Exponent [F64] = (FLt (FAbs a) {f64::MIN_POSITIVE}), (Select x (FMul a {TWO_TO_52}) a),
            (Select (FEq y 0) 0 (ISub (And (UShr [U64 (Bitcast y)] 52) 0x7ff) (Select x {1022 + 52} 1022)));
        // Two steps of Newton's method from the single-precision root, on a number scaled to near one.
        Sqrt [F64] = (SShr [U32 (Exponent a)] 1), (Ldexp a (IMul x {-2})), [F64 (FConvert (Sqrt [F32 (FConvert y)]))],
            (FMul (FAdd z (FDiv y z)) 0.5), (FMul (FAdd w (FDiv y w)) 0.5),
            (Select (Or (FEq a 0) (FEq a {f64::INFINITY})) a (Ldexp k x));
    }
    false {
        FMin [] = (NMin a b);
        FMax [] = (NMax a b);
        Fma [] = (FMad a b c);
        Rsqrt [F32 F64] = (FDiv 1 (Sqrt a));
        Tan [F32] = (FDiv (Sin a) (Cos a));
        // An odd polynomial on [0, 1] (Abramowitz and Stegun, 4.4.49), reflected for larger arguments.
        Atan [F32] = (FLt 1 (FAbs a)), (Select x (FDiv 1 a) a), (FMul y y),
            (FMad (FMad (FMad (FMad z 0.0028662257 {-0.0161657367}) z 0.0429096138) z {-0.0752896400}) z 0.1065626393),
            (FMul (FMad (FMad (FMad (FMad w z {-0.1420889944}) z 0.1999355085) z {-0.3333314528}) z 1) y),
            (Select x (FSub (Select (FLt a 0) {-FRAC_PI_2} {FRAC_PI_2}) k) k);
        Atan2 [F32] = (Atan (Select (FEq a 0) a (FDiv a b))),
            [F32 (Bitcast (Or (And [U32 (Bitcast a)] {SIGN}) {(PI as f32).to_bits()}))],
            (Select (SLt [U32 (Bitcast b)] 0) (FAdd x y) x);
        Asin [F32] = (Atan (FMul a (Rsqrt (FMul (FSub 1 a) (FAdd 1 a)))));
        Acos [F32] = (FMul (Atan (Sqrt (FDiv (FSub 1 a) (FAdd 1 a)))) 2);
        // Near zero the exponentials cancel, so the start of the series stands in.
        Sinh [F32] = (FMul a a), (FMul (FSub (Exp a) (Exp (FNeg a))) 0.5),
            (Select (FLt x 0.0625) (FMul (FMad (FMad x {1.0 / 120.0} {1.0 / 6.0}) x 1) a) y);
        Cosh [F32] = (FMul (FAdd (Exp a) (Exp (FNeg a))) 0.5);
        Tanh [F32] = (FMul a a), (FSub 1 (FDiv 2 (FAdd (Exp (FAdd a a)) 1))),
            (Select (FLt x 0.015625) (FMul (FMad (FMad x {2.0 / 15.0} {-1.0 / 3.0}) x 1) a) y);
        // Far out the root is as large as the argument, and the square would overflow.
        Asinh [F32] = (FAbs a), (FLt 4096 x),
            (FAdd (Log (Select y x (FAdd x (Sqrt (FMad a a 1))))) (Select y {LN_2} 0)), (Select (FLt a 0) (FNeg z) z);
        Acosh [F32] = (FLt 4096 a),
            (FAdd (Log (Select x a (FAdd a (Sqrt (FMul (FSub a 1) (FAdd a 1)))))) (Select x {LN_2} 0));
        Atanh [F32] = (FMul (Log (FDiv (FAdd 1 a) (FSub 1 a))) 0.5);
    }
};
