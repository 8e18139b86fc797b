//! Expression trees that exist at compile time: the definitions of compound ops, and both sides of a rule.

use crate::{Op, Scalar, Type};

/// An expression over variables. Write one with [`term!`](crate::term).
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    /// The variable whose letter has this position in [`VARIABLES`].
    Variable(u8),
    /// This number in every lane of whatever type fits. For integers and booleans, -1 has every bit set.
    Literal(f64),
    /// The width in bits of whatever integer type fits.
    Width,
    /// A conversion or literal whose lane type nothing else implies.
    Typed(Scalar, &'static Term),
    /// An op with its immediate and operands.
    Apply(Op, u32, &'static [Term]),
}

/// The letters that name variables, by slot. In an op's definition, `a` to `d` are its operands.
pub const VARIABLES: &[u8; 12] = b"abcdxyzwkmnj";

impl Term {
    /// The variable with this one-letter name.
    pub const fn variable(name: &str) -> Self {
        assert!(name.len() == 1, "a variable is one letter of VARIABLES");
        let mut slot = 0;
        while VARIABLES[slot] != name.as_bytes()[0] {
            slot += 1;
        }
        Self::Variable(slot as u8)
    }

    /// The type that follows from the types of the variables, if any does.
    pub fn infer(&self, variable: &impl Fn(u8) -> Type) -> Option<Type> {
        match *self {
            Self::Variable(slot) => Some(variable(slot)),
            Self::Literal(_) | Self::Width => None,
            Self::Typed(scalar, Self::Apply(_, _, [first, ..])) => Some(first.infer(variable)?.with_scalar(scalar)),
            Self::Typed(_, inner @ Self::Variable(_)) => inner.infer(variable),
            Self::Typed(..) => None,
            Self::Apply(op, _, operands) => op.result_type(|index| operands.get(index)?.infer(variable)),
        }
    }
}

/// A [`Term`], written as an S-expression.
///
/// | Form | Meaning |
/// |---|---|
/// | `x` | A variable: one letter of [`VARIABLES`] |
/// | `2`, `0.5`, `{-1}`, `{PI / 2.0}` | A literal |
/// | `WIDTH` | The integer type's width in bits |
/// | `(FAdd x y)`, `(Extract @1 x)` | An op, with an immediate after `@` |
/// | `[F32 (UToF x)]` | A term with the given lane type |
#[macro_export]
macro_rules! term {
    (WIDTH) => { $crate::Term::Width };
    ($name:ident) => { $crate::Term::variable(stringify!($name)) };
    ($number:literal) => { $crate::Term::Literal($number as f64) };
    ({ $number:expr }) => { $crate::Term::Literal(($number) as f64) };
    ([$scalar:ident $inner:tt]) => { $crate::Term::Typed($crate::Scalar::$scalar, &$crate::term!($inner)) };
    (($op:ident @ $imm:tt $($operand:tt)*)) => {
        $crate::Term::Apply($crate::Op::$op, $imm, &[$($crate::term!($operand)),*])
    };
    (($op:ident $($operand:tt)*)) => { $crate::term!(($op @ 0 $($operand)*)) };
}
