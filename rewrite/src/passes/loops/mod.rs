//! Passes that depend on how often a loop runs.

mod guards;
mod trips;
mod unroll;

pub use self::guards::drop_loop_guards;
pub use self::unroll::{unroll, unrolling_budget};
