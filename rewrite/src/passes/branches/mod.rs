//! Passes that remove branches, or share what several branches compute.

mod alike;
mod diamond;
mod fuse;
mod nest;
mod readable;
mod repeats;
mod selects;
mod tails;

pub use self::fuse::fuse_siblings;
pub use self::nest::nest_early_exits;
pub use self::repeats::merge_repeated_results;
pub use self::selects::make_selects;
pub use self::tails::share_tails;
