//! From variables to resources, and from pointers to handles.

use hashbrown::{HashMap, HashSet};
use shirr_ir::spirv::{Decoration, Dim, ImageFormat, StorageClass};
use shirr_ir::{
    Algebra, Body, Builder, Copier, Flags, Global, Image, ImageArgs, Layout, Module, Op, Result, Scalar, Type,
    TypeData, Value, bail,
};

use super::calls::{Build, Values};
use super::operations::lacks_type;
use super::wgpu::SAMPLER_HEAP_LENGTH;
use super::{BindingMap, Class, DxOp, Placement, Register, Resource, ResourceKind, Source, Texel};
use crate::legalize::survey::{block, is_storage_buffer};

/// The largest constant buffer: 4096 rows.
const MAX_CBUFFER_BYTES: u64 = 1 << 16;

/// Which of a variable's resources is meant. A combined image-sampler has both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Data,
    Sampler { comparison: bool },
}

/// One element of a resource variable.
pub(super) struct Descriptor {
    pub global: Global,
    /// The indices into an array of resources, as values of the old body.
    pub indices: Values,
    pub non_uniform: bool,
}

impl Descriptor {
    /// Follows a pointer, image or sampler of `body` back to its variable.
    pub fn find(module: &Module, body: &Body, mut value: Value, role: Role) -> Result<Self> {
        let (mut indices, mut flags) = (Values::new(), Flags::empty());
        let flags_of = |value: &Value| if value.is_local() { body[*value].flags } else { Flags::empty() };
        while value.is_local() {
            flags |= body[value].flags;
            value = match (body[value].op, body.args(value)) {
                (Op::Combine, &[image, sampler]) => [sampler, image][usize::from(role == Role::Data)],
                (Op::Access, [base, rest @ ..]) => {
                    indices.insert_from_slice_copy(0, rest);
                    *base
                }
                (Op::Load | Op::Copy | Op::ImageOf, [base, ..]) => *base,
                _ => break,
            };
        }
        let Some(global) = module.as_global(value) else {
            return Err(lacks_type(module, module.type_of(body, value)));
        };
        let non_uniform = indices.iter().map(flags_of).chain([flags]).any(|flags| flags.contains(Flags::NON_UNIFORM));
        Ok(Self { global, indices, non_uniform })
    }
}

/// A handle, the index of its resource, and the variable that it was reached through.
#[derive(Clone, Copy)]
pub(super) struct Handle {
    pub value: Value,
    pub resource: usize,
    pub global: Global,
}

/// Every resource that lowering has met.
///
/// Until the shader model is known, a handle is a `CreateHandle` of an index into this list, an element of that
/// resource, and whether the element is non-uniform.
pub(super) struct Resources {
    pub list: Vec<Resource>,
    map: BindingMap,
    layout: Layout,
    writable: HashSet<(u32, u32)>,
    /// The variables whose samplers compare depths.
    comparing: HashSet<Global>,
    by_variable: HashMap<(Global, Role), usize>,
    by_shape: HashMap<(Source, Register, ResourceKind, Option<Texel>, bool), usize>,
}

impl Resources {
    pub fn new(module: &Module, map: &BindingMap) -> Self {
        let writable = (module.globals.keys())
            .filter(|&global| is_storage_buffer(module, &module.globals[global]) && !is_read_only(module, global))
            .filter_map(|global| module.globals[global].decorations.binding())
            .collect();
        let (comparing, by_variable, by_shape) = Default::default();
        Self {
            list: Vec::new(),
            map: map.clone(),
            layout: Layout::new(module),
            writable,
            comparing,
            by_variable,
            by_shape,
        }
    }

    /// Prepares for a function.
    pub fn survey(&mut self, module: &Module, body: &Body) {
        let compares = |&value: &Value| {
            matches!(body[value].op, Op::Sample | Op::SampleLod | Op::Gather)
                && body[value].imm & ImageArgs::COMPARE != 0
        };
        self.comparing.extend(
            body.values().filter(compares).filter_map(|value| sampler_variable(module, body, body.args(value)[0])),
        );
    }

