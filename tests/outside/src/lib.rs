//! What the tests with outside tools share. `tests/outside/run` installs the tools and runs the tests.
//!
//! A tool that is missing fails the test that needs it.

pub mod device;
pub mod dxc;
pub mod dxil;
pub mod nvrtc;
mod tools;

pub use shirr_fuzz::Checked;
pub use tools::*;
