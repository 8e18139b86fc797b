//! Writers: a lowered module becomes SPIR-V words, a DXIL container or PTX text.
//!
//! A writer spells what `shirr-lower` decided, and decides nothing itself.

#[cfg(feature = "dxil")]
pub mod dxil;
#[cfg(feature = "ptx")]
pub mod ptx;
pub mod spirv;
