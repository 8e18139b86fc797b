//! What shirr's tests and fuzzers share. `docs/testing.md` says how to use it.

pub mod file;
pub mod flow;
pub mod generate;
mod observe;
pub mod properties;
pub mod ptx;
mod shrink;

pub use observe::{LEVELS, Observed, observe, read_back, read_printed};

/// The outcome of a check: nothing, or what went wrong.
pub type Checked<T = ()> = Result<T, String>;
