//! Parts that are not connected yet.
#![allow(missing_docs)]
use shirr_ir::{Module, Result, bail};
pub mod spirv {
    #[derive(Clone, Debug, Default)]
    pub struct Options;
}
pub mod ptx {
    #[derive(Clone, Debug, Default)]
    pub struct Options {
        pub arch: Arch,
        pub surface_edge: Edge,
    }
    pub type Arch = u32;
    pub type Kernel = u32;
    #[derive(Clone, Copy, Debug, Default)]
    pub enum Edge {
        #[default]
        Zero,
        Clamp,
        Trap,
    }
}
pub fn disassemble(_: &[u8]) -> Result<String> {
    bail!(Unsupported, "SPIR-V as text")
}
pub fn estimated_cost(_: &Module) -> u64 {
    0
}
pub enum Verdict {
    Same,
    Differs {},
    NotRun(String),
}
impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("not verified")
    }
}
impl crate::Module {
    pub fn verify(&self, _: &crate::Options, _: &[String]) -> Result<Verdict> {
        bail!(Unsupported, "--verify")
    }
    pub fn from_wgsl(_: &str) -> Result<Self> {
        bail!(Unsupported, "WGSL input")
    }
}
