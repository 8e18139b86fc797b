//! How each opcode is read. The tables are made at compile time, mostly from the op table's spellings.

use shirr_ir::spirv::{GlslStd450Op as G, Op as S};
use shirr_ir::{Atomic, Derivative, Effect, ImageArgs, Kind, Op, Reduction, Spelling, Type};

/// How an instruction is read.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Form {
    /// Carried along as it is.
    Opaque,
    /// This op on the operands, which are all values.
    Plain(Op),
    /// As `Plain`, with two operands the other way round.
    Mirrored(Op),
    /// As `Plain`, after the subgroup scope.
    Subgroup(Op),
    /// As `Plain`, with no result.
    Statement(Op),
    /// A struct of these two ops on the operands.
    Pair(Op, Op),
    /// The first op's value, with the second's stored through the last operand.
    PairThroughPointer(Op, Op),
    /// An image op, and the top byte of its immediate.
    Image(Op, u8),
    Atomic(Atomic),
    /// An atomic whose operand is 1.
    AtomicStep(Atomic),
    Derivative(Derivative),
    /// A reduction that combines with this op.
    Reduce(Op),
    /// An integer dot product, which may say that its operands are packed.
    IntDot(Op),
    /// An access chain.
    Access(Op),
    ArrayLength,
    BallotCount,
    Bitcast,
    Call,
    Copy,
    Extract,
    Insert,
    Load,
    PointerCast,
    Replicate,
    Select,
    Shuffle,
    Undef,
    Variable,
    VectorTimesScalar,
    Store,
    AtomicStore,
    CopyMemory,
    ImageWrite,
    Extended,
    Line,
    Nop,
    Phi,
    Merge,
    Branch,
    /// A terminator that leaves the function.
    Leave(Op),
    /// Starts or ends a block or a function.
    Boundary,
}

impl Form {
    #[inline]
    pub fn of(opcode: u32) -> Self {
        CORE.get(opcode as usize).copied().unwrap_or(Self::Opaque)
    }

    /// The form of an instruction of GLSL.std.450.
    #[inline]
    pub fn of_glsl(number: u32) -> Self {
        GLSL.get(number as usize).copied().unwrap_or(Self::Opaque)
    }

    /// Whether an `OpSpecConstantOp` of this form is read as an op on constants.
    pub fn may_derive_constants(self) -> bool {
        match self {
            Self::Plain(op) | Self::Mirrored(op) => op.is(shirr_ir::Traits::LANEWISE),
            _ => matches!(self, Self::Extract | Self::Insert | Self::Select | Self::Shuffle),
        }
    }
}

const COMPARE: u8 = (ImageArgs::COMPARE >> 24) as u8;
const PROJECTIVE: u8 = (ImageArgs::PROJECTIVE >> 24) as u8;

/// The core instructions that are not simply an op's spelling.
const SPECIAL: &[(S, Form)] = &[
    (S::AccessChain, Form::Access(Op::Access)),
    (S::InBoundsAccessChain, Form::Access(Op::Access)),
    (S::PtrAccessChain, Form::Access(Op::PointerAccess)),
    (S::InBoundsPtrAccessChain, Form::Access(Op::PointerAccess)),
    (S::ArrayLength, Form::ArrayLength),
    (S::Variable, Form::Variable),
    (S::Load, Form::Load),
    (S::Store, Form::Store),
    (S::CopyMemory, Form::CopyMemory),
    (S::AtomicStore, Form::AtomicStore),
    (S::AtomicIIncrement, Form::AtomicStep(Atomic::IAdd)),
    (S::AtomicIDecrement, Form::AtomicStep(Atomic::ISub)),
    (S::ConvertPtrToU, Form::PointerCast),
    (S::ConvertUToPtr, Form::PointerCast),
    (S::Bitcast, Form::Bitcast),
    (S::CopyObject, Form::Copy),
    (S::Undef, Form::Undef),
    (S::CompositeExtract, Form::Extract),
    (S::CompositeInsert, Form::Insert),
    (S::CompositeConstructReplicateEXT, Form::Replicate),
    (S::VectorShuffle, Form::Shuffle),
    (S::VectorTimesScalar, Form::VectorTimesScalar),
    (S::Select, Form::Select),
    (S::IAddCarry, Form::Pair(Op::IAdd, Op::Carry)),
    (S::ISubBorrow, Form::Pair(Op::ISub, Op::Borrow)),
    (S::UMulExtended, Form::Pair(Op::IMul, Op::UMulHigh)),
    (S::SMulExtended, Form::Pair(Op::IMul, Op::SMulHigh)),
    (S::SDot, Form::IntDot(Op::SDot)),
    (S::UDot, Form::IntDot(Op::UDot)),
    (S::SUDot, Form::IntDot(Op::SUDot)),
    (S::GroupNonUniformBallotBitCount, Form::BallotCount),
    (S::ImageSampleImplicitLod, Form::Image(Op::Sample, 0)),
    (S::ImageSampleDrefImplicitLod, Form::Image(Op::Sample, COMPARE)),
    (S::ImageSampleProjImplicitLod, Form::Image(Op::Sample, PROJECTIVE)),
    (S::ImageSampleProjDrefImplicitLod, Form::Image(Op::Sample, PROJECTIVE | COMPARE)),
    (S::ImageSampleExplicitLod, Form::Image(Op::SampleLod, 0)),
    (S::ImageSampleDrefExplicitLod, Form::Image(Op::SampleLod, COMPARE)),
    (S::ImageSampleProjExplicitLod, Form::Image(Op::SampleLod, PROJECTIVE)),
    (S::ImageSampleProjDrefExplicitLod, Form::Image(Op::SampleLod, PROJECTIVE | COMPARE)),
    (S::ImageGather, Form::Image(Op::Gather, 0)),
    (S::ImageDrefGather, Form::Image(Op::Gather, COMPARE)),
    (S::ImageFetch, Form::Image(Op::Fetch, 0)),
    (S::ImageRead, Form::Image(Op::ImageRead, 0)),
    (S::ImageWrite, Form::ImageWrite),
    (S::ImageQuerySize, Form::Plain(Op::ImageSize)),
    (S::ImageQuerySizeLod, Form::Plain(Op::ImageSize)),
    (S::FunctionCall, Form::Call),
    (S::ExtInst, Form::Extended),
    (S::Line, Form::Line),
    (S::NoLine, Form::Line),
    (S::Nop, Form::Nop),
    (S::Phi, Form::Phi),
    (S::SelectionMerge, Form::Merge),
    (S::LoopMerge, Form::Merge),
    (S::Branch, Form::Branch),
    (S::BranchConditional, Form::Branch),
    (S::Switch, Form::Branch),
    (S::Return, Form::Leave(Op::Return)),
    (S::ReturnValue, Form::Leave(Op::Return)),
    (S::IgnoreIntersectionKHR, Form::Leave(Op::OpaqueExit)),
    (S::TerminateRayKHR, Form::Leave(Op::OpaqueExit)),
    (S::EmitMeshTasksEXT, Form::Leave(Op::OpaqueExit)),
    (S::Label, Form::Boundary),
    (S::Function, Form::Boundary),
    (S::FunctionParameter, Form::Boundary),
    (S::FunctionEnd, Form::Boundary),
];

