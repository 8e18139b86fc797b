//! A lowered module: machine instructions whose every variant is a field.

use std::ops::Range;

use super::{Arch, Kernel};

/// Everything that the PTX text says.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The oldest architecture that runs it.
    pub arch: Arch,
    /// The lowest version of PTX that can spell it, major and minor.
    pub version: (u8, u8),
    /// How to launch each kernel.
    pub kernels: Vec<Kernel>,
    /// The identifier of each [`Symbol`].
    pub symbols: Vec<String>,
    /// Shared memory and read-only tables.
    pub variables: Vec<Variable>,
    /// Kernels and device functions, each after those that it calls.
    pub functions: Vec<Function>,
}

impl Program {
    /// The alignment of every [`Shape::Bytes`].
    pub const ALIGNMENT: u32 = 16;
}

/// An index into [`Program::symbols`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Symbol(pub u32);

/// A variable or parameter.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Variable {
    pub symbol: Symbol,
    pub space: Space,
    pub shape: Shape,
}

/// What a [`Variable`] holds.
#[derive(Clone, Debug)]
pub enum Shape {
    /// One number.
    Scalar(DataType),
    /// This many bytes.
    Bytes(u32),
    /// These words from the start, aligned like bytes.
    Table(Vec<u32>),
}

/// A kernel or a device function.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Function {
    pub symbol: Symbol,
    /// A kernel's block size; a device function has none.
    pub block_size: Option<[u32; 3]>,
    pub parameters: Vec<Variable>,
    pub result: Option<Variable>,
    /// Local memory, and the places where its calls leave their results.
    pub locals: Vec<Variable>,
    /// How many registers of each [`Class`] it has.
    pub registers: [u32; 4],
    /// How many labels it has.
    pub labels: u32,
    pub code: Vec<Instruction>,
    /// What [`Instruction::operands`] refers to.
    pub operands: Vec<Operand>,
}

impl Function {
    /// The operands of one of its instructions, results first.
    pub fn operands_of(&self, instruction: &Instruction) -> &[Operand] {
        &self.operands[instruction.operands.start as usize..instruction.operands.end as usize]
    }

    /// The registers that an instruction writes.
    pub(super) fn writes<'f>(&'f self, instruction: &Instruction) -> impl Iterator<Item = Register> + use<'f> {
        self.operands_of(instruction)[..instruction.results.into()].iter().copied().filter_map(Operand::register)
    }

    /// The registers that an instruction reads.
    pub(super) fn reads<'f>(&'f self, instruction: &Instruction) -> impl Iterator<Item = Register> + use<'f> {
        let sources = self.operands_of(instruction)[instruction.results.into()..].iter().copied();
        sources.filter_map(Operand::register).chain(instruction.guard.map(|guard| guard.predicate))
    }
}

/// One line of a function.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Instruction {
    pub guard: Option<Guard>,
    pub opcode: Opcode,
    /// How many of the operands, counting a [`Operand::Group`]'s head, are results.
    pub results: u8,
    /// A range of [`Function::operands`].
    pub operands: Range<u32>,
}

/// An instruction runs where this predicate has this value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Guard {
    pub predicate: Register,
    pub value: bool,
}

/// A virtual register. Each class counts from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Register {
    pub class: Class,
    pub index: u32,
}

/// A position in a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

/// An operand, or the head of a group of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Operand {
    Register(Register),
    Special(Special),
    Integer(i64),
    /// The bits of an `f32`.
    Single(u32),
    /// The bits of an `f64`.
    Double(u64),
    Symbol(Symbol),
    Label(Label),
    /// This many bytes past a register or a symbol.
    Address(Base, i32),
    /// Encloses this many of the operands that follow, where an inner group counts as one.
    Group(Brackets, u32),
}

impl Operand {
    fn register(mut self) -> Option<Register> {
        self.register_mut().copied()
    }

    /// The register that it is, or that its address starts from.
    pub(super) fn register_mut(&mut self) -> Option<&mut Register> {
        match self {
            Self::Register(register) | Self::Address(Base::Register(register), _) => Some(register),
            _ => None,
        }
    }
}

/// What an address starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Base {
    Register(Register),
    Symbol(Symbol),
}

/// What an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Opcode {
    /// Defines its operand.
    Label,
    /// Keeps the assembler from unrolling the loop that it heads.
    NoUnroll,
    Branch,
    Call,
    Return,
    /// Waits for the block, or for a mask of the warp's threads.
    Barrier {
        warp: bool,
    },
    Fence(Scope),
    Compute(Computation),
    Memory(Access),
    Texture(Lookup),
    Surface(Transfer),
}

/// An instruction that only sets registers: `name.rounding.ftz.sat.ty.from`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Computation {
    /// The mnemonic, up to its first optional part: `add`, `mul.hi`, `shfl.sync.idx`.
    pub name: &'static str,
    pub rounding: Option<Rounding>,
    /// Whether subnormal numbers count as zero.
    pub flush: bool,
    pub saturate: bool,
    pub ty: DataType,
    /// The second type of a conversion or dot product.
    pub from: Option<DataType>,
}

impl Computation {
    pub(super) const fn new(name: &'static str, ty: DataType) -> Self {
        Self { name, rounding: None, flush: false, saturate: false, ty, from: None }
    }
}

