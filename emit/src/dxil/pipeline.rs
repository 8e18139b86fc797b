//! The parts that the runtime reads when it builds a pipeline: the signatures and the validation state.

use shirr_ir::Scalar;
use shirr_lower::dxil::{Class, Element, Entry, Metadata, Resource, ResourceKind, ShaderFlags, Stage, SystemValue};

use super::container::Bytes;

/// The order in which the runtime's tables list resources.
pub(super) const CLASSES: [Class; 4] = [Class::Cbv, Class::Sampler, Class::Srv, Class::Uav];

/// The runtime numbers component types and system values otherwise than the metadata does.
fn component_type(scalar: Scalar) -> u8 {
    use Scalar::*;
    [U32, I32, F32, U16, I16, F16].iter().position(|&other| other == scalar).map_or(0, |at| at as u8 + 1)
}

fn system_value(value: SystemValue) -> u32 {
    use SystemValue::*;
    match value {
        None => 0,
        Position => 1,
        ClipDistance => 2,
        CullDistance => 3,
        RenderTargetArrayIndex => 4,
        ViewportArrayIndex => 5,
        VertexID => 6,
        PrimitiveID => 7,
        InstanceID => 8,
        IsFrontFace => 9,
        SampleIndex => 10,
        Barycentrics => 23,
        Target => 64,
        Depth => 65,
        Coverage => 66,
        DepthGreaterEqual => 67,
        DepthLessEqual => 68,
        StencilRef => 69,
    }
}

/// `ISG1` or `OSG1`.
pub(super) fn signature(elements: &[Element], is_output: bool) -> Vec<u8> {
    let (mut names, mut rows) = (Vec::new(), Vec::<(&Element, u32)>::new());
    for element in elements {
        let earlier = rows.iter().find(|(other, _)| other.semantic == element.semantic).map(|row| row.1);
        rows.push((element, earlier.unwrap_or_else(|| names.put_string(&element.semantic))));
    }
    rows.sort_by_key(|&(element, name)| (element.register.unwrap_or(u32::MAX), name));
    let mut part = Vec::new();
    part.put(&[rows.len() as u32, 8]);
    for (element, name) in rows {
        let [mask, used] =
            [(1 << element.columns) - 1, u32::from(element.used)].map(|mask| mask << element.first_column);
        let usage = if is_output { !used & 0xf } else { used };
        part.put(&[0, 8 + 32 * elements.len() as u32 + name, element.index, system_value(element.system_value)]);
        part.put(&[component_type(element.scalar).into(), element.register.unwrap_or(u32::MAX), mask | usage << 8, 0]);
    }
    part.extend(names);
    part.pad();
    part
}

/// Which outputs may depend on which inputs. Every one that is written is said to depend on every one that is read.
pub(super) struct Dependencies {
    /// How many components the inputs and the outputs span.
    pub scalars: [u32; 2],
    /// A bit for each component that is used.
    used: [u128; 2],
    uses_view: bool,
}

impl Dependencies {
    pub fn new(entry: &Entry) -> Self {
        let placed = [&entry.inputs, &entry.outputs].map(|elements| {
            elements.iter().filter_map(|element| Some((4 * element.register? + element.first_column, element)))
        });
        Self {
            scalars: placed
                .clone()
                .map(|placed| placed.map(|(first, element)| first + element.columns).max().unwrap_or(0)),
            used: placed.map(|placed| placed.map(|(first, element)| u128::from(element.used) << first).sum()),
            uses_view: entry.flags.contains(ShaderFlags::VIEW_ID),
        }
    }

    /// A mask of outputs for the view's index if it is used, and for each of the first `inputs` components.
    pub fn masks(&self, inputs: u32) -> impl Iterator<Item = u32> {
        let read =
            self.uses_view.then_some(true).into_iter().chain((0..inputs).map(|input| self.used[0] >> input & 1 == 1));
        let masks = read.map(|is_read| if is_read { self.used[1] } else { 0 });
        masks.flat_map(|mask| (0..self.scalars[1].div_ceil(32)).map(move |word| (mask >> (32 * word)) as u32))
    }
}

/// `PSV0`, in its version 3.
pub(super) fn validation_state(metadata: &Metadata, entry: &Entry) -> Vec<u8> {
    let (mut strings, mut indices, mut elements) = (vec![0], Vec::new(), Vec::new());
    for element in entry.inputs.iter().chain(&entry.outputs) {
        let name = if element.system_value == SystemValue::None { strings.put_string(&element.semantic) } else { 0 };
        if !indices.contains(&element.index) {
            indices.push(element.index);
        }
        elements.put(&[name, indices.iter().take_while(|&&index| index != element.index).count() as u32]);
        let columns = element.columns | element.first_column << 4 | u32::from(element.register.is_some()) << 6;
        elements.extend([1, element.register.unwrap_or(0) as u8, columns as u8, element.system_value as u8]);
        elements.extend([component_type(element.scalar), element.interpolation as u8, 0, 0]);
    }
    let (name, dependencies) = (strings.put_string(&entry.name), Dependencies::new(entry));
    strings.pad();

    let mut part = runtime_info(entry, &dependencies, name);
    part.put(&[metadata.resources.len() as u32, 24][..1 + usize::from(!metadata.resources.is_empty())]);
    for (_, resource) in CLASSES.into_iter().flat_map(|class| metadata.resources_of(class)) {
        part.put(&[
            resource_type(resource),
            resource.register.space,
            resource.register.index,
            resource.last_register(),
        ]);
        part.put(&[resource.kind as u32, resource.atomics_64.into()]);
    }
    part.put(&[strings.len() as u32]);
    part.extend(strings);
    part.put(&[indices.len() as u32]);
    part.put(&indices);
    if !elements.is_empty() {
        part.put(&[16]);
        part.extend(elements);
    }
    part.put(&dependencies.masks(dependencies.scalars[0].next_multiple_of(4)).collect::<Vec<_>>());
    part
}

fn runtime_info(entry: &Entry, dependencies: &Dependencies, name: u32) -> Vec<u8> {
    use SystemValue::{Depth, DepthGreaterEqual, DepthLessEqual, Position};
    let writes =
        |values: &[SystemValue]| u32::from(entry.outputs.iter().any(|output| values.contains(&output.system_value)));
    let of_stage = match entry.stage {
        Stage::Vertex => writes(&[Position]),
        Stage::Pixel => writes(&[Depth, DepthLessEqual, DepthGreaterEqual]) | u32::from(entry.per_sample) << 8,
        Stage::Compute => 0,
    };
    let (min_lanes, max_lanes) = entry.wave_size.map_or((0, u32::MAX), |size| (size.min, size.max));
    let [input_rows, output_rows] = dependencies.scalars.map(|scalars| scalars.div_ceil(4) as u8);
    let mut info = Vec::new();
    info.put(&[52, of_stage, 0, 0, 0, min_lanes, max_lanes]);
    info.extend([entry.stage as u8, dependencies.uses_view.into(), 0, 0]);
    info.extend([entry.inputs.len() as u8, entry.outputs.len() as u8, 0, input_rows, output_rows, 0, 0, 0]);
    info.put(&entry.threads.unwrap_or_default());
    info.put(&[name]);
    info
}

fn resource_type(resource: &Resource) -> u32 {
    let view = match resource.kind {
        ResourceKind::RawBuffer => 1,
        ResourceKind::StructuredBuffer => 2,
        _ => 0,
    };
    match resource.register.class {
        Class::Sampler => 1,
        Class::Cbv => 2,
        Class::Srv => 3 + view,
        Class::Uav => 6 + view,
    }
}
