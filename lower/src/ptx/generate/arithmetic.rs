//! The instruction for each arithmetic op, and how floats round.

use shirr_ir::spirv::{ExecutionMode, FPFastMathMode, FPRoundingMode};
use shirr_ir::{
    Algebra, EntryPoint, Flags, FloatControls, Inst, Kind, Op, Operand as Literal, PAIRED_OPS, Result, Scalar, Term,
    Type, Value, bail, error,
};
use shirr_rewrite::FloatMode;

use super::Generator;
use super::values::{Lanes, Operands};
use crate::legalize::portable;
use crate::ptx::Arch;
use crate::ptx::program::*;

/// How an instruction reads its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reads {
    /// As untyped bits.
    Bits,
    /// As integers whose high bits cannot change the low bits of the result.
    Low,
    Unsigned,
    Signed,
    /// As floats, with a result that needs no rounding.
    Float,
    /// As floats. Unless a rounding is stated, the assembler may fuse the instruction with a neighbour.
    Fusible,
    /// As floats, and the rounding must be stated.
    Rounded,
    /// As floats, with a quick approximate form and a slow correctly rounded one.
    Refinable,
    /// As floats, with only this rounding.
    Only(Rounding),
}

/// The mnemonic of an op, how it reads, and the sum of the operand widths that it takes. A boolean's width is 1.
fn form(op: Op, arch: Arch) -> Option<(&'static str, Reads, u32)> {
    use Reads::*;
    const INTEGERS: u32 = 8 | 16 | 32 | 64;
    const FLOATS: u32 = 16 | 32 | 64;
    let later_floats = if arch.is_ampere_or_later() { FLOATS } else { 32 | 64 };
    Some(match op {
        Op::IAdd => ("add", Low, INTEGERS),
        Op::ISub => ("sub", Low, INTEGERS),
        Op::IMul => ("mul.lo", Low, INTEGERS),
        Op::IMad => ("mad.lo", Low, INTEGERS),
        Op::INeg => ("neg", Low, INTEGERS),
        Op::IAbs => ("abs", Signed, INTEGERS),
        Op::UMulHigh => ("mul.hi", Unsigned, 32 | 64),
        Op::SMulHigh => ("mul.hi", Signed, 32 | 64),
        Op::UMulWide => ("mul.wide", Unsigned, 32),
        Op::SMulWide => ("mul.wide", Signed, 32),
        Op::UDiv => ("div", Unsigned, INTEGERS),
        Op::SDiv => ("div", Signed, INTEGERS),
        Op::URem => ("rem", Unsigned, INTEGERS),
        Op::SRem => ("rem", Signed, INTEGERS),
        Op::UMin => ("min", Unsigned, INTEGERS),
        Op::SMin => ("min", Signed, INTEGERS),
        Op::UMax => ("max", Unsigned, INTEGERS),
        Op::SMax => ("max", Signed, INTEGERS),
        Op::And => ("and", Bits, 1 | INTEGERS),
        Op::Or => ("or", Bits, 1 | INTEGERS),
        Op::Xor => ("xor", Bits, 1 | INTEGERS),
        Op::Not => ("not", Bits, 1 | INTEGERS),
        Op::Logic3 => ("lop3", Bits, 32),
        Op::Permute => ("prmt", Bits, 32),
        Op::Shl => ("shl", Bits, INTEGERS),
        Op::UShr => ("shr", Unsigned, INTEGERS),
        Op::SShr => ("shr", Signed, INTEGERS),
        Op::UBitExtract => ("bfe", Unsigned, INTEGERS),
        Op::SBitExtract => ("bfe", Signed, INTEGERS),
        Op::BitInsert => ("bfi", Bits, INTEGERS),
        Op::BitReverse => ("brev", Bits, 32 | 64),
        Op::BitCount => ("popc", Bits, 32 | 64),
        Op::UHighestBit => ("bfind", Unsigned, INTEGERS),
        Op::SHighestBit => ("bfind", Signed, INTEGERS),
        Op::IEq => ("setp.eq", Unsigned, INTEGERS),
        Op::INe => ("setp.ne", Unsigned, INTEGERS),
        Op::ULt => ("setp.lt", Unsigned, INTEGERS),
        Op::ULe => ("setp.le", Unsigned, INTEGERS),
        Op::SLt => ("setp.lt", Signed, INTEGERS),
        Op::SLe => ("setp.le", Signed, INTEGERS),
        Op::FEq => ("setp.eq", Float, FLOATS),
        Op::FNe => ("setp.ne", Float, FLOATS),
        Op::FLt => ("setp.lt", Float, FLOATS),
        Op::FLe => ("setp.le", Float, FLOATS),
        Op::FUnordEq => ("setp.equ", Float, FLOATS),
        Op::FUnordNe => ("setp.neu", Float, FLOATS),
        Op::FUnordLt => ("setp.ltu", Float, FLOATS),
        Op::FUnordLe => ("setp.leu", Float, FLOATS),
        Op::FAdd => ("add", Fusible, FLOATS),
        Op::FSub => ("sub", Fusible, FLOATS),
        Op::FMul => ("mul", Fusible, FLOATS),
        Op::Fma | Op::FMad => ("fma", Rounded, FLOATS),
        Op::FNeg => ("neg", Float, FLOATS),
        Op::FAbs => ("abs", Float, later_floats),
        Op::FMin | Op::NMin => ("min", Float, later_floats),
        Op::FMax | Op::NMax => ("max", Float, later_floats),
        Op::Saturate => ("cvt", Float, FLOATS),
        Op::Floor => ("cvt", Only(Rounding::DownInteger), FLOATS),
        Op::Ceil => ("cvt", Only(Rounding::UpInteger), FLOATS),
        Op::Trunc => ("cvt", Only(Rounding::ZeroInteger), FLOATS),
        Op::RoundEven | Op::Round => ("cvt", Only(Rounding::NearestInteger), FLOATS),
        Op::FDiv => ("div", Refinable, 32 | 64),
        Op::Reciprocal => ("rcp", Refinable, 32 | 64),
        Op::Sqrt => ("sqrt", Refinable, 32 | 64),
        Op::Rsqrt => ("rsqrt", Only(Rounding::Approximate), 32 | 64),
        Op::Exp2 => ("ex2", Only(Rounding::Approximate), 32),
        Op::Log2 => ("lg2", Only(Rounding::Approximate), 32),
        Op::Sin => ("sin", Only(Rounding::Approximate), 32),
        Op::Cos => ("cos", Only(Rounding::Approximate), 32),
        _ => return None,
    })
}

