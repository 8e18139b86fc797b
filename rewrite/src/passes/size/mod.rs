//! Passes that only pay in the count of instructions. Drivers undo them at no cost.

mod arguments;
mod dead_calls;
mod pack;
mod whole_loads;

pub use self::arguments::pass_by_value;
pub use self::dead_calls::drop_unused_calls;
pub use self::pack::pack;
pub use self::whole_loads::load_whole_vectors;
