//! What a container says about its shaders: versions, flags, resources and signatures.
//!
//! The numbers of the enums are those of DXIL's own metadata.

use std::fmt;

use shirr_ir::Scalar;

use super::{Class, Register, ShaderModel, WaveSize};

/// Everything that a container declares. It prints as a listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metadata {
    /// The shader model.
    pub shader_model: ShaderModel,
    /// The version of DXIL, major and minor.
    pub dxil_version: (u8, u8),
    /// The oldest validator that accepts the container.
    pub validator_version: (u8, u8),
    /// Whether the container is a library.
    pub library: bool,
    /// What all entry points together ask of the device.
    pub flags: ShaderFlags,
    /// The resources, sorted by class.
    pub resources: Vec<Resource>,
    /// The entry points: one, unless the container is a library.
    pub entries: Vec<Entry>,
}

/// An entry point.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Its name.
    pub name: String,
    /// Its stage.
    pub stage: Stage,
    /// A compute shader's threads along each axis.
    pub threads: Option<[u32; 3]>,
    /// The wave sizes that a compute shader may run with.
    pub wave_size: Option<WaveSize>,
    /// What becomes of 32-bit denormals, unless that is left to the device.
    pub denormals: Option<Denormals>,
    /// The bytes of group-shared memory that it uses.
    pub shared_bytes: u32,
    /// What it asks of the device.
    pub flags: ShaderFlags,
    /// The lowest shader model that has all that it uses.
    pub lowest_model: ShaderModel,
    /// Whether it uses derivatives, directly or by sampling.
    pub uses_derivatives: bool,
    /// Whether it waits for the other threads of its group.
    pub synchronizes: bool,
    /// Whether a pixel shader runs once for each sample.
    pub per_sample: bool,
    /// The resources that it uses, as indices into [`Metadata::resources`].
    pub resources: Vec<usize>,
    /// Its input signature.
    pub inputs: Vec<Element>,
    /// Its output signature.
    pub outputs: Vec<Element>,
}

/// What becomes of denormal floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Denormals {
    Preserve,
    Flush,
}

/// The stages that shirr writes DXIL for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Stage {
    Pixel = 0,
    Vertex = 1,
    Compute = 5,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pixel => "pixel",
            Self::Vertex => "vertex",
            Self::Compute => "compute",
        })
    }
}

bitflags::bitflags! {
    /// The optional features that a shader uses, and the promises that it makes.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct ShaderFlags: u64 {
        /// 64-bit floats.
        const DOUBLES = 1 << 2;
        /// Depth and stencil are tested before the shader runs.
        const EARLY_DEPTH = 1 << 3;
        /// A raw or structured buffer is declared.
        const RAW_BUFFERS = 1 << 4;
        /// Some instruction has a 16-bit value.
        const LOW_PRECISION = 1 << 5;
        /// Division, fused multiply-add or conversion to and from integers of 64-bit floats.
        const DOUBLE_EXTENSIONS = 1 << 6;
        /// A vertex shader chooses the layer or viewport.
        const LAYER_OR_VIEWPORT = 1 << 9;
        /// A pixel shader writes the stencil reference.
        const STENCIL_REF = 1 << 11;
        /// A sample has a lowest level of detail.
        const TILED_RESOURCES = 1 << 12;
        /// A storage image of more than one component is read.
        const TYPED_UAV_LOADS = 1 << 13;
        /// More than eight `u` registers.
        const MANY_UAVS = 1 << 15;
        /// A vertex shader has a UAV.
        const UAVS_IN_EVERY_STAGE = 1 << 16;
        /// Wave or quad operations.
        const WAVE_OPS = 1 << 19;
        /// 64-bit integers.
        const INT64 = 1 << 20;
        /// The index of the view is read.
        const VIEW_ID = 1 << 21;
        /// Barycentric coordinates, or an input at one vertex.
        const BARYCENTRICS = 1 << 22;
        /// 16-bit types have exactly 16 bits.
        const NATIVE_16_BIT = 1 << 23;
        /// 64-bit atomics on an image.
        const TYPED_ATOMICS_64 = 1 << 27;
        /// 64-bit atomics on group-shared memory.
        const SHARED_ATOMICS_64 = 1 << 28;
        /// A promise that no two UAVs overlap.
        const NO_ALIAS = 1 << 33;
        /// An offset that is not constant, a comparison at a given level, or a store to one sample.
        const ADVANCED_TEXTURE_OPS = 1 << 34;
        /// A multisampled storage image.
        const WRITABLE_MULTISAMPLED = 1 << 35;
        /// A comparison with a bias or with gradients.
        const COMPARE_WITH_BIAS_OR_GRADIENT = 1 << 37;
    }
}

/// A range of registers that the shader uses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    /// The name of its variable.
    pub name: String,
    /// What it stands for.
    pub source: Source,
    /// Its first register.
    pub register: Register,
    /// How many registers it has, unless it is unbounded.
    pub count: Option<u32>,
    /// Its shape.
    pub kind: ResourceKind,
    /// What a texture or typed buffer holds.
    pub texel: Option<Texel>,
    /// The size of a constant buffer.
    pub bytes: u32,
    /// Whether a sampler compares depths.
    pub comparison: bool,
    /// Whether a UAV's writes are seen by the whole device.
    pub coherent: bool,
    /// Whether a UAV has 64-bit atomics.
    pub atomics_64: bool,
}

impl Resource {
    /// Its last register; `u32::MAX` if it is unbounded.
    pub fn last_register(&self) -> u32 {
        self.count.map_or(u32::MAX, |count| self.register.index.saturating_add(count - 1))
    }
}