/// A load, store or atomic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Access {
    pub action: Action,
    /// `None` is a weak access.
    pub order: Option<Order>,
    pub scope: Option<Scope>,
    /// `None` is a generic address.
    pub space: Option<Space>,
    pub cache: Option<Cache>,
    pub update: Option<Update>,
    pub lanes: u8,
    pub ty: DataType,
}

impl Access {
    pub(super) const fn new(action: Action, space: Option<Space>, ty: DataType) -> Self {
        Self { action, order: None, scope: None, space, cache: None, update: None, lanes: 1, ty }
    }
}

/// A read of four values from a texture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Lookup {
    pub filter: Filter,
    pub geometry: Geometry,
    pub texel: DataType,
    pub coordinate: DataType,
}

/// A load, store or reduction on a surface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Transfer {
    pub action: SurfaceAction,
    pub update: Option<Update>,
    pub geometry: Geometry,
    pub cache: Option<Cache>,
    pub lanes: u8,
    pub ty: DataType,
    pub edge: Edge,
}

/// Declares enums that PTX spells with one word for each variant.
macro_rules! words {
    ($($(#[$meta:meta])* $name:ident { $($(#[$inner:meta])* $variant:ident $word:literal),* $(,)? })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[allow(missing_docs)]
        pub enum $name { $($(#[$inner])* $variant),* }

        impl $name {
            /// Every variant, in the order of declaration.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its spelling in PTX.
            #[inline]
            pub const fn word(self) -> &'static str {
                match self { $(Self::$variant => $word),* }
            }
        }
    )*};
}

words! {
    /// The size of a register, spelled as the prefix of its name. Integers of 8 and 16 bits lie in words.
    Class { Predicate "%p", Half "%h", Word "%r", Double "%d" }
    /// How an instruction reads its operands.
    DataType {
        Pred "pred", B8 "b8", B16 "b16", B32 "b32", B64 "b64", U8 "u8", U16 "u16", U32 "u32", U64 "u64",
        S8 "s8", S16 "s16", S32 "s32", S64 "s64", F16 "f16", F16x2 "f16x2", F32 "f32", F64 "f64",
    }
    /// A register that the hardware sets.
    Special {
        ThreadX "%tid.x", ThreadY "%tid.y", ThreadZ "%tid.z", BlockX "%ctaid.x", BlockY "%ctaid.y", BlockZ "%ctaid.z",
        GridX "%nctaid.x", GridY "%nctaid.y", GridZ "%nctaid.z", Lane "%laneid", LanesEqual "%lanemask_eq",
        LanesFrom "%lanemask_ge", LanesAbove "%lanemask_gt", LanesUpTo "%lanemask_le", LanesBelow "%lanemask_lt",
    }
    /// What encloses a group of operands.
    Brackets { Vector "{}", Image "[]", List "()" }
    /// How a result is rounded.
    Rounding {
        Nearest "rn", Zero "rz", Up "rp", Down "rm", Approximate "approx",
        NearestInteger "rni", ZeroInteger "rzi", UpInteger "rpi", DownInteger "rmi",
    }
    /// A state space.
    Space { Global "global", Shared "shared", Local "local", Const "const", Param "param" }
    /// What an [`Access`] does.
    Action { Load "ld", LoadUniform "ldu", Store "st", Atomic "atom", Reduce "red" }
    /// How an access is ordered.
    Order { Volatile "volatile", Relaxed "relaxed", Acquire "acquire", Release "release", AcquireRelease "acq_rel" }
    /// The threads that an ordering holds for.
    Scope { Block "cta", Device "gpu", System "sys" }
    /// How an access is cached.
    Cache { ReadOnly "nc", Streaming "cs", Global "cg" }
    /// How an atomic changes memory.
    Update {
        Exchange "exch", CompareExchange "cas", Add "add", AddHalf "add.noftz", Min "min", Max "max",
        And "and", Or "or", Xor "xor",
    }
    /// Which texels a [`Lookup`] reads.
    Filter {
        Base "tex", Level "tex.level", Gradient "tex.grad",
        GatherRed "tld4.r", GatherGreen "tld4.g", GatherBlue "tld4.b", GatherAlpha "tld4.a",
    }
    /// The shape of a texture or surface.
    Geometry {
        Line "1d", Plane "2d", Volume "3d", Cube "cube", Samples "2dms",
        LineArray "a1d", PlaneArray "a2d", CubeArray "acube", SamplesArray "a2dms",
    }
    /// What a [`Transfer`] does. Only a formatted store counts texels; the others count bytes.
    SurfaceAction { Load "suld.b", Store "sust.b", StoreFormatted "sust.p", Reduce "sured.b" }
    /// What happens when a storage image is accessed outside its bounds.
    #[derive(Default)]
    Edge {
        /// Reads find zero bits and writes are dropped.
        #[default]
        Zero "zero",
        /// The nearest texel is accessed.
        Clamp "clamp",
        /// The launch fails.
        Trap "trap",
    }
}

impl Class {
    /// The type that declares or moves such a register.
    pub const fn data_type(self) -> DataType {
        [DataType::Pred, DataType::B16, DataType::B32, DataType::B64][self as usize]
    }
}
