//! Parts that are not connected yet.
#![allow(missing_docs)]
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
