//! What DXIL has, what it costs, and the rules that offer its compound operations.

use shirr_ir::spirv::StorageClass;
use shirr_ir::{Op, Scalar, Traits, Type};
use shirr_rewrite::{Candidate, CandidateArg, Cost, CostModel, RuleSet, UNAVAILABLE, UNIT, rules};

use super::buffers::is_buffer;
use super::{DxOp, ShaderModel};
use crate::legalize::Target;

/// The rules that select DXIL's compound operations.
pub static RULES: RuleSet = rules! {
    dxil_fmad:           (FAdd (FMul a b) c) <=> (FMad a b c), needs ROUNDING;
    dxil_fmad_subtract:  (FSub (FMul a b) k) <=> (FMad a b (FNeg k)), needs ROUNDING;
    dxil_fmad_from:      (FSub c (FMul a k)) <=> (FMad a (FNeg k) c), needs ROUNDING;
    dxil_dot2:           (FAdd (FMul a c) (FMul b d)) <=> (Dot2 a b c d), needs ROUNDING;
    dxil_dot3:           (FAdd (Dot2 a b x y) (FMul c z)) <=> (Dot3 a b c x y z), needs ROUNDING;
    dxil_dot4:           (FAdd (Dot3 a b c x y z) (FMul d w)) <=> (Dot4 a b c d x y z w), needs ROUNDING;
    dxil_saturate:       (FMin (FMax x 0) 1) <=> (Saturate x), needs ZERO_SIGN;
    dxil_saturate_nan:   (NMin (NMax x 0) 1) <=> (Saturate x);
    dxil_imad:           (IAdd (IMul a b) c) <=> (IMad a b c);
    dxil_dot_unsigned:   (IAdd (UDot [U32 x] y) [U32 z]) <=> (DotAdd @0 x y z);
    dxil_dot_signed:     (IAdd (SDot [U32 x] y) [U32 z]) <=> (DotAdd @3 x y z);
    dxil_ubfe:           (And (UShr [U32 x] k) m) <=> (UBitExtract x k (BitCount m)),
                             if (IEq (And m (IAdd m 1)) 0), if (ULt k WIDTH), if (ULt (IAdd k (BitCount m)) WIDTH);
    dxil_ibfe:           (SShr (Shl [U32 x] k) m) <=> (SBitExtract x (ISub m k) (ISub WIDTH m)), if (ULe k m), if (ULt m WIDTH);
};

/// DXIL, as legalization and the e-graph see it.
pub(super) struct Dxil {
    /// The newest shader model whose operations may be used.
    pub model: ShaderModel,
}

/// Whether LLVM has an instruction for this op.
pub(super) fn is_instruction(op: Op) -> bool {
    use Op::*;
    matches!(op, IAdd | ISub | IMul | UDiv | SDiv | URem | SRem | And | Or | Xor | Shl | UShr | SShr)
        || matches!(op, FAdd | FSub | FMul | FDiv | Select | IEq | INe | ULt | ULe | SLt | SLe)
        || matches!(op, FEq | FNe | FLt | FLe | FUnordEq | FUnordNe | FUnordLt | FUnordLe)
        || matches!(op, Bitcast | UConvert | SConvert | FConvert | UToF | SToF | FToU | FToS)
}

/// The operation that gives `result` from `operand`, for an op that is no instruction.
pub(super) fn operation(op: Op, result: Type, operand: Type) -> Option<DxOp> {
    let converts = matches!(op, Op::BitCount | Op::ToHalfBits | Op::FromHalfBits);
    DxOp::implementing(op, operand.scalar()?).filter(|_| !converts || result.scalar().is_some_and(|to| to.bits() == 32))
}

impl Target for Dxil {
    fn offset_type(&self, space: StorageClass) -> Option<Type> {
        is_buffer(space).then_some(Type::U32)
    }