    /// Whether the sampler of a sampled image compares depths anywhere.
    pub fn compares(&self, module: &Module, body: &Body, combined: Value) -> bool {
        sampler_variable(module, body, combined).is_some_and(|global| self.comparing.contains(&global))
    }

    /// What the binding map says about a variable.
    pub fn placement(&self, module: &Module, global: Global) -> Option<&Placement> {
        let (set, binding) = module.globals[global].decorations.binding()?;
        self.map.placements.get(&Source::Binding { set, binding })
    }

    /// The handle for a pointer, image or sampler of the old body.
    pub fn handle(&mut self, copier: &mut Copier, old: Value, role: Role) -> Result<Handle> {
        let Descriptor { global, indices, non_uniform } = Descriptor::find(copier.module, copier.old, old, role)?;
        let (mut ty, mut element) = (copier.module.globals[global].ty, copier.u32(0));
        for index in indices {
            let TypeData::Array { element: inner, .. } = copier.module.types[ty] else {
                bail!(Unsupported, "DXIL has no resources inside structs");
            };
            let (index, length) = (copier.get(index), copier.module.part_count(ty).unwrap_or(1));
            let index = copier.coerce(index, Type::U32);
            (ty, element) = (inner, copier.scaled_sum(element, length, index));
        }
        let in_heap = self.placement(copier.module, global).and_then(|placement| placement.sampler_index);
        if let Some(first) = in_heap.filter(|_| role != Role::Data) {
            let set = copier.module.globals[global].decorations.binding().map_or(0, |(set, _)| set);
            element = self.heap_index(copier, set, first, element)?;
        }
        let resource = self.of_variable(copier.module, global, role)?;
        Ok(Handle { value: create_handle(copier, resource, element, non_uniform), resource, global })
    }

    /// Word `index` of a constant buffer that the shader does not declare.
    pub fn supplied_word(&mut self, builder: &mut Builder, source: Source, index: u32) -> Result<Value> {
        let resource = Resource { bytes: 4 * index + 4, ..self.blank(source, Class::Cbv, ResourceKind::CBuffer)? };
        let [first, row] = [0, index / 4].map(|number| builder.u32(number));
        let handle = create_handle(builder, self.add(resource), first, false);
        let row = builder.call_as(Op::Machine, DxOp::CBufferLoadLegacy, Type::U32, &[handle, row]);
        Ok(builder.lane(row, index % 4))
    }

    fn heap_index(&mut self, builder: &mut Builder, set: u32, first: u32, element: Value) -> Result<Value> {
        let resource = self.blank(Source::SamplerIndices { set }, Class::Srv, ResourceKind::StructuredBuffer)?;
        let [zero, mask, size, first] = [0, 1, 4, first].map(|number| builder.u32(number));
        let (handle, index) =
            (create_handle(builder, self.add(resource), zero, false), builder.scaled_sum(element, 1, first));
        let loaded = builder.call(DxOp::RawBufferLoad, Type::U32, &[handle, index, zero, mask, size]);
        Ok(builder.lane(loaded, 0))
    }

    /// The index of a variable's resource.
    pub fn of_variable(&mut self, module: &Module, global: Global, role: Role) -> Result<usize> {
        if let Some(&index) = self.by_variable.get(&(global, role)) {
            return Ok(index);
        }
        let resource = self.describe(module, global, role)?;
        let index = self.add(resource);
        self.by_variable.insert((global, role), index);
        Ok(index)
    }

