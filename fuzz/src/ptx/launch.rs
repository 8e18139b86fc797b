//! The interpreter's inputs as a launch of a kernel, and what the launch leaves as the interpreter's outputs.

use std::collections::BTreeMap;

use ptx_run::{Argument, Channel, Device, Format, Image, Launch, Sampler};
use shirr::ir::interpret::{Inputs, Outputs, Slot};
use shirr::ir::spirv::{Dim, ImageFormat};
use shirr::ir::{self, TypeData};
use shirr::ptx::{Binding, Kernel, ParameterKind};

/// How many levels the interpreter gives each texture. Each has half the brightness of the one before.
const LEVELS: u32 = 3;

/// A compiled kernel, with the module that it came from.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Compiled<'a> {
    pub text: &'a str,
    pub kernel: &'a Kernel,
    pub source: &'a ir::Module,
    /// Whether textures get the interpreter's levels, which a GPU cannot hold, or only the first.
    pub has_levels: bool,
}

impl Compiled<'_> {
    /// Runs the kernel, and tells too whether its threads raced on a buffer.
    ///
    /// `expected` is what the interpreter gave: a texel that rounds to it is reported as it.
    pub fn run(&self, device: &dyn Device, inputs: &Inputs, expected: &Outputs) -> ptx_run::Result<(Outputs, bool)> {
        let mut binder = Binder {
            compiled: self,
            inputs,
            launch: Launch::default(),
            buffers: BTreeMap::new(),
            images: BTreeMap::new(),
        };
        let arguments = self.kernel.parameters.iter().map(|parameter| binder.argument(parameter.kind)).collect();
        for &slot in inputs.memory.keys() {
            if let Slot::Heap(index) = slot {
                let buffer = binder.buffer(slot);
                binder.launch.placed.push((buffer, Slot::heap_address(index)));
            }
        }
        let Binder { launch, buffers, images, .. } = binder;
        let (kernel, grid, block) = (self.kernel.name.clone(), inputs.groups, self.kernel.block_size);
        let mut launch = Launch { kernel, grid, block, arguments, strays: expected.fault.is_some(), ..launch };
        device.run(self.text, &mut launch)?;

        let mut memory = inputs.memory.clone();
        memory.extend(buffers.iter().map(|(&slot, &buffer)| (slot, launch.buffers[buffer].clone())));
        for (slot, owner) in &inputs.aliases {
            memory.insert(*slot, memory.get(owner).cloned().unwrap_or_default());
        }
        memory.extend(images.iter().map(|(&slot, &image)| (slot, read_back(&launch.images[image], slot, expected))));
        let memory = memory.into_iter().map(|(slot, bytes)| (slot, bytes.into_iter().map(Some).collect())).collect();
        Ok((Outputs { memory, ..Outputs::default() }, launch.has_race))
    }

    /// Rounds each image's texels to its format, which the interpreter does not know.
    pub fn round_texels(&self, inputs: &mut Inputs) {
        for (&slot, bytes) in &mut inputs.memory {
            let Some(format) = self.image(slot).map(format_of) else { continue };
            *bytes = texels(bytes)
                .flat_map(|texel| format.decode(&format.encode(texel)))
                .flat_map(u32::to_le_bytes)
                .collect();
        }
    }

    fn image(&self, slot: Slot) -> Option<ir::Image> {
        let Slot::Binding { set, binding, .. } = slot else { return None };
        let mut bound =
            self.source.globals.values().filter(|global| global.decorations.binding() == Some((set, binding)));
        bound.find_map(|global| match self.source.types[global.ty] {
            TypeData::Array { element, .. } => self.source.types.as_image(element),
            _ => self.source.types.as_image(global.ty),
        })
    }
}

struct Binder<'a> {
    compiled: &'a Compiled<'a>,
    inputs: &'a Inputs,
    launch: Launch,
    buffers: BTreeMap<Slot, usize>,
    images: BTreeMap<Slot, usize>,
}