/// How to compute an op that the assembler makes about one instruction of, although PTX has none.
fn recipe(op: Op, main: Type) -> Option<&'static Term> {
    let is_fused = matches!(op, Op::IsNan | Op::IsInf | Op::ToHalfBits | Op::FromHalfBits)
        || (matches!(op, Op::IEq | Op::Select) && main.is_bool());
    if is_fused { portable::recipe(op, main.scalar()?)?.steps.first() } else { None }
}

/// Whether an op takes about one instruction. `main` is the type of its first operand, or of a `select`'s second.
pub(in crate::ptx) fn has_instruction(op: Op, ty: Type, main: Type, arch: Arch) -> bool {
    let width = main.scalar().map_or(0, Scalar::bits);
    match op {
        Op::Select | Op::Bitcast | Op::UConvert | Op::SConvert | Op::FConvert | Op::PointerCast => true,
        Op::UToF | Op::SToF | Op::FToU | Op::FToS => true,
        // Where `f16` lacks these, going by way of `f32` beats comparing and selecting.
        Op::FMin | Op::FMax | Op::NMin | Op::NMax => true,
        Op::LowestBit => width >= 32,
        Op::SDot | Op::UDot | Op::SUDot | Op::DotAdd | Op::HalfPair => (ty, main) == (Type::U32, Type::U32),
        Op::PackHalves => arch.is_ampere_or_later(),
        Op::Repack => super::conversions::is_move(ty, main),
        _ => {
            // Widening beforehand lets the e-graph drop most extensions.
            let extends = |reads| matches!(reads, Reads::Unsigned | Reads::Signed) && width < 32;
            form(op, arch).is_some_and(|(_, reads, widths)| widths & width != 0 && !extends(reads))
                || recipe(op, main).is_some()
        }
    }
}

