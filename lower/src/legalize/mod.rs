//! The legalization that DXIL and PTX share: byte addresses, scalars, and only the ops that the target has.
//!
//! After [`legalize`]:
//!
//! - In an addressed space, every load, store and atomic goes through one `offset(root, bytes)`, where `bytes` is a
//!   constant, a dynamic part, or `iadd(dynamic, constant)`. The root is a global, a variable, the `access` that picks a
//!   buffer from a descriptor array, or a pointer that came from elsewhere. A dynamic part alone may be negative.
//! - In a typed space, one `access` leads from the global to a scalar, a vector or a handle.
//! - Loads and stores state their proved alignment and whether they are volatile, coherent or read-only. A boolean in an
//!   addressed space is a `u32`. The `Uniform` space holds only constant buffers.
//! - Arithmetic, parameters and the results of regions are scalar. A vector is only a result that `extract` reads, or a
//!   `construct` or constant that feeds a store, an image op, a ballot op or a `return`. A function that returned an
//!   aggregate returns a flat struct of scalars in the same way.
//! - A `Private` global with an initializer is a read-only table. The only others that keep one are outputs.

mod address;
mod arithmetic;
pub(crate) mod initialize;
mod memory;
mod merge;
mod opaque;
pub(crate) mod portable;
pub(crate) mod survey;
mod values;
mod walk;

use shirr_ir::spirv::StorageClass;
use shirr_ir::{Module, Op, Result, Type, Watcher};

pub use initialize::table_lanes;
pub use merge::merge_accesses;
pub use opaque::refuse_opaque;

/// The alignment in bytes that the target gives every buffer, variable and block of push constants.
pub const BASE_ALIGNMENT: u32 = 16;

/// What a scalar target can do.
pub trait Target {
    /// The type of a byte offset in this space, `u32` or `u64`; `None` if the space keeps its typed accesses.
    fn offset_type(&self, space: StorageClass) -> Option<Type>;

    /// Whether one load or store can move this vector, given the alignment of its address. Scalars are not asked about.
    /// In a typed space, a vector moves whole or lane by lane.
    fn can_access(&self, space: StorageClass, vector: Type, alignment: u32) -> bool;

    /// Whether the target has this arithmetic op. `operand` is the type of the first operand, or a `select`'s second.
    ///
    /// A lanewise op is asked about with scalar types. Any other, such as `dot`, is asked about with its own types, and
    /// keeps its vectors if the answer is yes.
    fn is_native(&self, op: Op, result: Type, operand: Type) -> bool;
}

/// Legalizes a module whose specialization constants are frozen.
///
/// # Errors
/// If the target lacks an op that cannot be built from others, or if aggregates are too large to split.
pub fn legalize(module: &mut Module, target: &dyn Target, watcher: &mut dyn Watcher) -> Result<()> {
    watcher.require("legalize", module, |module| {
        initialize::zero_workgroups(module)?;
        let mut survey = survey::Survey::new(module);
        initialize::initialize(module, &mut survey);
        walk::split_functions(module, target, &survey)
    })
}
