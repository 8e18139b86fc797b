//! The buffers, images and descriptors of one run.

use std::collections::BTreeMap;

use ash::vk::DescriptorType as Kind;
use ash::{Device, vk};
use shirr::ir::interpret::{Inputs, Outputs, Slot, ports};
use shirr::ir::spirv::{Decoration, Dim, StorageClass};
use shirr::ir::{GlobalVariable, Image, Module, TypeData};

use super::images::{Shape, Texture};
use super::session::{Buffer, Session, check};
use crate::Checked;

/// The length of a descriptor array that does not state one, as in the interpreter.
const UNSIZED_DESCRIPTORS: u32 = 16;
/// The size of a buffer that the inputs lack.
const MISSING_BUFFER: usize = 4096;
const PUSH_SIZE: usize = 128;

/// What is bound at one set and binding.
struct Descriptor {
    kind: Kind,
    count: u32,
    image: Option<Image>,
}

impl Descriptor {
    fn of(module: &Module, global: &GlobalVariable) -> Checked<Self> {
        let (ty, count) = match module.types[global.ty] {
            TypeData::Array { element, .. } => (element, module.part_count(global.ty).unwrap_or(UNSIZED_DESCRIPTORS)),
            _ => (global.ty, 1),
        };
        let (image, is_uniform) = (module.types.as_image(ty), global.space == StorageClass::Uniform);
        let kind = match module.types[ty] {
            _ if image.is_some_and(|image| image.dim == Dim::DimBuffer && image.storage) => Kind::STORAGE_TEXEL_BUFFER,
            _ if image.is_some_and(|image| image.dim == Dim::DimBuffer) => Kind::UNIFORM_TEXEL_BUFFER,
            TypeData::Struct(id) if is_uniform && module.types.structs[id].decorations.has(Decoration::Block) => {
                Kind::UNIFORM_BUFFER
            }
            TypeData::Struct(_) => Kind::STORAGE_BUFFER,
            TypeData::Image(image) if image.storage => Kind::STORAGE_IMAGE,
            TypeData::Image(_) => Kind::SAMPLED_IMAGE,
            TypeData::SampledImage(_) => Kind::COMBINED_IMAGE_SAMPLER,
            TypeData::Sampler => Kind::SAMPLER,
            other => return Err(format!("the test device cannot bind a {other:?}")),
        };
        Ok(Self { kind, count, image })
    }
}

/// The memory behind a slot.
#[derive(Clone, Copy)]
struct Memory {
    /// The contents, or for an image their way in and out.
    buffer: Buffer,
    texture: Option<Texture>,
}

#[derive(Default)]
pub struct Resources {
    pub layout: vk::PipelineLayout,
    sets: Vec<vk::DescriptorSet>,
    push: Vec<u8>,
    memory: BTreeMap<Slot, Memory>,
    aliases: BTreeMap<Slot, Slot>,
}

impl Resources {
    pub fn new(session: &mut Session, modules: &[&Module], inputs: &Inputs) -> Checked<Self> {
        let mut descriptors = BTreeMap::new();
        for (module, global) in
            modules.iter().flat_map(|module| module.globals.values().map(move |global| (module, global)))
        {
            if let Some(binding) = global.decorations.binding() {
                descriptors.insert(binding, Descriptor::of(module, global)?);
            }
        }
        let mut this = Self { aliases: inputs.aliases.clone(), ..Self::default() };
        this.lay_out(session, &descriptors)?;
        let mut contents = inputs.memory.clone();
        this.place_heaps(session, modules, inputs, &mut contents)?;
        this.push = contents.get(&Slot::Push).cloned().unwrap_or_default();
        this.push.resize(this.push.len().max(PUSH_SIZE).next_multiple_of(4), 0);
        for (&(set, binding), descriptor) in &descriptors {
            for element in 0..descriptor.count {
                let write = vk::WriteDescriptorSet::default().dst_set(this.sets[set as usize]).dst_binding(binding);
                let slot = Slot::Binding { set, binding, element };
                let slot = *inputs.aliases.get(&slot).unwrap_or(&slot);
                this.describe(
                    session,
                    write.dst_array_element(element),
                    descriptor,
                    slot,
                    contents.get(&slot),
                    inputs.image_size,
                )?;
            }
        }
        // What the optimizer has stopped using keeps its contents.
        for (slot, bytes) in contents.into_iter().filter(|(slot, _)| matches!(slot, Slot::Binding { .. })) {
            this.buffer(session, slot, &bytes)?;
        }
        Ok(this)
    }

