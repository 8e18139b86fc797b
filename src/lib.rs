//! An optimizing compiler for GPU shaders and kernels: SPIR-V or WGSL in; SPIR-V, signed DXIL or PTX out.
//!
//! Read a [`Module`] once, then compile it as often as needed, from any thread. Each [`Output`] has the bytes and their
//! [`Reflection`]. The library touches no file and runs no other program.
//!
//! ```
//! # #[cfg(all(feature = "wgsl", feature = "dxil"))] {
//! use shirr::{BindingKind, Module, Options, Target};
//!
//! let module = Module::from_wgsl(
//!     "override gain: f32 = 1.0;
//!      @group(0) @binding(3) var<storage, read_write> samples: array<f32>;
//!      @compute @workgroup_size(64)
//!      fn amplify(@builtin(global_invocation_id) id: vec3u) { samples[id.x] *= gain; }",
//! )?;
//! let output = module.compile(&Options::new(Target::Dxil(Default::default())).with_constant("gain", 0.5))?;
//!
//! assert!(output.bytes().starts_with(b"DXBC"));
//! assert_eq!(output.reflection().entry_points[0].workgroup_size, Some([64, 1, 1]));
//! assert_eq!(output.reflection().binding(0, 3).unwrap().kind, BindingKind::StorageBuffer);
//! # }
//! # Ok::<(), shirr::Error>(())
//! ```
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `wgsl` | `Module::from_wgsl`, through naga |
//! | `dxil` | `Target::Dxil` |
//! | `ptx` | `Target::Ptx` |
//! | `cli` | The `shirr` program |
//!
//! All four are on by default. SPIR-V input and output are always there.

#![warn(clippy::print_stdout, clippy::print_stderr)]

mod constants;
mod describe;
mod inspect;
mod module;
mod options;
mod pipeline;
mod reflection;
mod specialize;
pub mod spirv;
mod supervisor;
mod verify;

/// The intermediate representation, for building modules and for watching passes.
pub use shirr_ir as ir;
pub use shirr_ir::spirv::ExecutionModel as Stage;
pub use shirr_ir::{Error, ErrorKind, Place, Result, Watcher};
pub use shirr_rewrite::{FloatMode, Level};

pub use constants::{ConstantKey, ConstantValue};
pub use inspect::{disassemble, estimated_cost};
pub use module::Module;
pub use options::{Options, Target};
pub use pipeline::Output;
pub use reflection::*;
pub use verify::Verdict;

/// The options of the DXIL target, and what its containers declare.
#[cfg(feature = "dxil")]
pub use shirr_lower::dxil;

/// The options of the PTX target, and how to launch its kernels.
#[cfg(feature = "ptx")]
pub mod ptx {
    pub use shirr_lower::ptx::{Arch, Binding, Edge, Kernel, Options, Parameter, ParameterKind};
}
