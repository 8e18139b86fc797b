//! The cost model of `-Os`: how many SPIR-V instructions there are.

use shirr_ir::{Op, Spelling};
use shirr_rewrite::{Candidate, Cost, CostModel, RuleSet, UNAVAILABLE, UNIT, rules};

use crate::Machine;

/// Instructions that do the work of several. Drivers fuse these themselves, so they are only worth it for size.
#[rustfmt::skip]
pub static RULES: RuleSet = rules! {
    fuse_sum:         (FAdd (FMul x y) z) <=> (Fma x y z), needs ROUNDING;
    fuse_offset:      (FSub (FMul x y) k) <=> (Fma x y (FNeg k)), needs ROUNDING;
    fuse_difference:  (FSub z (FMul x k)) <=> (Fma x (FNeg k) z), needs ROUNDING;
    mix_by_weights:   (FAdd (FMul x (FSub 1 z)) (FMul y z)) <=> (Mix x y z), needs ROUNDING;
    sclamp_reversed:  (SMax (SMin x m) k) <=> (SClamp x k m), if (SLe k m);
    step_spelled:     (Select (FLt x y) [F32 0] 1) <=> (Step y [F32 x]);
    rsqrt_spelled:    (FDiv 1 (Sqrt x)) <=> (Rsqrt x), needs ROUNDING;
    normalize_scaled: (FMul x (Splat (FDiv 1 (Length x)))) <=> (Normalize x), needs ROUNDING;
    normalize_rsqrt:  (FMul x (Splat (Rsqrt (Dot x x)))) <=> (Normalize x), needs ROUNDING;
};

/// Counts SPIR-V instructions. Of two forms that are equally long, the one that runs faster is cheaper.
#[derive(Clone, Copy, Debug, Default)]
pub struct Size;

impl CostModel for Size {
    fn price(&self, candidate: &Candidate) -> Cost {
        const INSTRUCTION: Cost = 4 * UNIT;
        let Candidate { op, args, .. } = *candidate;
        let own = match (op, op.info().spelling) {
            (_, Spelling::Machine) => return UNAVAILABLE,
            (_, Spelling::CorePart(..) | Spelling::GlslPart(..)) => 2 * INSTRUCTION,
            // A splat is paid for by the users that cannot take its scalar.
            (Op::Splat, _) => 1,
            _ => INSTRUCTION,
        };
        let splats = args.iter().skip(usize::from(op == Op::Select)).filter(|arg| arg.op == Some(Op::Splat));
        let splats = splats.skip(usize::from(op == Op::FMul)).map(|arg| INSTRUCTION >> u32::from(arg.shared));
        own + splats.sum::<Cost>() + (Machine.price(candidate) / UNIT).min(UNIT / 2)
    }

    fn rules(&self) -> &[&'static RuleSet] {
        static SETS: [&RuleSet; 1] = [&RULES];
        &SETS
    }
}
