//! What ops keep in their immediate.

use spirv::{FPFastMathMode, FPRoundingMode, GroupOperation, ImageOperands, MemoryAccess};

use crate::{Op, Scalar, Value};

/// The immediate of a region's opening marker.
///
/// The low byte has the bits of SPIR-V's selection or loop control that take no parameter. If the rest is not zero, it
/// is one more than an index into [`Module::loop_controls`](crate::Module::loop_controls).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hints(pub u32);

impl Hints {
    /// `Flatten` on a selection, or `Unroll` on a loop.
    pub const EAGER: u32 = 1;
    /// `DontFlatten` on a selection, or `DontUnroll` on a loop.
    pub const KEEP: u32 = 2;

    /// The index of the loop's whole control, if it has parameters.
    pub fn loop_control(self) -> Option<usize> {
        (self.0 as usize >> 8).checked_sub(1)
    }
}

/// The immediate of float arithmetic and conversions: zero, unless the input decorated the instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatControls(pub u32);

impl FloatControls {
    const HAS_FAST_MATH: u32 = 1 << 24;
    const ROUNDING_SHIFT: u32 = 28;

    /// Packs the `FPFastMathMode` and `FPRoundingMode` decorations.
    pub fn new(fast_math: Option<FPFastMathMode>, rounding: Option<FPRoundingMode>) -> Self {
        let fast_math = fast_math.map_or(0, |mode| mode.bits() | Self::HAS_FAST_MATH);
        Self(fast_math | rounding.map_or(0, |mode| mode as u32 + 1) << Self::ROUNDING_SHIFT)
    }

    /// The `FPFastMathMode` decoration.
    pub fn fast_math(self) -> Option<FPFastMathMode> {
        (self.0 & Self::HAS_FAST_MATH != 0).then(|| FPFastMathMode::from_bits_truncate(self.0))
    }

    /// The `FPRoundingMode` decoration.
    pub fn rounding(self) -> Option<FPRoundingMode> {
        FPRoundingMode::from_u32((self.0 >> Self::ROUNDING_SHIFT).checked_sub(1)?)
    }
}

/// The immediate of [`Op::Shuffle`]: a byte for each lane of the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shuffle(pub u32);

impl Shuffle {
    /// Packs up to four sources. `None` is an undefined lane.
    pub fn new(sources: impl IntoIterator<Item = Option<u32>>) -> Self {
        Self(sources.into_iter().zip(0..4).map(|(source, lane)| (source.unwrap_or(0xff) & 0xff) << (8 * lane)).sum())
    }

    /// Where a lane comes from, counting through the lanes of the first operand and then the second.
    #[inline]
    pub fn source(self, lane: u32) -> Option<u32> {
        Some(self.0 >> (8 * lane) & 0xff).filter(|&source| source != 0xff)
    }
}

/// The immediate of [`Op::Load`] and [`Op::Store`]. The upper half is left to a target's own fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryFields(pub u32);

impl MemoryFields {
    /// Set by legalization on accesses to coherent memory, whose declaration may then be gone.
    pub const COHERENT: u32 = 1 << 6;
    /// Set by legalization on loads from memory that nothing writes while the shader runs.
    pub const READ_ONLY: u32 = 1 << 7;

    /// Packs SPIR-V's memory operands, up to `NonPrivatePointer`, and an alignment that is a power of two.
    pub fn new(access: MemoryAccess, alignment: Option<u32>) -> Self {
        let aligned = alignment.map_or(0, |bytes| MemoryAccess::ALIGNED.bits() | (bytes.trailing_zeros() & 31) << 8);
        Self((access - MemoryAccess::ALIGNED).bits() & 0x3f | aligned)
    }

    /// SPIR-V's memory operands.
    pub fn access(self) -> MemoryAccess {
        MemoryAccess::from_bits_truncate(self.0 & 0x3f)
    }

    /// The alignment of the address in bytes, if stated.
    pub fn alignment(self) -> Option<u32> {
        self.access().contains(MemoryAccess::ALIGNED).then_some(1 << (self.0 >> 8 & 31))
    }

