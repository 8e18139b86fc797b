//! Runs PTX text, on an [`Executor`] or, with the feature `gpu`, on a real device.
//!
//! This crate shares no code with the compiler that it tests.

mod executor;
#[cfg(feature = "gpu")]
mod gpu;
mod image;

use std::time::Duration;

pub use executor::Executor;
#[cfg(feature = "gpu")]
pub use gpu::Gpu;
pub use image::*;

/// Something that runs kernels.
pub trait Device {
    /// Runs one kernel of `ptx` to its end, and leaves what it wrote in `launch`. A GPU tells how long that took.
    fn run(&self, ptx: &str, launch: &mut Launch) -> Result<Option<Duration>>;
}

/// A kernel's name, its dimensions and all that it can reach.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Launch {
    pub kernel: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub arguments: Vec<Argument>,
    pub buffers: Vec<Vec<u8>>,
    pub images: Vec<Image>,
    /// Buffers that must lie at a given address, because pointers to them are among the data. Only the executor can.
    pub placed: Vec<(usize, u64)>,
    /// Whether the kernel is known to stray out of bounds. The executor then drops such stores, and a GPU refuses.
    pub strays: bool,
    /// Set by the executor if threads raced on a buffer, so that the results depend on their order.
    pub has_race: bool,
}

/// One parameter of a kernel. Buffers and images are named by their index in the [`Launch`].
#[derive(Clone, Debug)]
pub enum Argument {
    /// A value.
    Bytes(Vec<u8>),
    /// A pointer to a buffer.
    Buffer(usize),
    /// A surface object.
    Surface(usize),
    /// A texture object.
    Texture(usize, Sampler),
    /// A pointer to these, side by side.
    Array(Vec<Argument>),
}

/// Why a launch failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[allow(missing_docs)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The text is malformed, or has an instruction that the executor does not know.
    Text,
    /// An access was out of bounds.
    Bounds,
    /// The kernel did something else that PTX leaves undefined.
    Fault,
    /// The kernel trapped.
    Trap,
    /// Threads wait for each other forever.
    Deadlock,
    /// The kernel ran past [`Executor::budget`].
    Exhausted,
    /// This device cannot make this launch, through no fault of the kernel.
    Unsupported,
}

impl Error {
    fn on_line(self, line: usize, text: &str) -> Self {
        let source = text.lines().nth(line.saturating_sub(1)).unwrap_or_default().trim();
        Self { message: format!("{} (line {line}: {source})", self.message), ..self }
    }
}

/// The result of a launch.
pub type Result<T> = std::result::Result<T, Error>;

macro_rules! fail {
    ($kind:ident, $($format:tt)*) => {
        return Err($crate::Error { kind: $crate::ErrorKind::$kind, message: format!($($format)*) })
    };
}
pub(crate) use fail;