    fn describe(&self, module: &Module, global: Global, role: Role) -> Result<Resource> {
        let variable = &module.globals[global];
        let name = module.name(variable.name);
        let source = match variable.decorations.binding() {
            _ if variable.space == StorageClass::PushConstant => Source::PushConstants,
            Some((set, binding)) => Source::Binding { set, binding },
            None => bail!(Invalid, "the resource `{name}` has no binding"),
        };
        let (ty, count) = (module.types.innermost(variable.ty), resource_count(module, variable.ty));
        let placement = self.placement(module, global);
        let mut resource = match (role, module.types.as_image(ty)) {
            (Role::Sampler { comparison }, _) if placement.is_some_and(|found| found.sampler_index.is_some()) => {
                let heap = self.blank(Source::SamplerHeap { comparison }, Class::Sampler, ResourceKind::Sampler)?;
                return Ok(Resource { comparison, count: Some(SAMPLER_HEAP_LENGTH), ..heap });
            }
            (Role::Sampler { comparison }, _) => {
                Resource { comparison, ..self.blank(source, Class::Sampler, ResourceKind::Sampler)? }
            }
            (Role::Data, Some(image)) => self.describe_image(source, image)?,
            (Role::Data, None) => self.describe_buffer(module, global, source, ty)?,
        };
        let decorated = |kind| decorated_members(module, global, kind).any(|has| has);
        resource.coherent = resource.register.class == Class::Uav
            && [Decoration::Coherent, Decoration::Volatile].into_iter().any(decorated);
        resource.count = count.or(placement.and_then(|placement| placement.count));
        resource.name = name.into();
        if resource.count.is_some_and(|count| count == 0 || resource.register.index.checked_add(count).is_none()) {
            bail!(Limit, "the registers of `{name}` run past the last one");
        }
        Ok(resource)
    }

    fn describe_buffer(&self, module: &Module, global: Global, source: Source, ty: Type) -> Result<Resource> {
        let class = match source {
            _ if !is_storage_buffer(module, &module.globals[global]) => Class::Cbv,
            Source::Binding { set, binding } if self.writable.contains(&(set, binding)) => Class::Uav,
            _ => Class::Srv,
        };
        let resource = self.blank(source, class, ResourceKind::RawBuffer)?;
        if resource.register.class != Class::Cbv {
            return Ok(resource);
        }
        let members = module.types.as_struct(ty).map_or(&[][..], |data| &data.members);
        let open =
            members.last().is_some_and(|last| matches!(module.types[last.ty], TypeData::Array { length: None, .. }));
        let bytes = if open { MAX_CBUFFER_BYTES } else { self.layout.size(module, ty) };
        if bytes > MAX_CBUFFER_BYTES {
            bail!(Limit, "{source} is a constant buffer of {bytes} bytes, and DXIL allows {MAX_CBUFFER_BYTES}");
        }
        Ok(Resource { kind: ResourceKind::CBuffer, bytes: bytes as u32, ..resource })
    }

    fn describe_image(&self, source: Source, image: Image) -> Result<Resource> {
        use ResourceKind::*;
        let writable = image.storage && image.dim != Dim::DimSubpassData;
        let kind = match (image.dim, image.multisampled) {
            (Dim::Dim1D, false) => [Texture1D, Texture1DArray],
            (Dim::Dim2D | Dim::DimSubpassData, false) => [Texture2D, Texture2DArray],
            (Dim::Dim2D | Dim::DimSubpassData, true) => [Texture2DMS, Texture2DMSArray],
            (Dim::DimCube, false) if writable => [Texture2DArray; 2],
            (Dim::DimCube, false) => [TextureCube, TextureCubeArray],
            (Dim::Dim3D, false) if !image.arrayed => [Texture3D; 2],
            (Dim::DimBuffer, false) if !image.arrayed => [TypedBuffer; 2],
            (dim, _) => bail!(Unsupported, "DXIL has no such {dim:?} image as that of {source}"),
        }[usize::from(image.arrayed)];
        let resource = self.blank(source, if writable { Class::Uav } else { Class::Srv }, kind)?;
        if resource.register.class == Class::Cbv {
            bail!(Options, "the binding map gives the image of {source} a `b` register");
        }
        Ok(Resource { texel: Some(texel(image)?), ..resource })
    }

    fn blank(&self, source: Source, class: Class, kind: ResourceKind) -> Result<Resource> {
        Ok(Resource {
            name: source.to_string().replace(' ', "_"),
            source,
            register: self.map.register(source, class)?,
            count: Some(1),
            kind,
            texel: None,
            bytes: 0,
            comparison: false,
            coherent: false,
            atomics_64: false,
        })
    }

