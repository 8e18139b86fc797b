//! The table of DXIL's operations. Selection, declarations, the shader model and errors all come from it.

use shirr_ir::{Op, Scalar};

use super::{ShaderModel, Stage};

/// One row of the table.
#[derive(Debug)]
pub struct Operation {
    /// The number that is its call's first argument.
    pub opcode: u32,
    /// The function that it shares with operations of the same signature: `dx.op.CLASS.OVERLOAD`.
    pub class: &'static str,
    /// What it takes after the opcode.
    pub params: &'static [Slot],
    /// What it gives.
    pub result: Slot,
    /// The types that [`Slot::T`] may stand for. Without any, its function's name has no suffix.
    pub overloads: &'static [Scalar],
    /// What its function is declared to do.
    pub attribute: Attribute,
    /// Where it may be used.
    pub stages: Stages,
    /// The shader model that introduced it.
    pub since: ShaderModel,
    /// The ops of the IR that it implements, with the same operands.
    pub implements: &'static [Op],
}

/// The type of a parameter or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Slot {
    Void,
    /// The overload.
    T,
    I1,
    /// Always a constant, which the IR holds in 32 bits.
    I8,
    I32,
    F32,
    Handle,
    /// Four of the overload and a status.
    ResRet,
    /// Four of the overload.
    CBufRet,
    Dimensions,
    FourI32,
    SplitDouble,
    /// A resource's registers. The IR holds the resource's index in the metadata, as for the next one.
    Binding,
    /// A resource's shape.
    Properties,
    /// What a load from a library's resource variable gives.
    Resource,
}

/// What a function is declared to do, beyond `nounwind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Attribute {
    ReadNone,
    ReadOnly,
    /// No attribute: it has an effect.
    Writes,
    /// No attribute: it looks at other lanes, and sets the wave flag.
    Wave,
    NoDuplicate,
}

/// Where an operation may be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Stages {
    All,
    Graphics,
    Pixel,
    Compute,
    /// Pixel and compute shaders.
    Quads,
    /// Pixel shaders, and compute shaders from shader model 6.6.
    Derivatives,
}

impl Operation {
    /// Whether it samples a texture.
    pub(super) fn is_sample(&self) -> bool {
        self.result == Slot::ResRet && self.class.starts_with("sample")
    }

    /// The lowest shader model in which `stage` has the operation with this overload.
    pub fn model(&self, stage: Stage, overload: Option<Scalar>) -> Option<ShaderModel> {
        let for_stage = match (self.stages, stage) {
            (Stages::Derivatives, Stage::Compute) => 6,
            (Stages::Pixel | Stages::Quads | Stages::Derivatives, Stage::Vertex)
            | (Stages::Graphics | Stages::Pixel, Stage::Compute)
            | (Stages::Compute, Stage::Pixel | Stage::Vertex) => return None,
            _ => 0,
        };
        let for_overload = match overload {
            Some(Scalar::U32) if self.is_sample() => 7,
            Some(Scalar::U64) if self.class.starts_with("atomic") => 6,
            Some(Scalar::U16 | Scalar::F16) => 2,
            _ => 0,
        };
        Some(self.since.max(ShaderModel(for_stage.max(for_overload))))
    }
}

/// An operation with its overload: the immediate of the IR's `machine` ops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Call {
    pub op: DxOp,
    pub overload: Option<Scalar>,
}

impl Call {
    /// The immediate.
    pub fn pack(self) -> u32 {
        self.op as u32 | self.overload.map_or(0xff, |scalar| scalar as u32) << 8
    }

    /// The call that an instruction is, if it is one.
    #[inline]
    pub fn of(inst: &shirr_ir::Inst) -> Option<Self> {
        if !matches!(inst.op, Op::Machine | Op::MachineGuarded | Op::MachineConvergent | Op::MachineEffect) {
            return None;
        }
        let overload = Scalar::ALL.get(inst.imm as usize >> 8).copied();
        Some(Self { op: *DxOp::ALL.get(inst.imm as usize & 0xff)?, overload })
    }
}