    /// Whether these fields alone say that the access must be performed as written.
    pub fn must_be_performed(self) -> bool {
        let ordered =
            MemoryAccess::VOLATILE | MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE;
        self.0 & (ordered.bits() | Self::COHERENT) != 0
    }
}

/// The immediate of [`Op::Reduce`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reduction {
    /// The op that combines two invocations' values.
    pub combine: Op,
    /// Whether it is a reduction, a scan or a clustered reduction.
    pub group: GroupOperation,
}

impl Reduction {
    /// Each combining op, with its SPIR-V opcode for numbers and for booleans.
    pub const SPELLINGS: [(Op, spirv::Op, Option<spirv::Op>); 13] = {
        use spirv::Op::*;
        [
            (Op::IAdd, GroupNonUniformIAdd, None),
            (Op::FAdd, GroupNonUniformFAdd, None),
            (Op::IMul, GroupNonUniformIMul, None),
            (Op::FMul, GroupNonUniformFMul, None),
            (Op::SMin, GroupNonUniformSMin, None),
            (Op::UMin, GroupNonUniformUMin, None),
            (Op::FMin, GroupNonUniformFMin, None),
            (Op::SMax, GroupNonUniformSMax, None),
            (Op::UMax, GroupNonUniformUMax, None),
            (Op::FMax, GroupNonUniformFMax, None),
            (Op::And, GroupNonUniformBitwiseAnd, Some(GroupNonUniformLogicalAnd)),
            (Op::Or, GroupNonUniformBitwiseOr, Some(GroupNonUniformLogicalOr)),
            (Op::Xor, GroupNonUniformBitwiseXor, Some(GroupNonUniformLogicalXor)),
        ]
    };

    /// The bits of the value that leaves the other operand of `combine` as it is. An exclusive scan starts from it.
    pub fn identity(combine: Op, scalar: Scalar) -> u64 {
        match combine {
            Op::IMul | Op::FMul => scalar.encode(1.0),
            Op::UMin | Op::And => scalar.mask(),
            Op::SMin => scalar.mask() >> 1,
            Op::SMax => 1 << (scalar.bits() - 1),
            Op::FMin => scalar.encode(f64::INFINITY),
            Op::FMax => scalar.encode(f64::NEG_INFINITY),
            _ => 0,
        }
    }

    /// The immediate.
    pub fn pack(self) -> u32 {
        self.combine as u32 | (self.group as u32) << 8
    }

    /// Reads an immediate.
    pub fn unpack(imm: u32) -> Option<Self> {
        Some(Self { combine: *Op::ALL.get(imm as usize & 0xff)?, group: GroupOperation::from_u32(imm >> 8)? })
    }
}

/// What each immediate of [`Op::HalfPair`] computes.
pub const PAIRED_OPS: [Op; 4] = [Op::FAdd, Op::FSub, Op::FMul, Op::Fma];

/// The operands of an image instruction, by role.
///
/// In the instruction they come in the order of these fields, which is SPIR-V's. The immediate is SPIR-V's mask of image
/// operands, with [`Self::COMPARE`] and [`Self::PROJECTIVE`] on top.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct ImageArgs {
    pub image: Value,
    pub coordinate: Value,
    /// The depth to compare with.
    pub reference: Option<Value>,
    /// The component that a gather reads, or the texel that a write stores.
    pub data: Option<Value>,
    pub bias: Option<Value>,
    pub lod: Option<Value>,
    pub gradients: Option<[Value; 2]>,
    /// `ConstOffset` or `Offset`.
    pub offset: Option<Value>,
    /// `ConstOffsets`: an array of four.
    pub offsets: Option<Value>,
    pub sample: Option<Value>,
    pub min_lod: Option<Value>,
    /// The scope of `MakeTexelAvailable` or `MakeTexelVisible`.
    pub scope: Option<Value>,
}

