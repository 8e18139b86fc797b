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

/// What runs PTX: with the feature `gpu` the first CUDA device, and otherwise the executor.
pub fn cuda_device() -> Checked<impl ptx_run::Device> {
    cfg_select! {
        feature = "gpu" => ptx_run::Gpu::open().map_err(|error| error.to_string()),
        _ => Ok(ptx_run::Executor::default()),
    }
}