impl Binder<'_> {
    fn argument(&mut self, kind: ParameterKind) -> Argument {
        let (Binding { set, binding }, is_array) = match kind {
            ParameterKind::PushConstants { size } => {
                let mut bytes = self.contents(Slot::Push).to_vec();
                bytes.resize(size as usize, 0);
                return Argument::Bytes(bytes);
            }
            ParameterKind::Buffer { binding, array }
            | ParameterKind::Length { binding, array }
            | ParameterKind::Surface { binding, array }
            | ParameterKind::Texture { binding, array, .. } => (binding, array),
        };
        let slot = |element| Slot::Binding { set, binding, element };
        let count = (0..).take_while(|&element| self.inputs.memory.contains_key(&slot(element))).count() as u32;
        let mut one = |element: u32| match kind {
            ParameterKind::Buffer { .. } => Argument::Buffer(self.buffer(slot(element))),
            ParameterKind::Surface { .. } => Argument::Surface(self.image(slot(element))),
            ParameterKind::Texture { sampler, .. } => {
                let image = self.image(slot(element));
                let is_linear = !matches!(self.launch.images[image].format.channel, Channel::Uint | Channel::Sint);
                let repeats = sampler.map_or(binding + element, |sampler| sampler.binding) % 2 == 1;
                Argument::Texture(image, Sampler { is_linear, repeats })
            }
            _ => Argument::Bytes((self.contents(slot(element)).len() as u64).to_le_bytes().into()),
        };
        if is_array { Argument::Array((0..count).map(one).collect()) } else { one(0) }
    }

    fn owner(&self, slot: Slot) -> Slot {
        self.inputs.aliases.get(&slot).copied().unwrap_or(slot)
    }

    fn contents(&self, slot: Slot) -> &[u8] {
        self.inputs.memory.get(&self.owner(slot)).map_or(&[], |bytes| bytes)
    }

    fn buffer(&mut self, slot: Slot) -> usize {
        let (owner, contents) = (self.owner(slot), self.contents(slot).to_vec());
        *self.buffers.entry(owner).or_insert_with(|| {
            self.launch.buffers.push(contents);
            self.launch.buffers.len() - 1
        })
    }

    fn image(&mut self, slot: Slot) -> usize {
        if let Some(&known) = self.images.get(&slot) {
            return known;
        }
        let declared = self.compiled.image(slot).expect("an image behind each image parameter");
        let (format, side, is_cube) = (format_of(declared), self.inputs.image_size, declared.dim == Dim::DimCube);
        let axes = declared.axes() - u32::from(is_cube);
        let layers =
            if is_cube { Some(6 * if declared.arrayed { side } else { 1 }) } else { declared.arrayed.then_some(side) };
        let has_levels = !declared.storage && self.compiled.has_levels;
        let level = |level: u32| {
            let dim = |bits: u32| {
                if declared.texel.is_float() {
                    (f32::from_bits(bits) / (1 << level) as f32).to_bits()
                } else {
                    bits.wrapping_add(level)
                }
            };
            let mut bytes: Vec<u8> =
                texels(self.contents(slot)).flat_map(|texel| format.encode(texel.map(dim))).collect();
            bytes.resize((side.pow(axes) * layers.unwrap_or(1)) as usize * format.bytes(), 0);
            bytes
        };
        let levels = (0..if has_levels { LEVELS } else { 1 }).map(level).collect();
        let size = vec![side; axes as usize];
        self.launch.images.push(Image { format, size, layers, is_cube, levels, has_equal_levels: has_levels });
        self.images.insert(slot, self.launch.images.len() - 1);
        self.launch.images.len() - 1
    }
}

/// The interpreter's texels, which have four words each.
fn texels(bytes: &[u8]) -> impl Iterator<Item = [u32; 4]> {
    bytes.as_chunks::<4>().0.as_chunks::<4>().0.iter().map(|texel| texel.map(u32::from_le_bytes))
}

/// Reads the format from its name, such as `Rg16Snorm`. An image that declares none has four words to a texel.
fn format_of(image: ir::Image) -> Format {
    let name = format!("{:?}", image.format);
    let suffix = name.rsplit(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
    let channel = match suffix {
        _ if image.texel.is_int() => [Channel::Uint, Channel::Sint][usize::from(image.texel.is_signed())],
        "" => Channel::Unorm,
        "Snorm" => Channel::Snorm,
        _ => Channel::Float,
    };
    let widths = match image.format {
        ImageFormat::Unknown => [32; 4],
        ImageFormat::R11fG11fB10f => [11, 11, 10, 0],
        ImageFormat::Rgb10A2 | ImageFormat::Rgb10a2ui => [10, 10, 10, 2],
        _ => {
            let (channels, bits) = name.trim_end_matches(suffix).split_at(name.find(char::is_numeric).unwrap_or(0));
            [0, 1, 2, 3].map(|index| if index < channels.len() { bits.parse::<u32>().unwrap_or(0).min(32) } else { 0 })
        }
    };
    Format { channel, widths }
}

/// The first level of an image as the interpreter's texels.
fn read_back(image: &Image, slot: Slot, expected: &Outputs) -> Vec<u8> {
    let format = image.format;
    let texel = |(index, bytes): (usize, &[u8])| {
        let wanted = [0, 1, 2, 3]
            .map(|channel| expected.lane(slot, 16 * index + 4 * channel, ir::Scalar::U32).unwrap_or(0) as u32);
        let (found, rounded) = (format.decode(bytes), format.decode(&format.encode(wanted)));
        [0, 1, 2, 3].map(|channel| {
            let (a, b, width) =
                (f32::from_bits(found[channel]), f32::from_bits(rounded[channel]), format.widths[channel]);
            let step = match format.channel {
                Channel::Unorm | Channel::Snorm if width > 0 => 2.1 / ((1 << width) - 1) as f32,
                Channel::Float if (1..32).contains(&width) => b.abs().max(1e-4) / (1 << (width.min(15) - 5)) as f32,
                _ => -1.0,
            };
            if found[channel] == rounded[channel] || (a - b).abs() <= step { wanted[channel] } else { found[channel] }
        })
    };
    image.levels[0].chunks(format.bytes()).enumerate().flat_map(texel).flat_map(u32::to_le_bytes).collect()
}