/// The type that an instruction states for `scalar`. Narrow integers are computed in words.
pub(super) fn data_type(reads: Reads, scalar: Scalar) -> DataType {
    use DataType::*;
    let wide = usize::from(scalar.bits() == 64);
    match (reads, scalar) {
        (_, Scalar::Bool) => Pred,
        (Reads::Bits, Scalar::F16) => B16,
        (Reads::Bits, _) => [B32, B64][wide],
        (_, Scalar::F16) => F16,
        (_, Scalar::F32 | Scalar::F64) => [F32, F64][wide],
        (Reads::Low | Reads::Signed, _) => [S32, S64][wide],
        _ => [U32, U64][wide],
    }
}

/// What float instructions must keep.
#[derive(Clone, Copy, Debug)]
pub(super) struct Floats {
    /// Every rounding stays, so nothing is fused, and nothing is approximated that need not be.
    pub exact: bool,
    /// Whether `f32` subnormals must become zero (`true`), must stay (`false`), or may do either.
    flush: Option<bool>,
    /// The sum of the widths that round towards zero.
    truncating: u32,
    /// The instruction's own rounding.
    pub rounding: Option<Rounding>,
}

impl Floats {
    pub(super) fn of(entry: &EntryPoint, float: FloatMode) -> Result<Self> {
        let mut floats = Self { exact: float == FloatMode::Strict, flush: None, truncating: 0, rounding: None };
        for (mode, operands) in &entry.modes {
            match (mode, &operands[..]) {
                (ExecutionMode::ContractionOff | ExecutionMode::FPFastMathDefault, _) => floats.exact = true,
                (ExecutionMode::RoundingModeRTZ, &[Literal::Word(width @ (16 | 32 | 64))]) => {
                    floats.truncating |= width
                }
                (ExecutionMode::DenormPreserve, [Literal::Word(32)]) => floats.flush = Some(false),
                (ExecutionMode::DenormFlushToZero, [Literal::Word(32)]) => floats.flush = Some(true),
                (ExecutionMode::DenormFlushToZero, _) => bail!(Unsupported, "PTX has DenormFlushToZero only for `f32`"),
                _ => {}
            }
        }
        Ok(floats)
    }

    /// With what one instruction adds.
    pub(super) fn at(mut self, inst: &Inst) -> Self {
        self.exact |= inst.flags.intersects(Flags::PRECISE | Flags::FROZEN);
        if inst.imm != 0 && inst.op.has_float_controls() {
            let controls = FloatControls(inst.imm);
            let free = FPFastMathMode::ALLOW_CONTRACT | FPFastMathMode::FAST;
            self.exact |= controls.fast_math().is_some_and(|mode| !mode.intersects(free));
            self.rounding = controls.rounding().map(|mode| match mode {
                FPRoundingMode::RTE => Rounding::Nearest,
                FPRoundingMode::RTZ => Rounding::Zero,
                FPRoundingMode::RTP => Rounding::Up,
                FPRoundingMode::RTN => Rounding::Down,
            });
        }
        self
    }

    /// The direction in which a result rounds.
    pub(super) fn direction(self, result: Scalar) -> Rounding {
        self.rounding.unwrap_or(if self.truncating & result.bits() == 0 { Rounding::Nearest } else { Rounding::Zero })
    }

    /// Whether an instruction on `f32` takes `.ftz`. Only approximations are quicker with it.
    pub(super) fn flushes(self, rounding: Option<Rounding>) -> bool {
        self.flush.unwrap_or(!self.exact && rounding == Some(Rounding::Approximate))
    }

    fn rounding_of(self, reads: Reads, scalar: Scalar) -> Option<Rounding> {
        let direction = self.direction(scalar);
        let free = !self.exact && direction == Rounding::Nearest;
        match reads {
            Reads::Fusible if free => None,
            Reads::Refinable if free && scalar == Scalar::F32 => Some(Rounding::Approximate),
            Reads::Fusible | Reads::Rounded | Reads::Refinable => Some(direction),
            Reads::Only(rounding) => Some(rounding),
            _ => None,
        }
    }
}