    fn lay_out(&mut self, session: &mut Session, descriptors: &BTreeMap<(u32, u32), Descriptor>) -> Checked {
        let (device, mut layouts) = (session.device, Vec::new());
        for set in 0..=descriptors.keys().next_back().map_or(0, |&(set, _)| set) {
            let bindings = descriptors.range((set, 0)..=(set, u32::MAX)).map(|(&(_, binding), descriptor)| {
                let binding =
                    vk::DescriptorSetLayoutBinding::default().binding(binding).stage_flags(vk::ShaderStageFlags::ALL);
                binding.descriptor_type(descriptor.kind).descriptor_count(descriptor.count)
            });
            let bindings: Vec<_> = bindings.collect();
            let made = unsafe {
                device.create_descriptor_set_layout(
                    &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
                    None,
                )
            };
            layouts.push(session.own(made, Device::destroy_descriptor_set_layout)?);
        }
        let push =
            [vk::PushConstantRange { stage_flags: vk::ShaderStageFlags::ALL, offset: 0, size: 2 * PUSH_SIZE as u32 }];
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&layouts).push_constant_ranges(&push);
        self.layout =
            session.own(unsafe { device.create_pipeline_layout(&info, None) }, Device::destroy_pipeline_layout)?;
        let size = |descriptor: &Descriptor| vk::DescriptorPoolSize {
            ty: descriptor.kind,
            descriptor_count: descriptor.count,
        };
        let sizes: Vec<_> = descriptors.values().map(size).collect();
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(layouts.len() as u32).pool_sizes(&sizes);
        let pool =
            session.own(unsafe { device.create_descriptor_pool(&info, None) }, Device::destroy_descriptor_pool)?;
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
        self.sets = check(unsafe { device.allocate_descriptor_sets(&info) })?;
        Ok(())
    }

    /// Gives each heap a buffer, and points the physical pointers among the inputs there.
    fn place_heaps(
        &mut self,
        session: &mut Session,
        modules: &[&Module],
        inputs: &Inputs,
        contents: &mut BTreeMap<Slot, Vec<u8>>,
    ) -> Checked {
        let entries =
            modules.iter().flat_map(|module| module.entry_points.iter().map(move |entry| (module, entry.function)));
        let ports: Vec<_> = entries.flat_map(|(module, function)| ports(module, function, inputs)).collect();
        for (&slot, bytes) in &inputs.memory {
            let Slot::Heap(index) = slot else { continue };
            let (from, to) = (Slot::heap_address(index), self.buffer(session, slot, bytes)?.address);
            for port in &ports {
                let (Some(old), Some(new)) = (inputs.memory.get(&port.slot), contents.get_mut(&port.slot)) else {
                    continue;
                };
                let lanes = port.lanes().map_while(|(offset, ty)| Some((offset, ty, old.get(offset..)?)));
                for (offset, pointer) in
                    lanes.filter(|lane| !lane.1.is_numeric()).filter_map(|lane| Some((lane.0, lane.2.first_chunk()?)))
                {
                    if let Some(within) =
                        u64::from_le_bytes(*pointer).checked_sub(from).filter(|&within| within >> 32 == 0)
                    {
                        new[offset..offset + 8].copy_from_slice(&(to + within).to_le_bytes());
                    }
                }
            }
        }
        Ok(())
    }

    fn buffer(&mut self, session: &mut Session, slot: Slot, bytes: &[u8]) -> Checked<Buffer> {
        if let std::collections::btree_map::Entry::Vacant(entry) = self.memory.entry(slot) {
            entry.insert(Memory { buffer: session.buffer(bytes)?, texture: None });
        }
        Ok(self.memory[&slot].buffer)
    }

    pub fn image(&mut self, session: &mut Session, slot: Slot, shape: Shape, texels: &[u8]) -> Checked<vk::ImageView> {
        if let Some(texture) = self.memory.get(&slot).and_then(|memory| memory.texture) {
            return Ok(texture.view);
        }
        let buffer = session.buffer(&shape.fill(texels))?;
        let texture = shape.create(session, buffer)?;
        self.memory.insert(slot, Memory { buffer, texture: Some(texture) });
        Ok(texture.view)
    }

    /// Writes one descriptor.
    fn describe(
        &mut self,
        session: &mut Session,
        write: vk::WriteDescriptorSet,
        descriptor: &Descriptor,
        slot: Slot,
        bytes: Option<&Vec<u8>>,
        size: u32,
    ) -> Checked {
        let (device, texels) = (session.device, bytes.map_or(&[][..], |bytes| bytes));
        let mut images = [vk::DescriptorImageInfo::default().image_layout(vk::ImageLayout::GENERAL)];
        let (mut buffers, mut views) = ([vk::DescriptorBufferInfo::default()], [vk::BufferView::null()]);
        match (descriptor.kind, descriptor.image.map(|image| Shape::of(image, size)).transpose()?) {
            (Kind::STORAGE_TEXEL_BUFFER | Kind::UNIFORM_TEXEL_BUFFER, Some(shape)) => {
                let buffer = self.buffer(session, slot, &shape.fill(texels))?;
                let info = vk::BufferViewCreateInfo::default()
                    .buffer(buffer.handle)
                    .format(shape.format)
                    .range(vk::WHOLE_SIZE);
                views[0] =
                    session.own(unsafe { device.create_buffer_view(&info, None) }, Device::destroy_buffer_view)?;
            }
            (_, Some(shape)) => images[0].image_view = self.image(session, slot, shape, texels)?,
            (Kind::SAMPLER, _) => {}
            _ => {
                let bytes = bytes.map_or(&[0; MISSING_BUFFER][..], |bytes| bytes);
                let buffer = self.buffer(session, slot, bytes)?.handle;
                buffers[0] = vk::DescriptorBufferInfo { buffer, offset: 0, range: bytes.len().max(1) as u64 };
            }
        }
        if matches!(descriptor.kind, Kind::SAMPLER | Kind::COMBINED_IMAGE_SAMPLER) {
            images[0].sampler = sampler(session, descriptor.image.is_none_or(|image| image.texel.is_float()))?;
        }
        let write =
            write.descriptor_type(descriptor.kind).image_info(&images).buffer_info(&buffers).texel_buffer_view(&views);
        unsafe { device.update_descriptor_sets(&[write], &[]) };
        Ok(())
    }

    pub fn bind(&self, session: &Session, point: vk::PipelineBindPoint, pipeline: vk::Pipeline) {
        let (device, commands) = (session.device, session.commands);
        session.barrier(&[]);
        unsafe {
            device.cmd_bind_pipeline(commands, point, pipeline);
            device.cmd_bind_descriptor_sets(commands, point, self.layout, 0, &self.sets, &[]);
            device.cmd_push_constants(commands, self.layout, vk::ShaderStageFlags::ALL, 0, &self.push);
        }
    }

    /// Runs the session's commands, and reads every slot back.
    pub fn finish(self, session: &mut Session) -> Checked<Outputs> {
        for memory in self.memory.values() {
            memory.texture.inspect(|texture| texture.read_into(session, memory.buffer));
        }
        session.submit()?;
        let read = |&slot: &Slot| {
            let memory = self.memory.get(self.aliases.get(&slot).unwrap_or(&slot))?;
            Some((slot, memory.buffer.read().into_iter().map(Some).collect()))
        };
        Ok(Outputs {
            memory: self.memory.keys().chain(self.aliases.keys()).filter_map(read).collect(),
            ..Outputs::default()
        })
    }
}

/// A sampler that clamps to the edge, and filters linearly where it may.
fn sampler(session: &mut Session, filters: bool) -> Checked<vk::Sampler> {
    let (filter, clamp) =
        (if filters { vk::Filter::LINEAR } else { vk::Filter::NEAREST }, vk::SamplerAddressMode::CLAMP_TO_EDGE);
    let info = vk::SamplerCreateInfo::default().mag_filter(filter).min_filter(filter);
    let info = info.address_mode_u(clamp).address_mode_v(clamp).address_mode_w(clamp);
    session.own(unsafe { session.device.create_sampler(&info, None) }, Device::destroy_sampler)
}