/// What a texture or typed buffer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Texel {
    /// The type of its components.
    pub scalar: Scalar,
    /// How many components the shader sees.
    pub components: u32,
    /// The lowest value of a normalized format: 0 or -1.
    pub normalized_from: Option<i8>,
}

impl Texel {
    /// How many 32-bit components DXIL sees: two for a 64-bit one.
    pub fn words(self) -> u32 {
        self.components * self.scalar.bits() / 32
    }
}

/// What a [`Resource`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Source {
    Binding {
        set: u32,
        binding: u32,
    },
    PushConstants,
    /// Three `u32`: the workgroup counts, or the first vertex and first instance.
    SystemValues,
    /// Every sampler of one kind, where the binding map reaches samplers through a heap.
    SamplerHeap {
        comparison: bool,
    },
    /// The heap indices of a set's samplers.
    SamplerIndices {
        set: u32,
    },
    /// The dynamic offsets of a set's storage buffers.
    DynamicOffsets {
        set: u32,
    },
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Binding { set, binding } => write!(f, "set {set} binding {binding}"),
            Self::PushConstants => f.write_str("push constants"),
            Self::SystemValues => f.write_str("system values"),
            Self::SamplerHeap { comparison: false } => f.write_str("sampler heap"),
            Self::SamplerHeap { comparison: true } => f.write_str("comparison sampler heap"),
            Self::SamplerIndices { set } => write!(f, "sampler indices of set {set}"),
            Self::DynamicOffsets { set } => write!(f, "dynamic offsets of set {set}"),
        }
    }
}

/// The shape of a [`Resource`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum ResourceKind {
    Texture1D = 1,
    Texture2D,
    Texture2DMS,
    Texture3D,
    TextureCube,
    Texture1DArray,
    Texture2DArray,
    Texture2DMSArray,
    TextureCubeArray,
    TypedBuffer,
    RawBuffer,
    StructuredBuffer,
    CBuffer,
    Sampler,
}

/// One register's worth of an input or output. An array or matrix has one for each location.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Element {
    /// Its semantic, without the index.
    pub semantic: String,
    /// Its semantic index.
    pub index: u32,
    /// What it means to the pipeline.
    pub system_value: SystemValue,
    /// The type of its components.
    pub scalar: Scalar,
    /// How it is interpolated.
    pub interpolation: Interpolation,
    /// Its register, unless the pipeline keeps it elsewhere.
    pub register: Option<u32>,
    /// Its first component.
    pub first_column: u32,
    /// How many components it has.
    pub columns: u32,
    /// A bit for each of its columns that the shader reads or writes.
    pub used: u8,
}

/// What an [`Element`] means to the pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum SystemValue {
    /// Nothing: it is the user's own.
    None = 0,
    VertexID = 1,
    InstanceID = 2,
    Position = 3,
    RenderTargetArrayIndex = 4,
    ViewportArrayIndex = 5,
    ClipDistance = 6,
    CullDistance = 7,
    PrimitiveID = 10,
    SampleIndex = 12,
    IsFrontFace = 13,
    Coverage = 14,
    Target = 16,
    Depth = 17,
    DepthLessEqual = 18,
    DepthGreaterEqual = 19,
    StencilRef = 20,
    Barycentrics = 28,
}

/// How an [`Element`] is interpolated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Interpolation {
    /// It does not pass through the rasterizer.
    None,
    Flat,
    Linear,
    Centroid,
    NoPerspective,
    NoPerspectiveCentroid,
    Sample,
    NoPerspectiveSample,
}

impl Metadata {
    /// The resources of one class with their indices, in the order of their DXIL ids.
    pub fn resources_of(&self, class: Class) -> impl Iterator<Item = (usize, &Resource)> {
        self.resources.iter().enumerate().filter(move |(_, resource)| resource.register.class == class)
    }

    /// The number by which DXIL knows a resource among those of its class.
    pub fn resource_id(&self, index: usize) -> u32 {
        let class = self.resources[index].register.class;
        (index - self.resources.partition_point(|resource| resource.register.class < class)) as u32
    }
}

impl fmt::Display for Metadata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { shader_model, dxil_version: (_, dxil), validator_version: (_, validator), .. } = self;
        let kind = if self.library { "library, " } else { "" };
        writeln!(f, "{kind}shader model {shader_model}, DXIL 1.{dxil}, validator 1.{validator}")?;
        for (name, _) in self.flags.iter_names() {
            writeln!(f, "flag {name}")?;
        }
        for Resource { name, source, register, count, kind, .. } in &self.resources {
            let count = count.map_or("unbounded".into(), |count| count.to_string());
            writeln!(f, "resource {register} x {count}: {kind:?} {name:?} ({source})")?;
        }
        self.entries.iter().try_for_each(|entry| entry.fmt(f))
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} shader {:?}", self.stage, self.name)?;
        if let Some([x, y, z]) = self.threads {
            writeln!(f, "  threads {x} x {y} x {z}, {} shared bytes", self.shared_bytes)?;
        }
        if let Some(size) = self.wave_size {
            writeln!(f, "  wave size {size}")?;
        }
        self.inputs.iter().try_for_each(|element| writeln!(f, "  input {element}"))?;
        self.outputs.iter().try_for_each(|element| writeln!(f, "  output {element}"))
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { semantic, index, scalar, .. } = self;
        let columns: String = "xyzw".chars().skip(self.first_column as usize).take(self.columns as usize).collect();
        write!(f, "{semantic}{index}: {scalar:?}.{columns}")?;
        if let Some(register) = self.register {
            write!(f, ", register {register}")?;
        }
        if self.interpolation == Interpolation::None { Ok(()) } else { write!(f, ", {:?}", self.interpolation) }
    }
}