impl Generator<'_, '_> {
    /// The value of an op on scalars, or of one that mixes lanes.
    pub(super) fn arithmetic(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Value {
        let main = args.get(usize::from(op == Op::Select)).map_or(ty, |&arg| self.type_of(arg));
        let (arch, scalar) = (self.unit.options.arch, self.lane_type(main));
        if let Some(result) = self.divide_by_constant(op, args) {
            return result;
        }
        if let Some((name, reads, _)) = form(op, arch).filter(|(.., widths)| widths & scalar.bits() != 0) {
            return self.regular(op, name, reads, ty, imm, args);
        }
        if let Some(recipe) = recipe(op, main) {
            return self.term(recipe, ty, args);
        }
        if scalar == Scalar::F16 && form(op, arch).is_some() {
            let singles: Lanes = args.iter().map(|&arg| self.convert(Op::FConvert, Scalar::F32, arg)).collect();
            let single = self.apply(op, Type::F32, imm, &singles);
            return self.convert(Op::FConvert, Scalar::F16, single);
        }
        if has_instruction(op, ty, main, arch) {
            return self.irregular(op, ty, imm, args);
        }
        self.expand(op, ty, imm, args).unwrap_or_else(|| {
            self.fail(error!(Unsupported, "PTX has no `{}` on {}-bit values", op.name(), scalar.bits()));
            self.zero(ty)
        })
    }

    fn computation(&mut self, name: &'static str, reads: Reads, scalar: Scalar) -> Computation {
        let (ty, rounding) = (data_type(reads, scalar), self.floats.rounding_of(reads, scalar));
        if scalar == Scalar::F16 && rounding == Some(Rounding::Zero) {
            self.fail(error!(Unsupported, "PTX has no `f16` arithmetic that rounds towards zero"));
        }
        let flush = scalar == Scalar::F32 && self.floats.flushes(rounding);
        Computation { rounding, flush, from: (name == "cvt").then_some(ty), ..Computation::new(name, ty) }
    }

    /// An op that has a [`form`].
    fn regular(&mut self, op: Op, name: &'static str, reads: Reads, ty: Type, imm: u32, args: &[Value]) -> Value {
        let scalar = self.scalar(args[0]);
        let computation = Computation { saturate: op == Op::Saturate, ..self.computation(name, reads, scalar) };
        let operand = |(index, (&arg, kind)): (usize, (&Value, &Kind))| match reads {
            _ if index > 0 && matches!(kind, Kind::Int | Kind::Index) => self.resize(arg, Type::U32, false),
            Reads::Unsigned | Reads::Signed if scalar.bits() < 32 => {
                self.resize(arg, Type::U32, reads == Reads::Signed)
            }
            _ => arg,
        };
        let mut operands: Lanes = args.iter().zip(op.info().operands).enumerate().map(operand).collect();
        match op {
            Op::BitInsert => operands.swap(0, 1),
            Op::Logic3 => operands.push(self.u32(imm & 0xff)),
            Op::BitCount | Op::UHighestBit | Op::SHighestBit => {
                let count = self.compute(computation, Type::U32, &operands);
                return self.resize(count, ty, true);
            }
            _ => {}
        }
        self.compute(computation, ty, &operands)
    }

    /// An op that [`has_instruction`] but no [`form`].
    fn irregular(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Value {
        match op {
            Op::Select => {
                let select = Computation::new("selp", data_type(Reads::Bits, self.lane_type(ty)));
                self.compute(select, ty, &[args[1], args[2], args[0]])
            }
            Op::LowestBit => {
                let find = Computation::new("bfind.shiftamt", data_type(Reads::Unsigned, self.lane_type(ty)));
                let reversed = self.op(Op::BitReverse, args);
                let position = self.compute(find, Type::U32, &[reversed]);
                self.resize(position, ty, true)
            }
            Op::SDot | Op::UDot | Op::SUDot => {
                let (signs, zero) = (u32::from(op != Op::UDot) | u32::from(op == Op::SDot) << 1, self.zero(ty));
                self.irregular(Op::DotAdd, ty, signs, &[args[0], args[1], zero])
            }
            Op::HalfPair if let Some((name, reads, _)) = form(PAIRED_OPS[imm as usize], self.unit.options.arch) => {
                let computation = Computation { ty: DataType::F16x2, ..self.computation(name, reads, Scalar::F16) };
                let words: Operands = args.iter().map(|&word| self.in_register(word)).collect();
                self.compute_from(computation, ty, &words)
            }
            Op::DotAdd => {
                let [first, second] = [1, 2].map(|bit| if imm & bit == 0 { DataType::U32 } else { DataType::S32 });
                self.compute(Computation { from: Some(second), ..Computation::new("dp4a", first) }, ty, args)
            }
            _ => self.conversion(op, ty, args[0]),
        }
    }
}
