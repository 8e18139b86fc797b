//! What shirr's tests and fuzzers share. `docs/testing.md` says how to use it.

pub mod damage;
pub mod file;
pub mod generate;
mod observe;
mod precision;
pub mod properties;
pub mod ptx;
mod shrink;

use shirr::ir::{Module, Type};

pub use observe::{LEVELS, Observed, observe, read_back, read_printed, with_specs};

/// The outcome of a check: nothing, or what went wrong.
pub type Checked<T = ()> = Result<T, String>;

/// The types of the parts of a composite, without their signs.
fn parts(module: &Module, ty: Type) -> Vec<Type> {
    (0..module.part_count(ty).unwrap_or(0))
        .filter_map(|index| module.types.part(ty, index))
        .map(Type::signless)
        .collect()
}
