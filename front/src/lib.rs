//! Readers: SPIR-V words and WGSL text become a [`shirr_ir::Module`].
//!
//! A reader accepts any bytes and answers with a module or a located error. It never optimizes and knows no target.
//! It checks only what building needs: whether the types fit is for the IR's verifier to say.

mod languages;
mod spirv;
#[cfg(feature = "wgsl")]
pub mod wgsl;

pub use spirv::{MAX_ID_BOUND, MAX_MODULE_BYTES, disassemble, read_spirv};
