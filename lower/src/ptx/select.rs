//! What legalization and the e-graph know of PTX: its address spaces, its prices, and the rules that select its
//! instructions.

use shirr_ir::spirv::StorageClass;
use shirr_ir::{Meaning, Op, Scalar, Traits, Type};
use shirr_rewrite::{Candidate, Cost, CostModel, RuleSet, UNAVAILABLE, UNIT, rules};

use super::Arch;
use super::generate::has_instruction;
use crate::legalize::Target;

/// The rules that offer PTX's own instructions.
#[rustfmt::skip]
pub(crate) static RULES: RuleSet = rules! {
    ptx_mad:            (IAdd (IMul x y) z) <=> (IMad x y z);
    ptx_wide_signed:    (IMul [U64 (SConvert [U32 x])] [U64 (SConvert [U32 y])]) <=> (SMulWide x y);
    ptx_wide_unsigned:  (IMul [U64 (UConvert [U32 x])] [U64 (UConvert [U32 y])]) <=> (UMulWide x y);
    ptx_scale_signed:   (IMul [U64 (SConvert [U32 x])] k) <=> (SMulWide x [U32 (UConvert k)]), if (ULe k {i32::MAX});
    ptx_scale_unsigned: (IMul [U64 (UConvert [U32 x])] k) <=> (UMulWide x [U32 (UConvert k)]), if (ULe k {u32::MAX});
    ptx_high_signed:    (UConvert (UShr (SMulWide x y) 32)) <=> (SMulHigh x y);
    ptx_high_unsigned:  (UConvert (UShr (UMulWide x y) 32)) <=> (UMulHigh x y);
    ptx_dot_unsigned:   (IAdd (UDot [U32 x] y) [U32 z]) <=> (DotAdd @0 x y z);
    ptx_dot_mixed:      (IAdd (SUDot [U32 x] y) [U32 z]) <=> (DotAdd @1 x y z);
    ptx_dot_signed:     (IAdd (SDot [U32 x] y) [U32 z]) <=> (DotAdd @3 x y z);

    ptx_low_byte:       (UConvert [U8 (UConvert [U32 x])]) <=> (And x 0xff);
    ptx_low_short:      (UConvert [U16 (UConvert [U32 x])]) <=> (And x 0xffff);
    ptx_byte_to_float:  (UToF [U8 (UConvert [U32 x])]) => (UToF x), if (ULe x 0xff);
    ptx_field:          (And (UShr [U32 x] k) m) <=> (UBitExtract x k (BitCount m)),
                            if (IEq (And m (IAdd m 1)) 0), if (ULt k 32), if (ULe (IAdd k (BitCount m)) 32);
    ptx_signed_field:   (SShr (Shl [U32 x] k) m) <=> (SBitExtract x (ISub m k) (ISub 32 m)),
                            if (ULe k m), if (ULt m 32);
    ptx_insert:         (Or [U32 x] (Shl (And y m) k)) <=> (BitInsert x y k (BitCount m)),
                            if (IEq (And m (IAdd m 1)) 0), if (ULt k 32), if (ULe (IAdd k (BitCount m)) 32),
                            if (IEq (And x (Shl m k)) 0);
    ptx_signed_byte:    (SBitExtract [U32 x] [U32 k] 8) <=> (Permute x 0 (IAdd (IMul (UShr k 3) 0x1111) 0x8880)),
                            if (IEq (And k {!24}) 0);
    ptx_join_halves:    (Or (And [U32 x] 0xffff) (Shl y 16)) <=> (Permute x y 0x5410);
    ptx_swap_halves:    (Or (UShr [U32 x] 16) (Shl y 16)) <=> (Permute x y 0x5432);
    ptx_choose_bits:    (Or (And [U32 x] y) (And (Not x) z)) <=> (Logic3 @0xca x y z);
    ptx_choose_xor:     (Xor (And [U32 x] y) (And (Not x) z)) <=> (Logic3 @0xca x y z);
    ptx_xor_three:      (Xor (Xor [U32 x] y) z) <=> (Logic3 @0x96 x y z);

    ptx_fma:            (FAdd (FMul x y) z) <=> (FMad x y z), needs ROUNDING;
    ptx_reciprocal:     (FDiv 1 x) <=> (Reciprocal x);
    ptx_divide:         (FDiv [F32 x] y) <=> (FMul x (Reciprocal y)), needs ROUNDING;
    ptx_saturate:       (FMin (FMax x 0) 1) <=> (Saturate x);
    ptx_saturate_nan:   (NMin (NMax x 0) 1) <=> (Saturate x);
};

