//! What a program must know of a shader to make a pipeline for it and feed it.

use shirr_ir::spirv::BuiltIn;
use shirr_ir::{Image, Scalar};

use crate::{ConstantValue, Stage};

/// The interface of an [`Output`](crate::Output), after optimization.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Reflection {
    /// The entry points, in the input's order.
    pub entry_points: Vec<EntryPoint>,
    /// The resources that are still there, sorted by set and binding.
    pub bindings: Vec<Binding>,
    /// The constants that have not been given a value, used or not, sorted by id.
    pub constants: Vec<Constant>,
    /// The structs that [`DataType::Struct`] refers to. Each comes after those that it holds.
    pub structs: Vec<Struct>,
    /// For DXIL, what the container declares.
    #[cfg(feature = "dxil")]
    pub dxil: Option<crate::dxil::Metadata>,
    /// For PTX, each kernel's name, block size and parameters.
    #[cfg(feature = "ptx")]
    pub kernels: Vec<crate::ptx::Kernel>,
}

impl Reflection {
    /// The first resource on a binding.
    pub fn binding(&self, set: u32, binding: u32) -> Option<&Binding> {
        self.bindings.iter().find(|found| (found.set, found.binding) == (set, binding))
    }
}

/// An entry point.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct EntryPoint {
    /// Its name.
    pub name: String,
    /// Its stage.
    pub stage: Stage,
    /// Its workgroup size with every constant at its default, unless it has none or an expression gives it.
    pub workgroup_size: Option<[u32; 3]>,
    /// For each axis of the workgroup size, the id of the constant that overrides it.
    pub workgroup_size_ids: [Option<u32>; 3],
    /// What it reads from the stage before, and the built-in inputs.
    pub inputs: Vec<Varying>,
    /// What it hands to the stage after.
    pub outputs: Vec<Varying>,
    /// The resources that it uses, as indices into [`Reflection::bindings`].
    pub bindings: Vec<usize>,
    /// The type of its push constants.
    pub push_constants: Option<DataType>,
}

/// An input or output of a stage, or a member of a block of them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Varying {
    /// Its name; empty if the input had none.
    pub name: String,
    /// Its first location. Built-ins have none, nor do members of a block that simply follow the one before.
    pub location: Option<u32>,
    /// Its first component within the location.
    pub component: u32,
    /// The built-in that it is.
    pub built_in: Option<BuiltIn>,
    /// Whether it is declared not to be interpolated.
    pub flat: bool,
    /// Its type.
    pub ty: DataType,
}

/// A resource. Several may share one binding.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Binding {
    /// Its name; empty if the input had none.
    pub name: String,
    /// Its descriptor set, or WGSL's group.
    pub set: u32,
    /// Its binding within the set.
    pub binding: u32,
    /// The kind of descriptor that it takes.
    pub kind: BindingKind,
    /// How many descriptors it takes; `None` if that is left to run time or to an expression.
    pub count: Option<u32>,
    /// Whether it is declared in a way that lets the shader write to it.
    pub writable: bool,
    /// A buffer's contents or an image's shape.
    pub ty: DataType,
}

/// The kinds of descriptor, named as in Vulkan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum BindingKind {
    UniformBuffer,
    StorageBuffer,
    Sampler,
    SampledImage,
    CombinedImageSampler,
    StorageImage,
    UniformTexelBuffer,
    StorageTexelBuffer,
    InputAttachment,
    AccelerationStructure,
    /// A kind that an extension adds.
    Other,
}

/// A specialization constant.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Constant {
    /// Its name; empty if the input had none.
    pub name: String,
    /// Its `SpecId`.
    pub id: u32,
    /// Its type.
    pub scalar: Scalar,
    /// Its value unless a pipeline overrides it.
    pub default: ConstantValue,
}

/// A type with its layout in memory. Sizes, offsets and strides are in bytes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum DataType {
    /// A scalar or vector.
    Vector {
        /// The type of each lane.
        scalar: Scalar,
        /// From 1 to 4.
        lanes: u32,
    },
    /// A matrix.
    Matrix {
        /// The type of each element.
        scalar: Scalar,
        /// From 2 to 4.
        columns: u32,
        /// From 2 to 4.
        rows: u32,
        /// Whether the elements of a row are neighbours in memory.
        row_major: bool,
        /// The distance between columns, or between rows if it is row-major.
        stride: u64,
    },
    /// An array.
    Array {
        /// The type of each element.
        element: Box<DataType>,
        /// The length with every constant at its default; `None` if it is left to run time or to an expression.
        length: Option<u32>,
        /// The distance between elements.
        stride: u64,
    },
    /// An index into [`Reflection::structs`].
    Struct(usize),
    /// A 64-bit device address.
    Pointer,
    /// An image, with or without a sampler.
    Image(Image),
    /// A sampler or another handle.
    Handle,
}

/// A struct with its layout in memory.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Struct {
    /// Its name; empty if the input had none.
    pub name: String,
    /// Where its last member ends, with no padding after it. A runtime array counts as empty.
    pub size: u64,
    /// Its members.
    pub members: Vec<Member>,
}

/// A member of a [`Struct`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Member {
    /// Its name; empty if the input had none.
    pub name: String,
    /// Its distance from the start of the struct.
    pub offset: u64,
    /// Its type.
    pub ty: DataType,
}