    /// Adds a resource, or widens the one that has the same registers and shape.
    fn add(&mut self, new: Resource) -> usize {
        let shape = (new.source, new.register, new.kind, new.texel, new.comparison);
        let index = *self.by_shape.entry(shape).or_insert(self.list.len());
        match self.list.get_mut(index) {
            None => self.list.push(new),
            Some(old) => {
                old.count = old.count.zip(new.count).map(|(a, b)| a.max(b));
                old.bytes = old.bytes.max(new.bytes);
                old.coherent |= new.coherent;
            }
        }
        index
    }

    /// Declares a variable that nothing may use, and returns its resources.
    pub fn declare(&mut self, module: &Module, global: Global) -> Result<Vec<usize>> {
        let sampler = Role::Sampler { comparison: self.comparing.contains(&global) };
        let roles: &[Role] = match module.types[module.types.innermost(module.globals[global].ty)] {
            TypeData::Sampler => &[sampler],
            TypeData::SampledImage(_) => &[Role::Data, sampler],
            TypeData::Image(_) | TypeData::Struct(_) => &[Role::Data],
            _ => &[],
        };
        roles.iter().map(|&role| self.of_variable(module, global, role)).collect()
    }
}

fn sampler_variable(module: &Module, body: &Body, combined: Value) -> Option<Global> {
    Descriptor::find(module, body, combined, Role::Sampler { comparison: true }).ok().map(|found| found.global)
}

fn create_handle(builder: &mut Builder, resource: usize, element: Value, non_uniform: bool) -> Value {
    let fixed = !element.is_local();
    let [class, resource] = [0, resource as u32].map(|number| builder.u32(number));
    let non_uniform = builder.bits(Type::BOOL, u64::from(non_uniform && !fixed));
    let machine = if fixed { Op::Machine } else { Op::MachineGuarded };
    builder.call_as(machine, DxOp::CreateHandle, Type::VOID, &[class, resource, element, non_uniform])
}

/// How many resources a variable of this type holds, unless that is open.
fn resource_count(module: &Module, ty: Type) -> Option<u32> {
    let mut arrays = module.types.dimensions(ty).filter(|&ty| matches!(module.types[ty], TypeData::Array { .. }));
    arrays.try_fold(1u32, |count, array| Some(count.saturating_mul(module.part_count(array)?)))
}

/// Whether each member of a variable's block has a decoration, its own or the variable's.
fn decorated_members(module: &Module, global: Global, kind: Decoration) -> impl Iterator<Item = bool> {
    let variable = &module.globals[global];
    let (block, whole) = (block(module, variable), variable.decorations.has(kind));
    let members = block.into_iter().flat_map(|block| &block.members);
    members.map(move |member| whole || member.decorations.has(kind)).chain(block.is_none().then_some(whole))
}

fn is_read_only(module: &Module, global: Global) -> bool {
    decorated_members(module, global, Decoration::NonWritable).all(|has| has)
}

fn texel(image: Image) -> Result<Texel> {
    use ImageFormat::*;
    if !matches!(image.texel, Scalar::F32 | Scalar::U32 | Scalar::I32 | Scalar::U64 | Scalar::I64) {
        bail!(Unsupported, "DXIL has no images of {:?}", image.texel);
    }
    let format = if image.storage { image.format } else { Unknown };
    let single = matches!(format, R32f | R32i | R32ui) || image.texel.bits() == 64;
    let normalized = match format {
        Rgba8 | Rgba16 | Rgb10A2 | Rg16 | Rg8 | R16 | R8 => Some(0),
        Rgba8Snorm | Rgba16Snorm | Rg16Snorm | Rg8Snorm | R16Snorm | R8Snorm => Some(-1),
        _ => None,
    };
    Ok(Texel { scalar: image.texel, components: if single { 1 } else { 4 }, normalized_from: normalized })
}
