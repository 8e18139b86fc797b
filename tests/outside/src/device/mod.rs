//! Runs SPIR-V on the first Vulkan device, which under `tests/outside/run` is lavapipe.
//!
//! A run takes the interpreter's [`Inputs`] and gives its [`Outputs`], so that the two can be compared. Descriptors
//! follow from what the module declares, and a slot that the inputs lack is filled with zeros.
#![expect(unsafe_code, reason = "Vulkan is a C interface")]

mod images;
mod resources;
mod session;
mod strict;

use std::ffi::CString;

use ash::vk;
use shirr::ir::interpret::{Inputs, Outputs, Slot, Varying};
use shirr::ir::spirv::{Decoration, ExecutionModel, StorageClass};
use shirr::ir::{Module, Scalar};

use self::images::Shape;
use self::resources::Resources;
use self::session::Session;
use crate::Checked;

pub use session::subgroup_size;
pub use strict::as_written;

/// Runs `inputs.groups` workgroups of the compute entry point of this name.
pub fn dispatch(spirv: &[u8], entry: &str, inputs: &Inputs) -> Checked<Outputs> {
    let (mut session, stage) = (Session::new()?, Stage::new(spirv, ExecutionModel::GLCompute, Some(entry), inputs)?);
    let resources = Resources::new(&mut session, &[&stage.module], inputs)?;
    let (device, commands, specialization) = (session.device, session.commands, stage.specialization());
    let info = stage.info(&mut session, vk::ShaderStageFlags::COMPUTE)?.specialization_info(&specialization);
    let info = vk::ComputePipelineCreateInfo::default().stage(info).layout(resources.layout);
    let pipeline = session.pipeline(unsafe { device.create_compute_pipelines(Default::default(), &[info], None) })?;
    resources.bind(&session, vk::PipelineBindPoint::COMPUTE, pipeline);
    let [x, y, z] = inputs.groups;
    unsafe { device.cmd_dispatch(commands, x, y, z) };
    resources.finish(&mut session)
}

/// Draws `inputs.invocations` vertices as triangles into square targets that are `inputs.image_size` wide.
///
/// Each `Slot::Input` with a location is a vertex attribute of 32-bit lanes. Each fragment output becomes a
/// `Slot::Output` with four 32-bit channels for each pixel, which start as zeros.
pub fn draw(vertex: &[u8], fragment: &[u8], inputs: &Inputs) -> Checked<Outputs> {
    let vertex = Stage::new(vertex, ExecutionModel::Vertex, None, inputs)?;
    let fragment = Stage::new(fragment, ExecutionModel::Fragment, None, inputs)?;
    let mut session = Session::new()?;
    let mut resources = Resources::new(&mut session, &[&vertex.module, &fragment.module], inputs)?;
    let (device, commands) = (session.device, session.commands);

    let (mut bindings, mut attributes) = (Vec::new(), Vec::new());
    for (location, scalar, lanes) in vertex.varyings(StorageClass::Input) {
        let bytes = inputs.memory.get(&Slot::Input(at(location))).ok_or(format!("no input at location {location}"))?;
        let (buffer, format) = (session.buffer(bytes)?, images::wide_format(scalar, lanes));
        unsafe { device.cmd_bind_vertex_buffers(commands, location, &[buffer.handle], &[0]) };
        bindings.push(vk::VertexInputBindingDescription::default().binding(location).stride(4 * lanes));
        attributes.push(vk::VertexInputAttributeDescription { location, binding: location, format, offset: 0 });
    }
    let (mut targets, mut formats) = (Vec::new(), Vec::new());
    for (location, scalar, _) in fragment.varyings(StorageClass::Output) {
        let (shape, count) = (Shape::target(scalar, inputs.image_size), targets.len().max(location as usize + 1));
        let view = resources.image(&mut session, Slot::Output(at(location)), shape, &[])?;
        targets.resize(count, vk::RenderingAttachmentInfo::default().image_layout(vk::ImageLayout::GENERAL));
        formats.resize(count, vk::Format::UNDEFINED);
        (targets[location as usize].image_view, formats[location as usize]) = (view, shape.format);
    }

    let specializations = [vertex.specialization(), fragment.specialization()];
    let stages = [
        vertex.info(&mut session, vk::ShaderStageFlags::VERTEX)?.specialization_info(&specializations[0]),
        fragment.info(&mut session, vk::ShaderStageFlags::FRAGMENT)?.specialization_info(&specializations[1]),
    ];
    let (size, area) =
        (inputs.image_size as f32, [vk::Extent2D { width: inputs.image_size, height: inputs.image_size }.into()]);
    let viewport = [vk::Viewport { width: size, height: size, max_depth: 1.0, ..Default::default() }];
    let unblended = vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA);
    let unblended = vec![unblended; targets.len()];
    let input = vk::PipelineVertexInputStateCreateInfo::default();
    let input = input.vertex_binding_descriptions(&bindings).vertex_attribute_descriptions(&attributes);
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(vk::PrimitiveTopology::TRIANGLE_LIST);
    let view = vk::PipelineViewportStateCreateInfo::default().viewports(&viewport).scissors(&area);
    let raster = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
    let samples = vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&unblended);
    let mut rendering = vk::PipelineRenderingCreateInfo::default().color_attachment_formats(&formats);
    let info = vk::GraphicsPipelineCreateInfo::default()
        .stages(&stages)
        .vertex_input_state(&input)
        .input_assembly_state(&assembly)
        .viewport_state(&view)
        .rasterization_state(&raster)
        .multisample_state(&samples)
        .color_blend_state(&blend)
        .layout(resources.layout)
        .push_next(&mut rendering);
    let pipeline = session.pipeline(unsafe { device.create_graphics_pipelines(Default::default(), &[info], None) })?;
    resources.bind(&session, vk::PipelineBindPoint::GRAPHICS, pipeline);
    let pass = vk::RenderingInfo::default().render_area(area[0]).layer_count(1).color_attachments(&targets);
    unsafe {
        device.cmd_begin_rendering(commands, &pass);
        device.cmd_draw(commands, inputs.invocations, 1, 0, 0);
        device.cmd_end_rendering(commands);
    }
    resources.finish(&mut session)
}