impl ImageArgs {
    /// The instruction compares depths.
    pub const COMPARE: u32 = 1 << 24;
    /// The coordinate's last lane divides the others.
    pub const PROJECTIVE: u32 = 1 << 25;

    /// Sorts the operands of a sample, gather, fetch, read or write; `None` if their number does not fit `imm`.
    pub fn new(op: Op, imm: u32, args: &[Value]) -> Option<Self> {
        use ImageOperands as Mask;
        let (mask, compares) = (Mask::from_bits_truncate(imm), imm & Self::COMPARE != 0);
        let mut rest = args.iter().copied();
        let (image, coordinate) = (rest.next()?, rest.next()?);
        let mut take = |present: bool| if present { rest.next().map(Some) } else { Some(None) };
        let sorted = Self {
            image,
            coordinate,
            reference: take(compares)?,
            data: take(op == Op::ImageWrite || (op == Op::Gather && !compares))?,
            bias: take(mask.contains(Mask::BIAS))?,
            lod: take(mask.contains(Mask::LOD))?,
            gradients: take(mask.contains(Mask::GRAD))?.zip(take(mask.contains(Mask::GRAD))?).map(Into::into),
            offset: take(mask.intersects(Mask::CONST_OFFSET | Mask::OFFSET))?,
            offsets: take(mask.contains(Mask::CONST_OFFSETS))?,
            sample: take(mask.contains(Mask::SAMPLE))?,
            min_lod: take(mask.contains(Mask::MIN_LOD))?,
            scope: take(mask.intersects(Mask::MAKE_TEXEL_AVAILABLE | Mask::MAKE_TEXEL_VISIBLE))?,
        };
        rest.next().is_none().then_some(sorted)
    }
}

/// Declares an enum that is an op's whole immediate, with a name and a SPIR-V opcode for each variant.
macro_rules! variants {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $text:literal $opcode:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs)]
        pub enum $name { $($variant,)* }

        impl $name {
            /// Each variant with its name and SPIR-V opcode, indexed by the immediate.
            pub const ALL: &[(Self, &str, spirv::Op)] = &[$((Self::$variant, $text, spirv::Op::$opcode),)*];

            /// Reads an immediate.
            pub fn unpack(imm: u32) -> Option<Self> {
                Self::ALL.get(imm as usize).map(|row| row.0)
            }
        }
    };
}

variants! {
    /// The immediate of [`Op::Atomic`].
    Atomic {
        Load "load" AtomicLoad,
        Store "store" AtomicStore,
        Exchange "exchange" AtomicExchange,
        CompareExchange "compare_exchange" AtomicCompareExchange,
        IAdd "iadd" AtomicIAdd,
        ISub "isub" AtomicISub,
        SMin "smin" AtomicSMin,
        UMin "umin" AtomicUMin,
        SMax "smax" AtomicSMax,
        UMax "umax" AtomicUMax,
        And "and" AtomicAnd,
        Or "or" AtomicOr,
        Xor "xor" AtomicXor,
        FAdd "fadd" AtomicFAddEXT,
        FMin "fmin" AtomicFMinEXT,
        FMax "fmax" AtomicFMaxEXT,
    }
}

impl Atomic {
    /// The op that combines the old contents with the operand, for a read-modify-write.
    pub fn combine(self) -> Option<Op> {
        use Op::*;
        [IAdd, ISub, SMin, UMin, SMax, UMax, And, Or, Xor, FAdd, FMin, FMax]
            .get((self as usize).checked_sub(Self::IAdd as usize)?)
            .copied()
    }
}

variants! {
    /// The immediate of [`Op::Derivative`].
    Derivative {
        X "x" DPdx,
        Y "y" DPdy,
        Width "width" Fwidth,
        FineX "fine_x" DPdxFine,
        FineY "fine_y" DPdyFine,
        FineWidth "fine_width" FwidthFine,
        CoarseX "coarse_x" DPdxCoarse,
        CoarseY "coarse_y" DPdyCoarse,
        CoarseWidth "coarse_width" FwidthCoarse,
    }
}