/// Rows come in groups that share a class:
/// `"class" (params) -> result, attribute, stages { Name = opcode, overloads [, since minor] [, for ops]; }`.
macro_rules! operations {
    ($($class:literal $params:tt -> $result:ident, $attribute:ident, $stages:ident {
        $($name:ident = $opcode:literal, $overloads:ident $(, since $since:literal)? $(, for $($op:ident)+)?;)*
    })*) => {
        /// An operation of DXIL, under the name that its specification gives it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub enum DxOp { $($($name,)*)* }

        impl DxOp {
            /// Every operation that shirr writes.
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];
        }

        static ROWS: [Operation; DxOp::ALL.len()] = [$($(Operation {
            opcode: $opcode,
            class: $class,
            params: operations!(@params $params),
            result: Slot::$result,
            overloads: $overloads,
            attribute: Attribute::$attribute,
            stages: Stages::$stages,
            since: ShaderModel(0 $(+ $since)?),
            implements: &[$($(Op::$op),+)?],
        },)*)*];
    };
    (@params ($($slot:ident)*)) => { &[$(Slot::$slot),*] };
}

impl DxOp {
    /// The operation's row.
    #[inline]
    pub fn info(self) -> &'static Operation {
        &ROWS[self as usize]
    }

    /// The operation that implements `op` on operands of this type.
    #[inline]
    pub fn implementing(op: Op, operand: Scalar) -> Option<Self> {
        static BY_OP: [Option<DxOp>; Op::ALL.len()] = {
            let (mut by_op, mut row) = ([None; Op::ALL.len()], 0);
            while row < ROWS.len() {
                let mut ops = ROWS[row].implements;
                while let [op, rest @ ..] = ops {
                    (by_op[*op as usize], ops) = (Some(DxOp::ALL[row]), rest);
                }
                row += 1;
            }
            by_op
        };
        let found = if (op, operand) == (Op::Fma, Scalar::F64) { Self::Fma } else { BY_OP[op as usize]? };
        let Operation { overloads, params, .. } = found.info();
        let fixed = if params[0] == Slot::F32 { Scalar::F32 } else { Scalar::U32 };
        (overloads.contains(&operand) || overloads.is_empty() && operand == fixed).then_some(found)
    }
}

const NONE: &[Scalar] = &[];
const WORD: &[Scalar] = &[Scalar::U32];
const SINGLE: &[Scalar] = &[Scalar::F32];
const DOUBLE: &[Scalar] = &[Scalar::F64];
const SHORT_FLOATS: &[Scalar] = &[Scalar::F16, Scalar::F32];
const FLOATS: &[Scalar] = &[Scalar::F16, Scalar::F32, Scalar::F64];
const INTS: &[Scalar] = &[Scalar::U16, Scalar::U32, Scalar::U64];
const LONG_INTS: &[Scalar] = &[Scalar::U32, Scalar::U64];
const WORDS: &[Scalar] = &[Scalar::F32, Scalar::U32];
const SHORT: &[Scalar] = &[Scalar::F16, Scalar::F32, Scalar::U16, Scalar::U32];
const NUMBERS: &[Scalar] = &[Scalar::F16, Scalar::F32, Scalar::F64, Scalar::U16, Scalar::U32, Scalar::U64];
const ANY: &[Scalar] = &[Scalar::F16, Scalar::F32, Scalar::F64, Scalar::Bool, Scalar::U16, Scalar::U32, Scalar::U64];