    fn can_access(&self, space: StorageClass, vector: Type, alignment: u32) -> bool {
        is_buffer(space)
            && match vector.scalar().map_or(0, Scalar::bits) {
                8 => vector.lanes() == 4 && alignment >= 4,
                bits => matches!(bits, 16 | 32),
            }
    }

    fn is_native(&self, op: Op, result: Type, operand: Type) -> bool {
        const PAIR: Type = Type::U32.with_lanes(2);
        let words = (result, operand) == (Type::U32, Type::U32);
        match op {
            _ if result == Type::U8 || operand == Type::U8 => matches!(op, Op::UConvert | Op::SConvert | Op::Select),
            Op::Repack => matches!((result, operand), (Type::F64, PAIR) | (PAIR, Type::F64)),
            Op::SDot | Op::UDot | Op::DotAdd => words && self.model >= DxOp::Dot4AddI8Packed.info().since,
            Op::UHighestBit | Op::SHighestBit | Op::UBitExtract | Op::SBitExtract | Op::BitInsert => words,
            _ if !operand.is_scalar() => false,
            Op::Not | Op::INeg | Op::FNeg => true,
            _ => is_instruction(op) || operation(op, result, operand).is_some(),
        }
    }
}

impl CostModel for Dxil {
    /// Drivers compile DXIL again, so prices are those of what they make of it. Of two forms that come to the same, the
    /// one with fewer instructions is a little cheaper.
    fn price(&self, candidate: &Candidate) -> Cost {
        let Candidate { op, ty, args, .. } = *candidate;
        let operand = args.get(usize::from(op == Op::Select)).map_or(ty, |arg| arg.ty);
        let is_arithmetic = op.is(Traits::LANEWISE) || !matches!(op.info().meaning, shirr_ir::Meaning::Elsewhere);
        // These two are lowered before selection.
        let is_late = matches!(op, Op::UHighestBit | Op::SHighestBit | Op::Repack);
        if is_arithmetic && (is_late || !self.is_native(op, ty, operand)) {
            return UNAVAILABLE;
        }
        let is_zero =
            |arg: &CandidateArg| arg.splat.zip(ty.scalar()).is_some_and(|(bits, lane)| lane.decode(bits) == 0.0);
        let sixteenths = match op {
            Op::Splat | Op::Shuffle | Op::Insert | Op::ExtractDynamic | Op::InsertDynamic => return UNAVAILABLE,
            // Drivers drop a plain product with zero, and all that feeds it, but not one inside an operation.
            Op::FMad | Op::Dot2 | Op::Dot3 | Op::Dot4 if args.iter().any(is_zero) => return UNAVAILABLE,
            Op::Construct | Op::Offset => 0,
            Op::Extract | Op::Bitcast | Op::Access => 4,
            Op::FNeg | Op::FAbs | Op::Saturate => 10,
            Op::FMad | Op::Fma => 17,
            Op::Dot2 => 30,
            Op::Dot3 => 44,
            Op::Dot4 => 58,
            Op::IMul => 24,
            Op::IMad => 28,
            Op::UDiv | Op::URem | Op::SDiv | Op::SRem if args[1].constant => 64,
            Op::UDiv | Op::URem | Op::SDiv | Op::SRem => 320,
            Op::Sqrt | Op::Rsqrt | Op::Exp2 | Op::Log2 | Op::Sin | Op::Cos => 48,
            Op::FDiv if args[0].splat == ty.scalar().map(|scalar| scalar.encode(1.0)) => 48,
            Op::FDiv => 56,
            Op::Tan | Op::Asin | Op::Acos | Op::Atan | Op::Sinh | Op::Cosh | Op::Tanh => 160,
            Op::Load | Op::MachineGuarded => 128,
            _ => 16,
        };
        sixteenths * UNIT / 16
    }

    fn rules(&self) -> &[&'static RuleSet] {
        static SETS: [&RuleSet; 1] = [&RULES];
        &SETS
    }
}