fn words(spirv: &[u8]) -> Vec<u32> {
    spirv.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// A whole location of a stage's inputs or outputs.
pub fn at(location: u32) -> Varying {
    Varying::Location { location, component: 0, index: 0 }
}

/// One entry point, ready for a pipeline.
struct Stage {
    words: Vec<u32>,
    module: Module,
    entry: usize,
    name: CString,
    constants: Vec<vk::SpecializationMapEntry>,
    values: Vec<u8>,
}

impl Stage {
    fn new(spirv: &[u8], stage: ExecutionModel, name: Option<&str>, inputs: &Inputs) -> Checked<Self> {
        let module = shirr_front::read_spirv(spirv).map_err(|error| error.to_string())?;
        let entry = module
            .entry_points
            .iter()
            .position(|entry| entry.stage == stage && name.is_none_or(|name| entry.name == name));
        let entry = entry.ok_or(format!("there is no {stage:?} entry point {}", name.unwrap_or_default()))?;
        let constant = |(&(id, _), index): (&(u32, u64), u32)| {
            let spec = module.specs.values().find(|spec| spec.decorations.literal(Decoration::SpecId) == Some(id))?;
            let size = spec.ty.scalar().filter(|&scalar| scalar != Scalar::Bool).map_or(4, |scalar| scalar.bits() / 8);
            Some(vk::SpecializationMapEntry { constant_id: id, offset: 8 * index, size: size as usize })
        };
        Ok(Self {
            words: words(spirv),
            name: CString::new(&*module.entry_points[entry].name).map_err(|error| error.to_string())?,
            constants: inputs.specs.iter().zip(0..).filter_map(constant).collect(),
            values: inputs.specs.iter().flat_map(|(_, bits)| bits.to_le_bytes()).collect(),
            entry,
            module,
        })
    }

    fn specialization(&self) -> vk::SpecializationInfo<'_> {
        vk::SpecializationInfo::default().map_entries(&self.constants).data(&self.values)
    }

    fn info(
        &self,
        session: &mut Session,
        stage: vk::ShaderStageFlags,
    ) -> Checked<vk::PipelineShaderStageCreateInfo<'_>> {
        let made = unsafe {
            session.device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&self.words), None)
        };
        let shader = session.own(made, ash::Device::destroy_shader_module)?;
        Ok(vk::PipelineShaderStageCreateInfo::default().stage(stage).module(shader).name(&self.name))
    }

    /// The location, lane type and lane count of each user input or output.
    fn varyings(&self, space: StorageClass) -> impl Iterator<Item = (u32, Scalar, u32)> {
        let listed = self.module.entry_points[self.entry].interface.iter().map(|&global| &self.module.globals[global]);
        listed.filter(move |global| global.space == space).filter_map(|global| {
            Some((global.decorations.literal(Decoration::Location)?, global.ty.scalar()?, global.ty.lanes()))
        })
    }
}