operations! {
    "unary" (T) -> T, ReadNone, All {
        FAbs = 6, FLOATS, for FAbs;
        Saturate = 7, FLOATS, for Saturate;
        Cos = 12, SHORT_FLOATS, for Cos;
        Sin = 13, SHORT_FLOATS, for Sin;
        Tan = 14, SHORT_FLOATS, for Tan;
        Acos = 15, SHORT_FLOATS, for Acos;
        Asin = 16, SHORT_FLOATS, for Asin;
        Atan = 17, SHORT_FLOATS, for Atan;
        Hcos = 18, SHORT_FLOATS, for Cosh;
        Hsin = 19, SHORT_FLOATS, for Sinh;
        Htan = 20, SHORT_FLOATS, for Tanh;
        Exp = 21, SHORT_FLOATS, for Exp2;
        Frc = 22, SHORT_FLOATS, for Fract;
        Log = 23, SHORT_FLOATS, for Log2;
        Sqrt = 24, SHORT_FLOATS, for Sqrt;
        Rsqrt = 25, SHORT_FLOATS, for Rsqrt;
        RoundNearest = 26, SHORT_FLOATS, for RoundEven Round;
        RoundDown = 27, SHORT_FLOATS, for Floor;
        RoundUp = 28, SHORT_FLOATS, for Ceil;
        RoundToZero = 29, SHORT_FLOATS, for Trunc;
        Bfrev = 30, WORD, for BitReverse;
    }
    "isSpecialFloat" (T) -> I1, ReadNone, All {
        IsNaN = 8, SINGLE, for IsNan;
        IsInf = 9, SINGLE, for IsInf;
    }
    "unaryBits" (T) -> I32, ReadNone, All {
        Countbits = 31, WORD, for BitCount;
        FirstbitLo = 32, WORD, for LowestBit;
        FirstbitHi = 33, WORD;
        FirstbitSHi = 34, WORD;
    }
    "binary" (T T) -> T, ReadNone, All {
        FMax = 35, FLOATS, for FMax NMax;
        FMin = 36, FLOATS, for FMin NMin;
        IMax = 37, INTS, for SMax;
        IMin = 38, INTS, for SMin;
        UMax = 39, INTS, for UMax;
        UMin = 40, INTS, for UMin;
    }
    "tertiary" (T T T) -> T, ReadNone, All {
        FMad = 46, FLOATS, for FMad Fma;
        Fma = 47, DOUBLE;
        UMad = 49, INTS, for IMad;
        Ibfe = 51, WORD;
        Ubfe = 52, WORD;
    }
    "quaternary" (T T T T) -> T, ReadNone, All { Bfi = 53, WORD; }
    "dot2" (T T T T) -> T, ReadNone, All { Dot2 = 54, SHORT_FLOATS, for Dot2; }
    "dot3" (T T T T T T) -> T, ReadNone, All { Dot3 = 55, SHORT_FLOATS, for Dot3; }
    "dot4" (T T T T T T T T) -> T, ReadNone, All { Dot4 = 56, SHORT_FLOATS, for Dot4; }
    "dot4AddPacked" (T T T) -> T, ReadNone, All {
        Dot4AddI8Packed = 163, WORD, since 4;
        Dot4AddU8Packed = 164, WORD, since 4;
    }
    "makeDouble" (I32 I32) -> T, ReadNone, All { MakeDouble = 101, DOUBLE; }
    "splitDouble" (T) -> SplitDouble, ReadNone, All { SplitDouble = 102, DOUBLE; }
    "legacyF32ToF16" (F32) -> I32, ReadNone, All { LegacyF32ToF16 = 130, NONE, for ToHalfBits; }
    "legacyF16ToF32" (I32) -> F32, ReadNone, All { LegacyF16ToF32 = 131, NONE, for FromHalfBits; }

    "loadInput" (I32 I32 I8 I32) -> T, ReadNone, Graphics { LoadInput = 4, SHORT; }
    "storeOutput" (I32 I32 I8 T) -> Void, Writes, Graphics { StoreOutput = 5, SHORT; }
    "evalSnapped" (I32 I32 I8 I32 I32) -> T, ReadNone, Pixel { EvalSnapped = 87, SHORT_FLOATS; }
    "evalSampleIndex" (I32 I32 I8 I32) -> T, ReadNone, Pixel { EvalSampleIndex = 88, SHORT_FLOATS; }
    "evalCentroid" (I32 I32 I8) -> T, ReadNone, Pixel { EvalCentroid = 89, SHORT_FLOATS; }
    "attributeAtVertex" (I32 I32 I8 I8) -> T, ReadNone, Pixel { AttributeAtVertex = 137, SHORT, since 1; }
    "sampleIndex" () -> T, ReadNone, Pixel { SampleIndex = 90, WORD; }
    "coverage" () -> T, ReadNone, Pixel { Coverage = 91, WORD; }
    "viewID" () -> T, ReadNone, Graphics { ViewID = 138, WORD, since 1; }
    "threadId" (I32) -> T, ReadNone, Compute { ThreadId = 93, WORD; }
    "groupId" (I32) -> T, ReadNone, Compute { GroupId = 94, WORD; }
    "threadIdInGroup" (I32) -> T, ReadNone, Compute { ThreadIdInGroup = 95, WORD; }
    "flattenedThreadIdInGroup" () -> T, ReadNone, Compute { FlattenedThreadIdInGroup = 96, WORD; }
    "discard" (I1) -> Void, Writes, Pixel { Discard = 82, NONE; }
    "barrier" (I32) -> Void, NoDuplicate, All { Barrier = 80, NONE; }
    "unary" (T) -> T, ReadNone, Derivatives {
        DerivCoarseX = 83, SHORT_FLOATS;
        DerivCoarseY = 84, SHORT_FLOATS;
        DerivFineX = 85, SHORT_FLOATS;
        DerivFineY = 86, SHORT_FLOATS;
    }

    "createHandle" (I8 I32 I32 I1) -> Handle, ReadOnly, All { CreateHandle = 57, NONE; }
    "createHandleForLib" (Resource) -> Handle, ReadOnly, All { CreateHandleForLib = 160, NONE, since 3; }
    "createHandleFromBinding" (Binding I32 I1) -> Handle, ReadNone, All { CreateHandleFromBinding = 217, NONE, since 6; }
    "annotateHandle" (Handle Properties) -> Handle, ReadNone, All { AnnotateHandle = 216, NONE, since 6; }
    "cbufferLoadLegacy" (Handle I32) -> CBufRet, ReadOnly, All { CBufferLoadLegacy = 59, WORDS; }
    "bufferLoad" (Handle I32 I32) -> ResRet, ReadOnly, All { BufferLoad = 68, WORDS; }
    "bufferStore" (Handle I32 I32 T T T T I8) -> Void, Writes, All { BufferStore = 69, WORDS; }
    "rawBufferLoad" (Handle I32 I32 I8 I32) -> ResRet, ReadOnly, All { RawBufferLoad = 139, SHORT, since 2; }
    "rawBufferStore" (Handle I32 I32 T T T T I8 I32) -> Void, Writes, All { RawBufferStore = 140, SHORT, since 2; }
    "atomicBinOp" (Handle I32 I32 I32 I32 T) -> T, Writes, All { AtomicBinOp = 78, LONG_INTS; }
    "atomicCompareExchange" (Handle I32 I32 I32 T T) -> T, Writes, All { AtomicCompareExchange = 79, LONG_INTS; }
    "getDimensions" (Handle I32) -> Dimensions, ReadOnly, All { GetDimensions = 72, NONE; }

    // Texture, sampler, four coordinates, three offsets, then the rest.
    "sample" (Handle Handle F32 F32 F32 F32 I32 I32 I32 F32) -> ResRet, ReadOnly, Derivatives { Sample = 60, WORDS; }
    "sampleBias" (Handle Handle F32 F32 F32 F32 I32 I32 I32 F32 F32) -> ResRet, ReadOnly, Derivatives {
        SampleBias = 61, WORDS;
    }
    "sampleLevel" (Handle Handle F32 F32 F32 F32 I32 I32 I32 F32) -> ResRet, ReadOnly, All { SampleLevel = 62, WORDS; }
    "sampleGrad" (Handle Handle F32 F32 F32 F32 I32 I32 I32 F32 F32 F32 F32 F32 F32 F32) -> ResRet, ReadOnly, All {
        SampleGrad = 63, WORDS;
    }
    "sampleCmp" (Handle Handle F32 F32 F32 F32 I32 I32 I32 F32 F32) -> ResRet, ReadOnly, Derivatives {
        SampleCmp = 64, SINGLE;
    }
    "sampleCmpLevelZero" (Handle Handle F32 F32 F32 F32 I32 I32 I32 F32) -> ResRet, ReadOnly, All {
        SampleCmpLevelZero = 65, SINGLE;
    }
    "sampleCmpLevel" (Handle Handle F32 F32 F32 F32 I32 I32 I32 F32 F32) -> ResRet, ReadOnly, All {
        SampleCmpLevel = 224, SINGLE, since 7;
    }
    "sampleCmpGrad" (Handle Handle F32 F32 F32 F32 I32 I32 I32 F32 F32 F32 F32 F32 F32 F32 F32) -> ResRet, ReadOnly, All {
        SampleCmpGrad = 254, SINGLE, since 8;
    }
    "sampleCmpBias" (Handle Handle F32 F32 F32 F32 I32 I32 I32 F32 F32 F32) -> ResRet, ReadOnly, Derivatives {
        SampleCmpBias = 255, SINGLE, since 8;
    }
    "textureGather" (Handle Handle F32 F32 F32 F32 I32 I32 I32) -> ResRet, ReadOnly, All { TextureGather = 73, WORDS; }
    "textureGatherCmp" (Handle Handle F32 F32 F32 F32 I32 I32 I32 F32) -> ResRet, ReadOnly, All {
        TextureGatherCmp = 74, SINGLE;
    }
    "calculateLOD" (Handle Handle F32 F32 F32 I1) -> T, ReadOnly, Derivatives { CalculateLOD = 81, SINGLE; }
    "textureLoad" (Handle I32 I32 I32 I32 I32 I32 I32) -> ResRet, ReadOnly, All { TextureLoad = 66, WORDS; }
    "textureStore" (Handle I32 I32 I32 T T T T I8) -> Void, Writes, All { TextureStore = 67, WORDS; }
    "textureStoreSample" (Handle I32 I32 I32 T T T T I8 I32) -> Void, Writes, All {
        TextureStoreSample = 225, WORDS, since 7;
    }

    "waveIsFirstLane" () -> I1, Wave, All { WaveIsFirstLane = 110, NONE; }
    "waveGetLaneIndex" () -> I32, ReadOnly, All { WaveGetLaneIndex = 111, NONE; }
    "waveGetLaneCount" () -> I32, ReadNone, All { WaveGetLaneCount = 112, NONE; }
    "waveAnyTrue" (I1) -> I1, Wave, All { WaveAnyTrue = 113, NONE; }
    "waveAllTrue" (I1) -> I1, Wave, All { WaveAllTrue = 114, NONE; }
    "waveActiveAllEqual" (T) -> I1, Wave, All { WaveActiveAllEqual = 115, ANY; }
    "waveActiveBallot" (I1) -> FourI32, Wave, All { WaveActiveBallot = 116, NONE; }
    "waveReadLaneAt" (T I32) -> T, Wave, All { WaveReadLaneAt = 117, ANY; }
    "waveReadLaneFirst" (T) -> T, Wave, All { WaveReadLaneFirst = 118, ANY; }
    "waveActiveOp" (T I8 I8) -> T, Wave, All { WaveActiveOp = 119, NUMBERS; }
    "waveActiveBit" (T I8) -> T, Wave, All { WaveActiveBit = 120, INTS; }
    "wavePrefixOp" (T I8 I8) -> T, Wave, All { WavePrefixOp = 121, NUMBERS; }
    "waveAllOp" (I1) -> I32, Wave, All { WaveAllBitCount = 135, NONE; }
    "wavePrefixOp" (I1) -> I32, Wave, All { WavePrefixBitCount = 136, NONE; }
    "quadReadLaneAt" (T I32) -> T, Wave, Quads { QuadReadLaneAt = 122, NUMBERS; }
    "quadOp" (T I8) -> T, Wave, Quads { QuadOp = 123, NUMBERS; }
}
