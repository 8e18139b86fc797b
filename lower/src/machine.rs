//! The cost models of the first e-graph run, which sees vectors and matrices.

use shirr_ir::{Op, Scalar};
use shirr_rewrite::{Candidate, CandidateArg, Cost, CostModel, UNIT};

/// The price of what a driver gets for nothing, so that of two equal forms the shorter wins.
const FREE: Cost = 1;
/// A reciprocal, root, exponential or the like: one instruction, on a slower unit.
const SLOW: Cost = UNIT * 3 / 2;

/// What a driver makes of an instruction: scalar instructions after fusing, with negation, absolute value, saturation
/// and moves for free. The prices follow the code that Mesa's RADV emits for AMD's RDNA 2.
#[derive(Clone, Copy, Debug, Default)]
pub struct Machine;

fn is_float(arg: &CandidateArg, number: f64) -> bool {
    arg.ty.scalar().is_some_and(|scalar| arg.splat == Some(scalar.encode(number)))
}

/// The price of each lane of a lanewise op.
fn lane_price(&Candidate { op, args, uniform, ty, .. }: &Candidate) -> Cost {
    use Op::*;
    let by_constant = args.get(1).is_some_and(|arg| arg.constant);
    let fed_by =
        |ops: &[Op]| args.iter().filter(|arg| arg.op.is_some_and(|op| ops.contains(&op))).map(|arg| arg.shared).min();
    // Two fusions of one product cost more than one, but less than two sums on top of it.
    let fused = |ops: &[Op]| fed_by(ops).map_or(UNIT, |shared| if shared { UNIT / 2 } else { FREE });
    let price = match op {
        FNeg | FAbs | Bitcast | Copy => FREE,
        FAdd | FSub if args.iter().any(|arg| arg.op == Some(FMul) && arg.trivial_lanes > 0) => FREE,
        FAdd | FSub => fused(&[FMul, FDiv, Normalize]),
        FClamp if is_float(&args[1], 0.0) && is_float(&args[2], 1.0) && args[0].op.is_some() => UNIT / 4,
        IMul if args[1].splat.is_some_and(u64::is_power_of_two) => UNIT,
        IMul | UMulHigh | SMulHigh => UNIT * 5 / 4,
        UDiv | URem if by_constant => 4 * UNIT,
        SDiv | SRem | SMod if by_constant => 7 * UNIT,
        UDiv | URem => 20 * UNIT,
        SDiv | SRem | SMod => 28 * UNIT,
        Sqrt | Rsqrt | Exp2 | Log2 => SLOW,
        Sin | Cos | Exp | Log => SLOW + UNIT,
        Pow => 2 * SLOW + UNIT,
        Mix if args[2].op == Some(Select) && args[2].trivial_lanes > 0 => FREE,
        Mix if !(args[0].constant && args[1].constant) => 2 * UNIT,
        Step => 3 * UNIT,
        FSign | IAbs | ISign => 2 * UNIT,
        FMod | FRem | SmoothStep | Tan => 5 * UNIT,
        Asin | Acos | Atan | Atan2 | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh => 12 * UNIT,
        _ => UNIT,
    };
    match ty.scalar() {
        Some(Scalar::U64 | Scalar::F64) => 2 * price,
        // Uniform integers run on the scalar unit, beside the vector one.
        Some(Scalar::U32) if uniform && price >= UNIT => price - 2,
        _ => price,
    }
}

impl CostModel for Machine {
    fn price(&self, candidate: &Candidate) -> Cost {
        use Op::*;
        let Candidate { op, ty, args, .. } = *candidate;
        let size = |arg: usize| args[arg].ty.lanes() * args[arg].ty.columns();
        let trivial = args.iter().map(|arg| arg.trivial_lanes).max().unwrap_or(0);
        match op {
            FDiv => {
                let reciprocals = if args[1].op == Some(Splat) { 1 } else { ty.lanes() };
                reciprocals * SLOW + if is_float(&args[0], 1.0) { 0 } else { ty.lanes() * UNIT }
            }
            FMul => (ty.lanes() - trivial) * lane_price(candidate) + FREE,
            Dot => (size(0) - trivial).max(1) * UNIT,
            MatrixTimesVector => {
                (size(0) - args[0].trivial_lanes).min(size(0) - ty.lanes() * args[1].trivial_lanes) * UNIT + FREE
            }
            _ if op.is(shirr_ir::Traits::LANEWISE) => ty.lanes() * lane_price(candidate),
            MatrixTimesScalar => size(0) * UNIT,
            VectorTimesMatrix => size(1) * UNIT,
            MatrixTimesMatrix => size(0) * ty.columns() * UNIT,
            OuterProduct => size(0) * size(1) * UNIT,
            Length => size(0) * UNIT + SLOW,
            Distance | Normalize => 2 * size(0) * UNIT + SLOW,
            Cross | Reflect | FaceForward | Refract | Determinant => 2 * size(0) * UNIT,
            Inverse => 6 * size(0) * UNIT,
            Access | Construct | Splat | Extract | Insert | Shuffle | Transpose | Repack | Combine | ImageOf | Copy => {
                FREE
            }
            ExtractDynamic | InsertDynamic => 2 * size(0) * UNIT,
            _ => UNIT,
        }
    }
}
