//! The text form of a module: a debugging aid and the language of the tests. `docs/ir.md` has the syntax.
//!
//! What the printer and the parser must agree on is written once: `modifiers` spells immediates and flags, and
//! `literals` spells numbers and says what type a bare one has.

mod lexer;
mod literals;
mod modifiers;
mod parse;
mod print;

pub use literals::{format_scalar, parse_scalar};
pub use parse::parse;
pub use print::print;

#[cfg(test)]
mod tests;
