//! Runs shaders, to find out whether two modules behave the same.
//!
//! The invocations of a subgroup run in lockstep and reconverge where the IR says that they do. Subgroups take turns
//! from barrier to barrier, and workgroups run one after another. Arithmetic is [`evaluate`](crate::evaluate).
//!
//! An undefined *value*, such as a shift past the width or memory that was never written, is tracked lane by lane and
//! does no harm until it decides a branch or where a store goes. That, like other undefined *behaviour*, stops the run.
//!
//! ```
//! use shirr_ir::interpret::{Inputs, call};
//! use shirr_ir::{Number, Type};
//!
//! let module = shirr_ir::parse("fn @eighth(%x: u32) -> u32 { %q = udiv %x, 8; return %q }")?;
//! let outputs = call(&module, module.live_functions()[0], &[Number::splat(Type::U32, 41)], &Inputs::default());
//! assert_eq!(outputs.unwrap().result[0].1, Some(5));
//! # Ok::<(), shirr_ir::Error>(())
//! ```

mod arithmetic;
mod compare;
mod control;
mod datum;
mod dispatch;
mod images;
mod memory;
mod ports;
mod seed;
mod subgroup;

use std::collections::BTreeMap;

use spirv::BuiltIn;

use crate::Scalar;

pub use compare::{Comparison, Reference, compare, compare_on};
pub use dispatch::{call, run};
pub use ports::{Port, ports};
pub use seed::Random;

/// Memory that the caller of a shader can see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    /// A buffer with its declared layout, or an image with four 32-bit channels for each texel.
    #[allow(missing_docs)]
    Binding { set: u32, binding: u32, element: u32 },
    /// The push constants.
    Push,
    /// Memory that only physical pointers reach, starting at [`Slot::heap_address`].
    Heap(u8),
    /// A stage input: one value in its natural layout for each invocation.
    Input(Varying),
    /// A stage output, laid out like an input.
    Output(Varying),
}

impl Slot {
    /// The one buffer or image at a set and binding.
    pub fn binding(set: u32, binding: u32) -> Self {
        Self::Binding { set, binding, element: 0 }
    }

    /// The physical address of `Slot::Heap(index)`.
    pub fn heap_address(index: u8) -> u64 {
        (u64::from(index) + 1) << 32
    }
}

/// What ties a stage's input or output to the next stage. A block goes by its first member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Varying {
    Location { location: u32, component: u32, index: u32 },
    BuiltIn(BuiltIn),
}

/// Everything that a run depends on.
#[derive(Clone, Debug)]
pub struct Inputs {
    /// The first contents of each slot. A slot that is missing is empty.
    pub memory: BTreeMap<Slot, Vec<u8>>,
    /// Slots that are bound to the memory of another.
    pub aliases: BTreeMap<Slot, Slot>,
    /// The bits of specialization constants by `SpecId`. The rest keep their defaults.
    pub specs: Vec<(u32, u64)>,
    /// How many workgroups of a compute shader run.
    pub groups: [u32; 3],
    /// How many vertices or fragments run. Each four fragments are a quad.
    pub invocations: u32,
    /// A power of two from 4 to 64.
    pub subgroup_size: u32,
    /// The width, height and depth or layers of every image.
    pub image_size: u32,
    /// How many steps the run may take. A step is about one instruction of one invocation.
    pub budget: u64,
    /// Whether a read past the end of a buffer or outside an image gives zeros, and not an undefined value.
    pub is_robust: bool,
}

impl Default for Inputs {
    fn default() -> Self {
        Self {
            memory: BTreeMap::new(),
            aliases: BTreeMap::new(),
            specs: Vec::new(),
            groups: [1; 3],
            invocations: 4,
            subgroup_size: 8,
            image_size: 4,
            budget: 10_000_000,
            is_robust: false,
        }
    }
}

/// What a run leaves behind. `None` is an undefined byte or lane.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outputs {
    /// The last contents of each slot.
    pub memory: BTreeMap<Slot, Vec<Option<u8>>>,
    /// The lanes of what a function returned.
    pub result: Vec<(Scalar, Option<u64>)>,
    /// The fragments that were killed or demoted, in order.
    pub discarded: Vec<u32>,
    /// The first thing that could have faulted on a device: an access out of bounds, for instance.
    pub fault: Option<&'static str>,
}

impl Outputs {
    /// The bits of the lane at this offset of a slot, unless it is undefined or not there.
    pub fn lane(&self, slot: Slot, offset: usize, scalar: Scalar) -> Option<u64> {
        memory::read_lane(self.memory.get(&slot)?.get(offset..)?, scalar)
    }
}

/// Why a run gave no outputs.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    /// The shader did something whose behaviour is undefined.
    #[error("undefined behaviour: {0}")]
    Undefined(&'static str),
    /// The shader ran past [`Inputs::budget`].
    #[error("it does not finish within the interpreter's budget")]
    Exhausted,
    /// The interpreter cannot run this shader.
    #[error("the interpreter cannot run {0}")]
    Unsupported(String),
}

type Step<T = ()> = Result<T, Stop>;

/// How a run treats what the language leaves open.
#[derive(Clone, Copy, Debug, Default)]
struct Mode {
    /// Undefined values become arbitrary bits, as on a device, instead of being tracked.
    is_arbitrary: bool,
    /// The bits of a computed NaN, and a NaN's effect on `fmin` and `fmax`, are undefined.
    distrusts_nans: bool,
    /// Invocations, subgroups and arms run last first.
    is_reversed: bool,
    /// The seed of rounding errors added to arithmetic that is not `precise`, whose infinities and NaNs are undefined.
    jitter: Option<u64>,
}

#[cfg(test)]
mod tests;
