//! What the op table says about an op. The rows are in `table.rs`.

mod definitions;
mod fields;
mod lanes;
mod table;

pub use fields::*;
pub use lanes::LaneInputs;
pub use table::Op;

use crate::{Algebra, Scalar, Term, Type, Value};

/// One row of the op table.
#[derive(Debug)]
pub struct OpInfo {
    /// Its name in text IR.
    pub name: &'static str,
    /// What it takes. The operands of an irregular op are described in its documentation instead.
    pub operands: &'static [Kind],
    /// What it gives.
    pub result: Kind,
    /// How freely it may move.
    pub effect: Effect,
    /// Its algebraic properties.
    pub traits: Traits,
    /// How SPIR-V writes it.
    pub spelling: Spelling,
    /// What it computes.
    pub meaning: Meaning,
}

/// The type of an operand or result. `Int`, `Float`, `Bits` and `Bool` have as many lanes as the op's other such
/// operands and result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An integer scalar or vector.
    Int,
    /// A float scalar or vector.
    Float,
    /// A boolean scalar or vector.
    Bool,
    /// An integer or boolean scalar or vector.
    Bits,
    /// The op's main type: that of its first operand, or for `select` of its second.
    Same,
    /// One lane of the main type.
    Element,
    /// An integer scalar, whatever the lanes of the other operands.
    Index,
    /// Exactly this type.
    Fixed(Type),
    /// Whatever the op's documentation says.
    Any,
    /// Any number of further operands, as the op's documentation says.
    Rest,
}

/// How freely an op may move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// A function of its operands that is safe to compute anywhere.
    Speculatable,
    /// May fault or reads memory. It may merge with a dominating copy, sink or go, but never rises past its guard.
    Guarded,
    /// Depends on which invocations run it. It stays in its arm and in order, and may go if unused.
    Convergent,
    /// Has an identity or a position of its own, but no effect: a variable, a parameter, a result.
    Pinned,
    /// Is performed, in order.
    Effect,
    /// Opens, divides or closes a region.
    Marker,
    /// Ends an arm.
    Terminator,
}

bitflags::bitflags! {
    /// Algebraic properties.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u8 {
        /// The first two operands may be swapped.
        const COMMUTES = 1;
        /// May be regrouped; for floats, at the price of rounding.
        const ASSOCIATES = 1 << 1;
        /// Each lane of the result depends only on that lane of each operand. Scalar operands serve every lane.
        const LANEWISE = 1 << 2;
    }
}

/// How SPIR-V writes an op. Unless it is `Special`, the operands are in the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// A core instruction.
    Core(spirv::Op),
    /// An instruction of GLSL.std.450.
    Glsl(spirv::GlslStd450Op),
    /// One opcode for integers and one for booleans.
    Logical(spirv::Op, spirv::Op),
    /// An opcode, and the one that takes the operands the other way round.
    Mirrored(spirv::Op, spirv::Op),
    /// This member of the struct that a core instruction gives.
    CorePart(spirv::Op, u32),
    /// This member of the struct that an instruction of GLSL.std.450 gives.
    GlslPart(spirv::GlslStd450Op, u32),
    /// A core instruction whose first operand is the `Subgroup` scope.
    Subgroup(spirv::Op),
    /// Depends on the op's fields.
    Special,
    /// SPIR-V has no such instruction: the op comes from another target's lowering.
    Machine,
}

/// What an op computes.
#[derive(Clone, Copy, Debug)]
pub enum Meaning {
    /// This function of each lane; `None` is an undefined result.
    Lane(fn(&LaneInputs) -> Option<u64>),
    /// This expression over the operands `a` to `d`.
    Term(&'static Term),
    /// What this function builds from the result type, the immediate and the operands.
    Built(fn(&mut dyn Algebra, Type, u32, &[Value]) -> Value),
    /// It moves data or control, which [`evaluate`](crate::evaluate) and the interpreter know how to do.
    Elsewhere,
}

impl Op {
    /// The op's row.
    #[inline]
    pub const fn info(self) -> &'static OpInfo {
        &table::ROWS[self as usize]
    }

    /// Its name in text IR.
    pub fn name(self) -> &'static str {
        self.info().name
    }

    /// Whether it has all of these properties.
    #[inline]
    pub const fn is(self, traits: Traits) -> bool {
        self.traits().contains(traits)
    }

    /// Whether it may go when nothing uses its value. A volatile or coherent load may not, whatever this says.
    #[inline]
    pub fn is_removable(self) -> bool {
        matches!(self.effect(), Effect::Speculatable | Effect::Guarded | Effect::Convergent | Effect::Pinned)
    }

    /// Whether it is a `block`, `if`, `switch` or `loop`.
    #[inline]
    pub fn opens_region(self) -> bool {
        matches!(self, Self::Block | Self::If | Self::Switch | Self::Loop)
    }

    /// Whether its immediate is the position of a region's opening marker.
    #[inline]
    pub fn names_region(self) -> bool {
        matches!(self, Self::Else | Self::Case | Self::Default | Self::End | Self::Exit | Self::Continue)
    }

    /// Whether its immediate is [`FloatControls`].
    pub fn has_float_controls(self) -> bool {
        let OpInfo { operands, result, .. } = *self.info();
        self.effect() == Effect::Speculatable && (operands.first() == Some(&Kind::Float) || result == Kind::Float)
    }

    /// The result type, where the operands imply it. `operand` gives the type of each, if known.
    #[inline]
    pub fn result_type(self, operand: impl Fn(usize) -> Option<Type>) -> Option<Type> {
        let OpInfo { operands, result, .. } = *self.info();
        let first = usize::from(self == Self::Select);
        let main =
            || (first..operands.len()).filter(|&at| at == first || operands[at] == Kind::Same).find_map(&operand);
        match (result, self) {
            (Kind::Same, _) => main(),
            (Kind::Bool, _) => Some(main()?.with_scalar(Scalar::Bool)),
            (Kind::Element, _) => Some(main()?.element()),
            (Kind::Fixed(ty), _) => Some(ty),
            (_, Self::BitCount) => operand(0),
            (_, Self::MatrixTimesVector) => Some(operand(0)?.column()),
            (_, Self::VectorTimesMatrix) => operand(1).map(|matrix| matrix.with_lanes(matrix.columns())),
            (_, Self::MatrixTimesMatrix) => Some(Type::matrix(operand(0)?.column(), operand(1)?.columns())),
            (_, Self::OuterProduct) => Some(Type::matrix(operand(0)?, operand(1)?.lanes())),
            (_, Self::Transpose) => operand(0).map(|m| Type::matrix(m.with_lanes(m.columns()), m.lanes())),
            (_, Self::Extract) => operand(0).map(|ty| if ty.is_matrix() { ty.column() } else { ty.element() }),
            _ => None,
        }
    }

    /// The type that a literal takes as operand `index`, given the result type and the op's main type.
    pub(crate) fn operand_type(self, index: usize, result: Type, main: Type) -> Type {
        match self.info().operands.get(index) {
            Some(Kind::Bool) => main.with_scalar(Scalar::Bool),
            Some(Kind::Element) => main.element(),
            Some(Kind::Index) => Type::U32,
            Some(&Kind::Fixed(ty)) => ty,
            _ if self == Self::Splat => result.element(),
            _ => main,
        }
    }
}
