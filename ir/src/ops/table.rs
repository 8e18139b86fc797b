//! The op table. One row feeds the readers, the writers, the verifier, the folder, the interpreter and the fuzzer.

use std::f64::consts::{LN_2, LOG2_E, PI};

use spirv::{GlslStd450Op as G, Op as S};

use super::Kind::{self, *};
use super::Meaning::{self, Built, Elsewhere};
use super::Spelling::*;
use super::lanes::{FromLane, IntoLane, LaneInputs as In, highest_bit, look_up_bits, maximum, minimum, permute_bytes};
use super::{Effect, OpInfo, Traits, definitions as define};
use crate::{Scalar, Type, term};

/// A meaning given by a closure over one lane. A last parameter of type `In` sees types and the immediate.
macro_rules! lane {
    (|$($name:ident: $ty:ty),*| $body:expr) => {
        Meaning::Lane(|inputs| {
            let mut indices = 0..;
            $(let $name = <$ty>::read(inputs, indices.next()?);)*
            IntoLane::write($body, inputs.to)
        })
    };
}

/// A meaning given by simpler ops.
macro_rules! is {
    ($($term:tt)*) => { Meaning::Term(&term!(($($term)*))) };
}

/// Rows come in groups that share an effect and traits: `Name "name" (operands) -> result [traits] spelling = meaning;`.
macro_rules! ops {
    ($($effect:ident $shared:tt { $(
        $(#[$doc:meta])*
        $op:ident $name:literal ($($operand:expr),*) -> $result:ident $(($fixed:expr))? [$($trait:ident)*]
            $spelling:ident $(($($word:expr),*))? $(= $meaning:expr)?;
    )* })*) => {
        /// What an instruction does. An op without a description does what its SPIR-V spelling does.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[allow(missing_docs)]
        #[repr(u8)]
        pub enum Op { $($($(#[$doc])* $op,)*)* }

        impl Op {
            /// Every op, indexed by its number.
            pub const ALL: &[Self] = &[$($(Self::$op,)*)*];

            /// How freely it may move.
            #[inline]
            pub const fn effect(self) -> Effect {
                const EFFECTS: &[Effect] = &[$($(ops!(@first Effect::$effect, $name),)*)*];
                EFFECTS[self as usize]
            }

            /// Its algebraic properties.
            #[inline]
            pub const fn traits(self) -> Traits {
                const TRAITS: &[Traits] = &[$($(ops!(@traits $shared $($trait)*),)*)*];
                TRAITS[self as usize]
            }
        }

        pub(super) static ROWS: [OpInfo; Op::ALL.len()] = [$($(OpInfo {
            name: $name,
            operands: &[$($operand),*],
            result: $result $(($fixed))?,
            effect: Op::$op.effect(),
            traits: Op::$op.traits(),
            spelling: $spelling $(($($word),*))?,
            meaning: ops!(@first $($meaning,)? Elsewhere),
        },)*)*];
    };
    (@first $first:expr $(, $rest:expr)*) => { $first };
    (@traits [$($shared:ident)*] $($own:ident)*) => { Traits::empty()$(.union(Traits::$shared))*$(.union(Traits::$own))* };
}

const VOID: Type = Type::VOID;
const BOOL: Type = Type::BOOL;
const U32: Type = Type::U32;
const F32X2: Type = Type::vector(Scalar::F32, 2);
const F32X4: Type = Type::vector(Scalar::F32, 4);
const U32X4: Type = Type::vector(Scalar::U32, 4);
const WORD: Kind = Fixed(U32);

ops! {
    Marker [] {
        /// Opens a region with one arm. Like the other three, it has [`Hints`](crate::Hints).
        Block "block" () -> Fixed(VOID) [] Special;
        /// Opens a region with two arms; the second starts at an `else`.
        If "if" (Fixed(BOOL)) -> Fixed(VOID) [] Special;
        /// Opens a region whose every arm starts at a `case` or at its one `default`. Nothing falls through.
        Switch "switch" (Index) -> Fixed(VOID) [] Special;
        /// Opens a region with one arm that `continue` restarts. The operands are its parameters' first values.
        Loop "loop" (Rest) -> Fixed(VOID) [] Special;
        Else "else" () -> Fixed(VOID) [] Special;
        /// Starts the arm for these constant values of the selector.
        Case "case" (Rest) -> Fixed(VOID) [] Special;
        Default "default" () -> Fixed(VOID) [] Special;
        End "end" () -> Fixed(VOID) [] Special;
    }
    Terminator [] {
        /// Goes on after the end of an enclosing region, with these results.
        Exit "exit" (Rest) -> Fixed(VOID) [] Special;
        /// Restarts an enclosing loop, with these parameters.
        Continue "continue" (Rest) -> Fixed(VOID) [] Special;
        /// Leaves the function, with a value if it has one.
        Return "return" (Rest) -> Fixed(VOID) [] Special;
        Kill "kill" () -> Fixed(VOID) [] Core(S::Kill);
        Terminate "terminate" () -> Fixed(VOID) [] Core(S::TerminateInvocation);
        Unreachable "unreachable" () -> Fixed(VOID) [] Core(S::Unreachable);
        /// An `opaque` instruction that ends the invocation.
        OpaqueExit "opaque_exit" (Rest) -> Fixed(VOID) [] Special;
    }
    Pinned [] {
        /// The next parameter of the function, or of the loop just opened.
        Param "param" () -> Any [] Special;
        /// The next result of the region just closed.
        Result "result" () -> Any [] Special;
        /// A pointer to fresh, undefined `Function` storage. It may stand in any arm.
        Variable "variable" () -> Any [] Special;
        /// Debug information about its operands, as an [`Opaque`](crate::Opaque). Optimization drops it.
        Note "note" (Rest) -> Fixed(VOID) [] Special;
    }
    Effect [] {
        /// The immediate is a [`Func`](crate::Func).
        Call "call" (Rest) -> Any [] Special;
        /// Pointer, value, and the scope if its [`MemoryFields`](crate::MemoryFields) make the pointer available.
        Store "store" (Any, Any, Rest) -> Fixed(VOID) [] Special;
        /// Pointer, scope, semantics, then what SPIR-V gives this [`Atomic`](crate::Atomic).
        Atomic "atomic" (Any, Index, Index, Rest) -> Any [] Special;
        /// Execution scope, memory scope, semantics.
        Barrier "barrier" (Index, Index, Index) -> Fixed(VOID) [] Core(S::ControlBarrier);
        /// Memory scope, semantics.
        Fence "fence" (Index, Index) -> Fixed(VOID) [] Core(S::MemoryBarrier);
        Demote "demote" () -> Fixed(VOID) [] Core(S::DemoteToHelperInvocation);
        /// Takes [`ImageArgs`](crate::ImageArgs).
        ImageWrite "image_write" (Any, Any, Rest) -> Fixed(VOID) [] Special;
        /// The immediate is an [`Opaque`](crate::Opaque). It is convergent and may touch all memory but locals whose
        /// address it never saw.
        Opaque "opaque" (Rest) -> Any [] Special;
        /// A target's own instruction with an effect; the immediate is the target's.
        MachineEffect "machine_effect" (Rest) -> Any [] Machine;
    }
    Convergent [] {
        /// The immediate is a [`Derivative`](crate::Derivative).
        Derivative "derivative" (Float) -> Same [] Special;
        /// Samples at the level that derivatives give. Takes [`ImageArgs`](crate::ImageArgs).
        Sample "sample" (Any, Any, Rest) -> Any [] Special;
        ImageLod "image_lod" (Any, Any) -> Any [] Core(S::ImageQueryLod);
        IsHelper "is_helper" () -> Fixed(BOOL) [] Core(S::IsHelperInvocationEXT);
        /// The first operand of these three is a pointer to an input.
        AtCentroid "at_centroid" (Any) -> Any [] Glsl(G::InterpolateAtCentroid);
        AtSample "at_sample" (Any, Index) -> Any [] Glsl(G::InterpolateAtSample);
        AtOffset "at_offset" (Any, Any) -> Any [] Glsl(G::InterpolateAtOffset);
        Elect "elect" () -> Fixed(BOOL) [] Subgroup(S::GroupNonUniformElect);
        VoteAll "vote_all" (Fixed(BOOL)) -> Fixed(BOOL) [] Subgroup(S::GroupNonUniformAll);
        VoteAny "vote_any" (Fixed(BOOL)) -> Fixed(BOOL) [] Subgroup(S::GroupNonUniformAny);
        VoteEqual "vote_equal" (Any) -> Fixed(BOOL) [] Subgroup(S::GroupNonUniformAllEqual);
        Broadcast "broadcast" (Any, Index) -> Same [] Subgroup(S::GroupNonUniformBroadcast);
        BroadcastFirst "broadcast_first" (Any) -> Same [] Subgroup(S::GroupNonUniformBroadcastFirst);
        Ballot "ballot" (Fixed(BOOL)) -> Fixed(U32X4) [] Subgroup(S::GroupNonUniformBallot);
        InverseBallot "inverse_ballot" (Fixed(U32X4)) -> Fixed(BOOL) [] Subgroup(S::GroupNonUniformInverseBallot);
        BallotBit "ballot_bit" (Fixed(U32X4), Index) -> Fixed(BOOL) [] Subgroup(S::GroupNonUniformBallotBitExtract);
        /// The immediate is a `GroupOperation`.
        BallotCount "ballot_count" (Fixed(U32X4)) -> Index [] Special;
        BallotLowest "ballot_lowest" (Fixed(U32X4)) -> Index [] Subgroup(S::GroupNonUniformBallotFindLSB);
        BallotHighest "ballot_highest" (Fixed(U32X4)) -> Index [] Subgroup(S::GroupNonUniformBallotFindMSB);
        ReadLane "read_lane" (Any, Index) -> Same [] Subgroup(S::GroupNonUniformShuffle);
        ReadXor "read_xor" (Any, Index) -> Same [] Subgroup(S::GroupNonUniformShuffleXor);
        ReadUp "read_up" (Any, Index) -> Same [] Subgroup(S::GroupNonUniformShuffleUp);
        ReadDown "read_down" (Any, Index) -> Same [] Subgroup(S::GroupNonUniformShuffleDown);
        QuadBroadcast "quad_broadcast" (Any, Index) -> Same [] Subgroup(S::GroupNonUniformQuadBroadcast);
        QuadSwap "quad_swap" (Any, Index) -> Same [] Subgroup(S::GroupNonUniformQuadSwap);
        /// A [`Reduction`](crate::Reduction) over the subgroup; a clustered one also takes the cluster's size.
        Reduce "reduce" (Any, Rest) -> Same [] Special;
        /// A target's own convergent instruction, or one that reads memory that may change.
        MachineConvergent "machine_convergent" (Rest) -> Any [] Machine;
    }
    Guarded [] {
        /// Pointer, and the scope if its [`MemoryFields`](crate::MemoryFields) make the pointer visible.
        Load "load" (Any, Rest) -> Any [] Special;
        /// The length of the runtime array that is member `imm` of the struct pointed to.
        ArrayLength "array_length" (Any) -> Fixed(U32) [] Special;
        /// The size in bytes of the buffer pointed to.
        BufferSize "buffer_size" (Any) -> Index [] Machine;
        /// Samples at a given level or with given gradients. These four take [`ImageArgs`](crate::ImageArgs).
        SampleLod "sample_lod" (Any, Any, Rest) -> Any [] Special;
        Gather "gather" (Any, Any, Rest) -> Any [] Special;
        Fetch "fetch" (Any, Any, Rest) -> Any [] Special;
        ImageRead "image_read" (Any, Any, Rest) -> Any [] Special;
        /// An image, and the level if it has levels.
        ImageSize "image_size" (Any, Rest) -> Any [] Special;
        ImageLevels "image_levels" (Any) -> Index [] Core(S::ImageQueryLevels);
        ImageSamples "image_samples" (Any) -> Index [] Core(S::ImageQuerySamples);
        /// A target's own function of its operands and of memory that never changes, which may fault.
        MachineGuarded "machine_guarded" (Rest) -> Any [] Machine;
    }
    Guarded [LANEWISE] {
        UDiv "udiv" (Int, Same) -> Same [] Core(S::UDiv) = lane!(|a: u64, b: u64| a.checked_div(b));
        URem "urem" (Int, Same) -> Same [] Core(S::UMod) = lane!(|a: u64, b: u64| a.checked_rem(b));
        SDiv "sdiv" (Int, Same) -> Same [] Core(S::SDiv) = lane!(|x: In| x.signed_division(|a, b| a / b));
        /// The remainder with the sign of the dividend.
        SRem "srem" (Int, Same) -> Same [] Core(S::SRem) = lane!(|x: In| x.signed_division(|a, b| a % b));
        /// The remainder with the sign of the divisor.
        SMod "smod" (Int, Same) -> Same [] Core(S::SMod)
            = is!(IAdd (SRem a b) (Select (And (SLt (Xor a b) 0) (INe (SRem a b) 0)) b 0));
    }
    Speculatable [] {
        /// A pointer, then an index for each level of its pointee. A struct's index is a known constant.
        Access "access" (Any, Rest) -> Any [] Core(S::AccessChain);
        /// As `access`, but the first index steps over whole pointees.
        PointerAccess "pointer_access" (Any, Index, Rest) -> Any [] Core(S::PtrAccessChain);
        /// Between a physical pointer and another one, a `u64` or a `u32x2`.
        PointerCast "pointer_cast" (Any) -> Any [] Special;
        /// A pointer this many bytes further on, in the same space, to whatever the result type says.
        Offset "offset" (Any, Index) -> Any [] Machine;
        /// Pointer to an image, coordinate, sample.
        TexelPointer "texel_pointer" (Any, Any, Index) -> Any [] Core(S::ImageTexelPointer);
        /// An image together with a sampler.
        Combine "combine" (Any, Any) -> Any [] Core(S::SampledImage);
        ImageOf "image_of" (Any) -> Any [] Core(S::Image);
        /// A value with other [`Flags`](crate::Flags), such as `NonUniform`.
        Copy "copy" (Any) -> Same [] Core(S::CopyObject) = lane!(|a: u64| a);
        /// An aggregate as another type that differs only in layout.
        CopyLogical "copy_logical" (Any) -> Any [] Core(S::CopyLogical);
        /// A composite from its parts. A vector's parts may be shorter vectors.
        Construct "construct" (Rest) -> Any [] Core(S::CompositeConstruct);
        /// A vector with the scalar in every lane.
        Splat "splat" (Any) -> Any [] Special;
        /// Part `imm` of a composite.
        Extract "extract" (Any) -> Any [] Special;
        /// A composite with part `imm` replaced by the second operand.
        Insert "insert" (Any, Any) -> Same [] Special;
        /// Lanes of two vectors, as the [`Shuffle`](crate::Shuffle) says.
        Shuffle "shuffle" (Any, Any) -> Any [] Special;
        ExtractDynamic "extract_dynamic" (Any, Index) -> Element [] Core(S::VectorExtractDynamic);
        InsertDynamic "insert_dynamic" (Any, Element, Index) -> Same [] Core(S::VectorInsertDynamic);
        /// A target's own function of its operands; the immediate is the target's.
        Machine "machine" (Rest) -> Any [] Machine;

        /// The same bits as a different number of lanes, lowest first.
        Repack "repack" (Any) -> Any [] Special = Built(define::repack);
        AnyLane "any" (Bool) -> Element [] Core(S::Any) = Built(define::any);
        AllLanes "all" (Bool) -> Element [] Core(S::All) = Built(define::all);
        /// In these three, a scalar operand is four packed bytes.
        SDot "sdot" (Int, Same) -> Index [COMMUTES] Core(S::SDot) = Built(define::int_dot::<true, true>);
        UDot "udot" (Int, Same) -> Index [COMMUTES] Core(S::UDot) = Built(define::int_dot::<false, false>);
        SUDot "sudot" (Int, Same) -> Index [] Core(S::SUDot) = Built(define::int_dot::<true, false>);
        Dot "dot" (Float, Same) -> Element [COMMUTES] Core(S::Dot) = Built(define::dot);
        Cross "cross" (Float, Same) -> Same [] Glsl(G::Cross) = Built(define::cross);
        Length "length" (Float) -> Element [] Glsl(G::Length) = is!(Sqrt (Dot a a));
        Distance "distance" (Float, Same) -> Element [COMMUTES] Glsl(G::Distance) = is!(Length (FSub a b));
        Normalize "normalize" (Float) -> Same [] Glsl(G::Normalize) = is!(FMul a (Splat (Rsqrt (Dot a a))));
        FaceForward "face_forward" (Float, Same, Same) -> Same [] Glsl(G::FaceForward)
            = is!(Select (Splat (FLt (Dot c b) 0)) a (FNeg a));
        Reflect "reflect" (Float, Same) -> Same [] Glsl(G::Reflect) = is!(FSub a (FMul b (Splat (FMul 2 (Dot b a)))));
        Refract "refract" (Float, Same, Element) -> Same [] Glsl(G::Refract) = Built(define::refract);
        MatrixTimesScalar "mat_scalar" (Any, Element) -> Same [] Core(S::MatrixTimesScalar)
            = Built(define::matrix_times_scalar);
        MatrixTimesVector "mat_vec" (Any, Any) -> Any [] Core(S::MatrixTimesVector) = Built(define::matrix_times_vector);
        VectorTimesMatrix "vec_mat" (Any, Any) -> Any [] Core(S::VectorTimesMatrix) = Built(define::vector_times_matrix);
        MatrixTimesMatrix "mat_mat" (Any, Any) -> Any [] Core(S::MatrixTimesMatrix) = Built(define::matrix_times_matrix);
        OuterProduct "outer_product" (Any, Any) -> Any [] Core(S::OuterProduct) = Built(define::outer_product);
        Transpose "transpose" (Any) -> Any [] Core(S::Transpose) = Built(define::transpose);
        Determinant "determinant" (Any) -> Element [] Glsl(G::Determinant) = Built(define::determinant);
        Inverse "inverse" (Any) -> Same [] Glsl(G::MatrixInverse) = Built(define::inverse);
        PackHalves "pack_half2" (Fixed(F32X2)) -> Fixed(U32) [] Glsl(G::PackHalf2x16) = Built(define::pack_halves);
        PackSnorm2 "pack_snorm2" (Fixed(F32X2)) -> Fixed(U32) [] Glsl(G::PackSnorm2x16) = Built(define::pack_normalized::<true>);
        PackUnorm2 "pack_unorm2" (Fixed(F32X2)) -> Fixed(U32) [] Glsl(G::PackUnorm2x16) = Built(define::pack_normalized::<false>);
        PackSnorm4 "pack_snorm4" (Fixed(F32X4)) -> Fixed(U32) [] Glsl(G::PackSnorm4x8) = Built(define::pack_normalized::<true>);
        PackUnorm4 "pack_unorm4" (Fixed(F32X4)) -> Fixed(U32) [] Glsl(G::PackUnorm4x8) = Built(define::pack_normalized::<false>);
        UnpackHalves "unpack_half2" (WORD) -> Fixed(F32X2) [] Glsl(G::UnpackHalf2x16) = Built(define::unpack_halves);
        UnpackSnorm2 "unpack_snorm2" (WORD) -> Fixed(F32X2) [] Glsl(G::UnpackSnorm2x16) = Built(define::unpack_normalized::<true>);
        UnpackUnorm2 "unpack_unorm2" (WORD) -> Fixed(F32X2) [] Glsl(G::UnpackUnorm2x16) = Built(define::unpack_normalized::<false>);
        UnpackSnorm4 "unpack_snorm4" (WORD) -> Fixed(F32X4) [] Glsl(G::UnpackSnorm4x8) = Built(define::unpack_normalized::<true>);
        UnpackUnorm4 "unpack_unorm4" (WORD) -> Fixed(F32X4) [] Glsl(G::UnpackUnorm4x8) = Built(define::unpack_normalized::<false>);

        // What PTX's selection rules produce.
        UMulWide "umul_wide" (WORD, WORD) -> Fixed(Type::U64) [COMMUTES] Machine = is!(IMul [U64 (UConvert a)] [U64 (UConvert b)]);
        SMulWide "smul_wide" (WORD, WORD) -> Fixed(Type::U64) [COMMUTES] Machine = is!(IMul [U64 (SConvert a)] [U64 (SConvert b)]);
        /// Each bit of the result is the bit of the immediate whose position the operands' bits spell, the first highest.
        Logic3 "logic3" (WORD, WORD, WORD) -> Fixed(U32) [] Machine = lane!(|a: u64, b: u64, c: u64, x: In| look_up_bits(x.imm, [a, b, c]));
        /// Each byte of the result is the byte of the first two operands that a nibble of the third names, or that
        /// byte's sign if the nibble's top bit is set.
        Permute "permute" (WORD, WORD, WORD) -> Fixed(U32) [] Machine = lane!(|a: u64, b: u64, c: u64| permute_bytes(b << 32 | a, c));
        /// The dot product of two words of bytes, plus the third operand. Bits 0 and 1 of the immediate make the bytes
        /// of the first and second signed.
        DotAdd "dot_add" (WORD, WORD, WORD) -> Fixed(U32) [] Machine = Built(define::dot_add);
        /// The op at this position of [`PAIRED_OPS`](crate::PAIRED_OPS), on words that each hold an `f16x2`.
        HalfPair "half_pair" (WORD, WORD, Rest) -> Fixed(U32) [] Machine = Built(define::half_pair);
    }
    Speculatable [LANEWISE] {
        /// Between vectors, the condition has as many lanes; between values of any other type, one.
        Select "select" (Bool, Any, Same) -> Same [] Core(S::Select) = lane!(|c: bool, a: u64, b: u64| if c { a } else { b });

        IAdd "iadd" (Int, Same) -> Same [COMMUTES ASSOCIATES] Core(S::IAdd) = lane!(|a: u64, b: u64| a.wrapping_add(b));
        ISub "isub" (Int, Same) -> Same [] Core(S::ISub) = lane!(|a: u64, b: u64| a.wrapping_sub(b));
        IMul "imul" (Int, Same) -> Same [COMMUTES ASSOCIATES] Core(S::IMul) = lane!(|a: u64, b: u64| a.wrapping_mul(b));
        INeg "ineg" (Int) -> Same [] Core(S::SNegate) = is!(ISub 0 a);
        IAbs "iabs" (Int) -> Same [] Glsl(G::SAbs) = is!(SMax a (INeg a));
        ISign "isign" (Int) -> Same [] Glsl(G::SSign) = is!(SClamp a {-1} 1);
        UMulHigh "umul_high" (Int, Same) -> Same [COMMUTES] CorePart(S::UMulExtended, 1)
            = lane!(|a: u64, b: u64, x: In| ((u128::from(a) * u128::from(b)) >> x.width()) as u64);
        SMulHigh "smul_high" (Int, Same) -> Same [COMMUTES] CorePart(S::SMulExtended, 1)
            = lane!(|a: i64, b: i64, x: In| ((i128::from(a) * i128::from(b)) >> x.width()) as i64);
        Carry "carry" (Int, Same) -> Same [COMMUTES] CorePart(S::IAddCarry, 1) = is!(Select (ULt (IAdd a b) a) 1 0);
        Borrow "borrow" (Int, Same) -> Same [] CorePart(S::ISubBorrow, 1) = is!(Select (ULt a b) 1 0);
        UMin "umin" (Int, Same) -> Same [COMMUTES ASSOCIATES] Glsl(G::UMin) = lane!(|a: u64, b: u64| a.min(b));
        UMax "umax" (Int, Same) -> Same [COMMUTES ASSOCIATES] Glsl(G::UMax) = lane!(|a: u64, b: u64| a.max(b));
        SMin "smin" (Int, Same) -> Same [COMMUTES ASSOCIATES] Glsl(G::SMin) = lane!(|a: i64, b: i64| a.min(b));
        SMax "smax" (Int, Same) -> Same [COMMUTES ASSOCIATES] Glsl(G::SMax) = lane!(|a: i64, b: i64| a.max(b));
        UClamp "uclamp" (Int, Same, Same) -> Same [] Glsl(G::UClamp) = is!(UMin (UMax a b) c);
        SClamp "sclamp" (Int, Same, Same) -> Same [] Glsl(G::SClamp) = is!(SMin (SMax a b) c);

        And "and" (Bits, Same) -> Same [COMMUTES ASSOCIATES] Logical(S::BitwiseAnd, S::LogicalAnd) = lane!(|a: u64, b: u64| a & b);
        Or "or" (Bits, Same) -> Same [COMMUTES ASSOCIATES] Logical(S::BitwiseOr, S::LogicalOr) = lane!(|a: u64, b: u64| a | b);
        Xor "xor" (Bits, Same) -> Same [COMMUTES ASSOCIATES] Logical(S::BitwiseXor, S::LogicalNotEqual) = lane!(|a: u64, b: u64| a ^ b);
        Not "not" (Bits) -> Same [] Logical(S::Not, S::LogicalNot) = lane!(|a: u64| !a);
        /// A shift by the width or more is undefined. The amount may be of another width.
        Shl "shl" (Int, Int) -> Same [] Core(S::ShiftLeftLogical) = lane!(|a: u64, b: u64, x: In| (b < x.width()).then(|| a << b));
        UShr "ushr" (Int, Int) -> Same [] Core(S::ShiftRightLogical) = lane!(|a: u64, b: u64, x: In| (b < x.width()).then(|| a >> b));
        SShr "sshr" (Int, Int) -> Same [] Core(S::ShiftRightArithmetic) = lane!(|a: i64, b: u64, x: In| (b < x.width()).then(|| a >> b));
        /// Base, offset, count. A field that runs past the width is undefined.
        UBitExtract "ubit_extract" (Int, Index, Index) -> Same [] Core(S::BitFieldUExtract)
            = lane!(|a: u64, at: u64, count: u64, x: In| x.field(at, count).map(|mask| (a & mask).unbounded_shr(at as u32)));
        SBitExtract "sbit_extract" (Int, Index, Index) -> Same [] Core(S::BitFieldSExtract)
            = lane!(|a: i64, at: u64, count: u64, x: In| x.field(at, count).map(|mask| {
                if mask == 0 { 0 } else { a << (64 - at - count) >> (64 - count) }
            }));
        /// Base, the bits to insert, offset, count.
        BitInsert "bit_insert" (Int, Same, Index, Index) -> Same [] Core(S::BitFieldInsert)
            = lane!(|a: u64, b: u64, at: u64, count: u64, x: In| x.field(at, count).map(|mask| a & !mask | b.unbounded_shl(at as u32) & mask));
        BitReverse "bit_reverse" (Int) -> Same [] Core(S::BitReverse) = lane!(|a: u64, x: In| a.reverse_bits() >> (64 - x.width()));
        BitCount "bit_count" (Int) -> Int [] Core(S::BitCount) = lane!(|a: u64| u64::from(a.count_ones()));
        /// These three give -1 where there is no such bit.
        LowestBit "lowest_bit" (Int) -> Same [] Glsl(G::FindILsb) = lane!(|a: u64| highest_bit(a.isolate_lowest_one()));
        UHighestBit "uhighest_bit" (Int) -> Same [] Glsl(G::FindUMsb) = lane!(|a: u64| highest_bit(a));
        SHighestBit "shighest_bit" (Int) -> Same [] Glsl(G::FindSMsb) = lane!(|a: i64| highest_bit((a ^ a >> 63) as u64));

        IEq "ieq" (Bits, Same) -> Bool [COMMUTES] Logical(S::IEqual, S::LogicalEqual) = lane!(|a: u64, b: u64| a == b);
        INe "ine" (Int, Same) -> Bool [COMMUTES] Core(S::INotEqual) = lane!(|a: u64, b: u64| a != b);
        ULt "ult" (Int, Same) -> Bool [] Mirrored(S::ULessThan, S::UGreaterThan) = lane!(|a: u64, b: u64| a < b);
        ULe "ule" (Int, Same) -> Bool [] Mirrored(S::ULessThanEqual, S::UGreaterThanEqual) = lane!(|a: u64, b: u64| a <= b);
        SLt "slt" (Int, Same) -> Bool [] Mirrored(S::SLessThan, S::SGreaterThan) = lane!(|a: i64, b: i64| a < b);
        SLe "sle" (Int, Same) -> Bool [] Mirrored(S::SLessThanEqual, S::SGreaterThanEqual) = lane!(|a: i64, b: i64| a <= b);
        /// These four are false if an operand is NaN.
        FEq "feq" (Float, Same) -> Bool [COMMUTES] Core(S::FOrdEqual) = lane!(|a: f64, b: f64| a == b);
        FNe "fne" (Float, Same) -> Bool [COMMUTES] Core(S::FOrdNotEqual) = lane!(|a: f64, b: f64| a.partial_cmp(&b).is_some_and(|order| order.is_ne()));
        FLt "flt" (Float, Same) -> Bool [] Mirrored(S::FOrdLessThan, S::FOrdGreaterThan) = lane!(|a: f64, b: f64| a < b);
        FLe "fle" (Float, Same) -> Bool [] Mirrored(S::FOrdLessThanEqual, S::FOrdGreaterThanEqual) = lane!(|a: f64, b: f64| a <= b);
        /// These four are true if an operand is NaN.
        FUnordEq "funord_eq" (Float, Same) -> Bool [COMMUTES] Core(S::FUnordEqual) = is!(Not (FNe a b));
        FUnordNe "funord_ne" (Float, Same) -> Bool [COMMUTES] Core(S::FUnordNotEqual) = is!(Not (FEq a b));
        FUnordLt "funord_lt" (Float, Same) -> Bool [] Mirrored(S::FUnordLessThan, S::FUnordGreaterThan) = is!(Not (FLe b a));
        FUnordLe "funord_le" (Float, Same) -> Bool [] Mirrored(S::FUnordLessThanEqual, S::FUnordGreaterThanEqual) = is!(Not (FLt b a));
        IsNan "is_nan" (Float) -> Bool [] Core(S::IsNan) = lane!(|a: f64| a.is_nan());
        IsInf "is_inf" (Float) -> Bool [] Core(S::IsInf) = lane!(|a: f64| a.is_infinite());

        /// Between an integer and a float of the same width.
        Bitcast "bitcast" (Any) -> Any [] Core(S::Bitcast) = lane!(|a: u64| a);
        /// To another width: truncates, or extends with zeros.
        UConvert "uconvert" (Int) -> Int [] Core(S::UConvert) = lane!(|a: u64| a);
        SConvert "sconvert" (Int) -> Int [] Core(S::SConvert) = lane!(|a: i64| a);
        FConvert "fconvert" (Float) -> Float [] Core(S::FConvert) = lane!(|a: f64| a);
        UToF "u_to_f" (Int) -> Float [] Core(S::ConvertUToF) = lane!(|a: u64, x: In| x.float_from(a.into()));
        SToF "s_to_f" (Int) -> Float [] Core(S::ConvertSToF) = lane!(|a: i64, x: In| x.float_from(a.into()));
        FToU "f_to_u" (Float) -> Int [] Core(S::ConvertFToU) = lane!(|a: f64, x: In| x.integer_from(a, false));
        FToS "f_to_s" (Float) -> Int [] Core(S::ConvertFToS) = lane!(|a: f64, x: In| x.integer_from(a, true));
        /// The bits of the nearest `f16`, in a `u32`; and back, from the low half.
        ToHalfBits "to_half_bits" (Float) -> Int [] Machine = lane!(|a: f64| Scalar::F16.encode(a));
        FromHalfBits "from_half_bits" (Int) -> Float [] Machine = lane!(|a: u64| Scalar::F16.decode(a));
        Quantize "quantize" (Float) -> Same [] Core(S::QuantizeToF16)
            = is!(Select (FLt (FAbs a) {1.0 / 16384.0}) (FMul a 0) [F32 (FromHalfBits [U32 (ToHalfBits a)])]);

        FAdd "fadd" (Float, Same) -> Same [COMMUTES ASSOCIATES] Core(S::FAdd) = lane!(|a: f64, b: f64| a + b);
        FSub "fsub" (Float, Same) -> Same [] Core(S::FSub) = lane!(|a: f64, b: f64| a - b);
        /// A vector times a scalar is a product with a `splat`.
        FMul "fmul" (Float, Same) -> Same [COMMUTES ASSOCIATES] Core(S::FMul) = lane!(|a: f64, b: f64| a * b);
        FDiv "fdiv" (Float, Same) -> Same [] Core(S::FDiv) = lane!(|a: f64, b: f64| a / b);
        FRem "frem" (Float, Same) -> Same [] Core(S::FRem) = is!(FSub a (FMul b (Trunc (FDiv a b))));
        FMod "fmod" (Float, Same) -> Same [] Core(S::FMod) = is!(FSub a (FMul b (Floor (FDiv a b))));
        Fma "fma" (Float, Same, Same) -> Same [COMMUTES] Glsl(G::Fma) = lane!(|a: f64, b: f64, c: f64, x: In| x.fused(a, b, c));
        FNeg "fneg" (Float) -> Same [] Core(S::FNegate) = lane!(|a: u64, x: In| a ^ 1 << (x.width() - 1));
        FAbs "fabs" (Float) -> Same [] Glsl(G::FAbs) = lane!(|a: u64, x: In| a & !(1 << (x.width() - 1)));
        FSign "fsign" (Float) -> Same [] Glsl(G::FSign) = is!(Select (FLt 0 a) 1 (Select (FLt a 0) {-1} 0));
        /// With a NaN operand, these two may give either operand.
        FMin "fmin" (Float, Same) -> Same [COMMUTES ASSOCIATES] Glsl(G::FMin) = lane!(|a: f64, b: f64| minimum(a, b));
        FMax "fmax" (Float, Same) -> Same [COMMUTES ASSOCIATES] Glsl(G::FMax) = lane!(|a: f64, b: f64| maximum(a, b));
        /// With a NaN operand, these two give the other.
        NMin "nmin" (Float, Same) -> Same [COMMUTES ASSOCIATES] Glsl(G::NMin) = lane!(|a: f64, b: f64| minimum(a, b));
        NMax "nmax" (Float, Same) -> Same [COMMUTES ASSOCIATES] Glsl(G::NMax) = lane!(|a: f64, b: f64| maximum(a, b));
        FClamp "fclamp" (Float, Same, Same) -> Same [] Glsl(G::FClamp) = is!(FMin (FMax a b) c);
        NClamp "nclamp" (Float, Same, Same) -> Same [] Glsl(G::NClamp) = is!(NMin (NMax a b) c);
        Mix "mix" (Float, Same, Same) -> Same [] Glsl(G::FMix) = is!(FAdd (FMul a (FSub 1 c)) (FMul b c));
        /// Edge, value.
        Step "step" (Float, Same) -> Same [] Glsl(G::Step) = is!(Select (FLt b a) 0 1);
        SmoothStep "smooth_step" (Float, Same, Same) -> Same [] Glsl(G::SmoothStep) = Built(define::smooth_step);
        Floor "floor" (Float) -> Same [] Glsl(G::Floor) = lane!(|a: f64| libm::floor(a));
        Ceil "ceil" (Float) -> Same [] Glsl(G::Ceil) = lane!(|a: f64| libm::ceil(a));
        Trunc "trunc" (Float) -> Same [] Glsl(G::Trunc) = lane!(|a: f64| libm::trunc(a));
        RoundEven "round_even" (Float) -> Same [] Glsl(G::RoundEven) = lane!(|a: f64| libm::rint(a));
        /// A half may go either way.
        Round "round" (Float) -> Same [] Glsl(G::Round) = is!(RoundEven a);
        Fract "fract" (Float) -> Same [] Glsl(G::Fract) = is!(FSub a (Floor a));
        /// What `trunc` leaves over.
        SignedFract "signed_fract" (Float) -> Same [] GlslPart(G::ModfStruct, 0) = is!(Select (IsInf a) 0 (FSub a (Trunc a)));
        Significand "significand" (Float) -> Same [] GlslPart(G::FrexpStruct, 0) = lane!(|a: f64| a.is_finite().then(|| libm::frexp(a).0));
        Exponent "exponent" (Float) -> Int [] GlslPart(G::FrexpStruct, 1) = lane!(|a: f64| a.is_finite().then(|| i64::from(libm::frexp(a).1)));
        Ldexp "ldexp" (Float, Int) -> Same [] Glsl(G::Ldexp) = lane!(|a: f64, b: i64| libm::ldexp(a, b.clamp(-4096, 4096) as i32));
        Sqrt "sqrt" (Float) -> Same [] Glsl(G::Sqrt) = lane!(|a: f64| libm::sqrt(a));
        Rsqrt "rsqrt" (Float) -> Same [] Glsl(G::InverseSqrt) = lane!(|a: f64| 1.0 / libm::sqrt(a));
        Exp2 "exp2" (Float) -> Same [] Glsl(G::Exp2) = lane!(|a: f64| libm::exp2(a));
        Log2 "log2" (Float) -> Same [] Glsl(G::Log2) = lane!(|a: f64| libm::log2(a));
        Exp "exp" (Float) -> Same [] Glsl(G::Exp) = is!(Exp2 (FMul a {LOG2_E}));
        Log "log" (Float) -> Same [] Glsl(G::Log) = is!(FMul (Log2 a) {LN_2});
        Pow "pow" (Float, Same) -> Same [] Glsl(G::Pow) = is!(Exp2 (FMul (Log2 a) b));
        Radians "radians" (Float) -> Same [] Glsl(G::Radians) = is!(FMul a {PI / 180.0});
        Degrees "degrees" (Float) -> Same [] Glsl(G::Degrees) = is!(FMul a {180.0 / PI});
        Sin "sin" (Float) -> Same [] Glsl(G::Sin) = lane!(|a: f64| libm::sin(a));
        Cos "cos" (Float) -> Same [] Glsl(G::Cos) = lane!(|a: f64| libm::cos(a));
        Tan "tan" (Float) -> Same [] Glsl(G::Tan) = lane!(|a: f64| libm::tan(a));
        Asin "asin" (Float) -> Same [] Glsl(G::Asin) = lane!(|a: f64| libm::asin(a));
        Acos "acos" (Float) -> Same [] Glsl(G::Acos) = lane!(|a: f64| libm::acos(a));
        Atan "atan" (Float) -> Same [] Glsl(G::Atan) = lane!(|a: f64| libm::atan(a));
        Atan2 "atan2" (Float, Same) -> Same [] Glsl(G::Atan2) = lane!(|a: f64, b: f64| (a != 0.0 || b != 0.0).then(|| libm::atan2(a, b)));
        Sinh "sinh" (Float) -> Same [] Glsl(G::Sinh) = lane!(|a: f64| libm::sinh(a));
        Cosh "cosh" (Float) -> Same [] Glsl(G::Cosh) = lane!(|a: f64| libm::cosh(a));
        Tanh "tanh" (Float) -> Same [] Glsl(G::Tanh) = lane!(|a: f64| libm::tanh(a));
        Asinh "asinh" (Float) -> Same [] Glsl(G::Asinh) = lane!(|a: f64| libm::asinh(a));
        Acosh "acosh" (Float) -> Same [] Glsl(G::Acosh) = lane!(|a: f64| libm::acosh(a));
        Atanh "atanh" (Float) -> Same [] Glsl(G::Atanh) = lane!(|a: f64| libm::atanh(a));

        // What selection rules produce. Their meaning is stated here so that those rules can be checked too.
        IMad "imad" (Int, Same, Same) -> Same [COMMUTES] Machine = is!(IAdd (IMul a b) c);
        /// A product and a sum that the target may fuse or not.
        FMad "fmad" (Float, Same, Same) -> Same [COMMUTES] Machine = is!(FAdd (FMul a b) c);
        /// These three take the lanes of one vector and then those of another, and may round in any order.
        Dot2 "dot2" (Float, Same, Same, Same) -> Same [] Machine = is!(FAdd (FMul a c) (FMul b d));
        Dot3 "dot3" (Float, Same, Same, Same, Same, Same) -> Same [] Machine = is!(FAdd (Dot2 a b d x) (FMul c y));
        Dot4 "dot4" (Float, Same, Same, Same, Same, Same, Same, Same) -> Same [] Machine
            = is!(FAdd (Dot3 a b c x y z) (FMul d w));
        Saturate "saturate" (Float) -> Same [] Machine = is!(NClamp a 0 1);
        Reciprocal "reciprocal" (Float) -> Same [] Machine = is!(FDiv 1 a);
    }
}
