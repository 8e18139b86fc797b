//! The intermediate representation: what a shader is, and what it means.
//!
//! A [`Module`] owns interned types and constants, global variables, entry points and functions. A function's [`Body`]
//! is one flat array of 16-byte instructions in program order, and a [`Value`] is a position in it or a constant.
//!
//! # Regions
//!
//! There is no control-flow graph. Control flow nests, bracketed by marker instructions as in WebAssembly:
//!
//! ```text
//! %l = loop 0                 one operand for each parameter
//!   %i = param                parameters come first
//!   %c = ult %i, %n
//!   %f = if %c
//!     exit %f                 every arm ends in a terminator
//!   else
//!     exit %l, %i             an exit names any enclosing region and carries its results
//!   end
//!   %j = iadd %i, 1
//!   continue %l, %j
//! end
//! %count = result             results follow the end
//! ```
//!
//! A value is visible from its definition to the end of its arm, so dominance is nesting. Invocations that enter a
//! region together reconverge after its end, and those that continue a loop reconverge at its start.
//!
//! # Passes
//!
//! A pass reads the old body once and writes a new one through a [`Copier`]. Nothing is edited in place, and nothing
//! recurses on the nesting of regions.
//!
//! # Signs
//!
//! An integer *value* has no sign: its ops do. [`Module::type_of`] gives `u32` for what was loaded from an `i32`.
//! Signed types appear only where they are declared: in memory, aggregates, images and signatures.
//!
//! This crate knows no optimization and no target.

mod algebra;
mod bits;
mod body;
mod builder;
mod constants;
mod copier;
mod error;
mod evaluate;
pub mod grammar;
mod intern;
pub mod interpret;
mod layout;
mod module;
mod ops;
mod pass;
mod reach;
mod regions;
mod term;
mod text;
mod types;
mod verify;

pub use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
pub use spirv;

pub use algebra::Algebra;
pub use bits::set_bits;
pub use body::*;
pub use builder::Builder;
pub use constants::*;
pub use copier::Copier;
pub use error::*;
pub use evaluate::*;
pub use intern::Interner;
pub use layout::{Layout, Stored};
pub use module::*;
pub use ops::*;
pub use pass::*;
pub use reach::Reach;
pub use regions::Regions;
pub use term::*;
pub use text::{format_scalar, parse, parse_scalar, print};
pub use types::*;
pub use verify::{MAX_TYPE_DEPTH, verify};

/// Declares 32-bit ids, each with the prefix that it prints with.
macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        cranelift_entity::entity_impl!($name, $prefix);
    )*};
}
pub(crate) use ids;