/// The price of what the assembler folds into a neighbour, so that of two equal forms the shorter wins.
const FREE: Cost = 1;
/// A reciprocal, root, exponential or the like: one instruction, on a slower unit.
const SLOW: Cost = UNIT * 3 / 2;
/// The most bytes that one load or store moves.
const MAX_ACCESS_BYTES: u32 = 16;

impl Target for Arch {
    fn offset_type(&self, space: StorageClass) -> Option<Type> {
        use StorageClass::*;
        match space {
            StorageBuffer | Uniform | PhysicalStorageBuffer => Some(Type::U64),
            Workgroup | Function | Private | PushConstant => Some(Type::U32),
            _ => None,
        }
    }

    fn can_access(&self, space: StorageClass, vector: Type, alignment: u32) -> bool {
        let bytes = vector.scalar().map_or(0, Scalar::bytes) * vector.lanes();
        self.offset_type(space).is_some() && bytes.is_power_of_two() && bytes <= alignment.min(MAX_ACCESS_BYTES)
    }

    fn is_native(&self, op: Op, result: Type, operand: Type) -> bool {
        has_instruction(op, result, operand, *self)
    }
}

/// Prices are in the machine instructions that `ptxas` makes of each.
impl CostModel for Arch {
    fn price(&self, &Candidate { op, ty, args, .. }: &Candidate) -> Cost {
        use Op::*;
        let main = args.get(usize::from(op == Select)).map_or(ty, |arg| arg.ty);
        let by_constant = args.get(1).is_some_and(|arg| arg.constant);
        let is_byte = || args[args.len() - 2..].iter().all(|arg| arg.splat.is_some_and(|bits| bits % 8 == 0));
        let price = match op {
            Construct | Extract | Copy | Combine | ImageOf | Access | Offset | PointerCast => return FREE,
            Splat | Shuffle | Insert | ExtractDynamic | InsertDynamic => return UNAVAILABLE,
            _ if matches!(op.info().meaning, Meaning::Elsewhere) => return UNIT,
            _ if !self.is_native(op, ty, main) || (op.is(Traits::LANEWISE) && ty.is_vector()) => return UNAVAILABLE,
            FNeg | FAbs | Bitcast | Repack => return FREE,
            UConvert if ty < main => return FREE,
            Saturate => UNIT / 4,
            // A constant term may belong in an address mode, and the assembler fuses it where it does not.
            IMad if args[2].constant || ty == Type::U64 => 4 * UNIT,
            IMul if ty == Type::U64 => 2 * UNIT,
            UMulWide | SMulWide => return UNIT,
            UDiv | SDiv | URem | SRem if by_constant => 3 * UNIT,
            UDiv | SDiv | URem | SRem => 18 * UNIT,
            UBitExtract | BitInsert if is_byte() => UNIT,
            UBitExtract | SBitExtract | BitInsert if args[args.len() - 2..].iter().all(|arg| arg.constant) => {
                2 * UNIT + FREE
            }
            UBitExtract | SBitExtract | BitInsert => 5 * UNIT,
            LowestBit => 2 * UNIT,
            FDiv => SLOW + UNIT + FREE,
            Reciprocal | Sqrt | Rsqrt | Exp2 | Log2 => SLOW,
            Sin | Cos => SLOW + UNIT,
            _ => UNIT,
        };
        if ty == Type::U64 || main == Type::U64 { 2 * price } else { price }
    }

    fn rules(&self) -> &[&'static RuleSet] {
        static SETS: [&RuleSet; 1] = [&RULES];
        &SETS
    }
}