const SPECIAL_GLSL: &[(G, Form)] = &[
    (G::ModfStruct, Form::Pair(Op::SignedFract, Op::Trunc)),
    (G::Modf, Form::PairThroughPointer(Op::SignedFract, Op::Trunc)),
    (G::FrexpStruct, Form::Pair(Op::Significand, Op::Exponent)),
    (G::Frexp, Form::PairThroughPointer(Op::Significand, Op::Exponent)),
    (G::PackDouble2x32, Form::Plain(Op::Repack)),
    (G::UnpackDouble2x32, Form::Plain(Op::Repack)),
];

/// A `for` loop that works at compile time.
macro_rules! each {
    ($item:pat in $slice:expr => $body:expr) => {{
        let mut index = 0;
        while index < $slice.len() {
            let $item = $slice[index];
            $body;
            index += 1;
        }
    }};
}

static CORE: [Form; S::AtomicFAddEXT as usize + 1] = {
    let mut forms = [Form::Opaque; _];
    each!(op in Op::ALL => match op.info().spelling {
        Spelling::Core(opcode) => {
            forms[opcode as usize] = match (op.effect(), op.info().result) {
                (Effect::Terminator, _) => Form::Leave(op),
                (_, Kind::Fixed(Type::VOID)) => Form::Statement(op),
                _ => Form::Plain(op),
            }
        }
        Spelling::Logical(first, second) => (forms[first as usize], forms[second as usize]) = (Form::Plain(op), Form::Plain(op)),
        Spelling::Mirrored(less, greater) => (forms[less as usize], forms[greater as usize]) = (Form::Plain(op), Form::Mirrored(op)),
        Spelling::Subgroup(opcode) => forms[opcode as usize] = Form::Subgroup(op),
        _ => {}
    });
    each!((atomic, _, opcode) in Atomic::ALL => forms[opcode as usize] = Form::Atomic(atomic));
    each!((derivative, _, opcode) in Derivative::ALL => forms[opcode as usize] = Form::Derivative(derivative));
    each!((op, numeric, logical) in Reduction::SPELLINGS => {
        forms[numeric as usize] = Form::Reduce(op);
        if let Some(logical) = logical {
            forms[logical as usize] = Form::Reduce(op);
        }
    });
    each!((opcode, form) in SPECIAL => forms[opcode as usize] = form);
    forms
};

/// The opcode that a number stands for. `Op::from_u32` tries one range after another, so common ones have a table.
#[inline]
pub fn opcode(number: u32) -> Option<S> {
    static COMMON: [Option<S>; S::Label as usize + 1] = {
        use S::*;
        let mut opcodes = [None; _];
        each!(opcode in [
            Name, MemberName, Decorate, MemberDecorate, TypeVector, TypeArray, TypeStruct, TypePointer, TypeFunction,
            Constant, ConstantComposite, Variable, FunctionParameter, FunctionEnd, Label,
        ] => opcodes[opcode as usize] = Some(opcode));
        opcodes
    };
    COMMON.get(number as usize).copied().flatten().or_else(|| S::from_u32(number))
}

static GLSL: [Form; G::NClamp as usize + 1] = {
    let mut forms = [Form::Opaque; _];
    each!(op in Op::ALL => if let Spelling::Glsl(number) = op.info().spelling {
        forms[number as usize] = Form::Plain(op);
    });
    each!((number, form) in SPECIAL_GLSL => forms[number as usize] = form);
    forms
};
