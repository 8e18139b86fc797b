//! Each target's decisions: legalization, selection rules and a cost model.
//!
//! What leaves this crate can be spelled without choosing anything. It knows no byte or text format.

#[cfg(feature = "dxil")]
pub mod dxil;
pub mod legalize;
mod machine;
#[cfg(feature = "ptx")]
pub mod ptx;
pub mod spirv;

pub use machine::Machine;

/// Every target's own rules, so that each can be checked.
pub static TARGET_RULES: &[&shirr_rewrite::RuleSet] = &[
    &spirv::RULES,
    #[cfg(feature = "dxil")]
    &dxil::RULES,
    #[cfg(feature = "ptx")]
    &ptx::RULES,
];
