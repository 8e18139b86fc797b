//! Images, their formats, and samplers.

use half::f16;

/// The memory behind a texture or surface object.
#[derive(Clone, Debug)]
pub struct Image {
    /// How a texel is stored.
    pub format: Format,
    /// The width, and the height and depth if it has them.
    pub size: Vec<u32>,
    /// How many layers it has, if it is an array. A cube's faces count as layers.
    pub layers: Option<u32>,
    /// Whether each six layers are a cube.
    pub is_cube: bool,
    /// The texels of each level: rows, then slices, then layers.
    pub levels: Vec<Vec<u8>>,
    /// Whether every level has as many texels as the first, whatever a query says. Only the executor allows it.
    pub has_equal_levels: bool,
}

impl Image {
    /// An image with one level and no layers.
    pub fn new(format: Format, size: &[u32], texels: Vec<u8>) -> Self {
        Self { format, size: size.into(), layers: None, is_cube: false, levels: vec![texels], has_equal_levels: false }
    }

    /// The width, height and depth of a level, with 1 for each that it lacks.
    pub fn extent(&self, level: usize) -> [u32; 3] {
        let shift = if self.has_equal_levels { 0 } else { level };
        [0, 1, 2].map(|axis| self.size.get(axis).map_or(1, |side| (side >> shift).max(1)))
    }
}

/// How a channel's bits are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
#[rustfmt::skip]
pub enum Channel { Unorm, Snorm, Uint, Sint, Float }

/// How a texel is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// The kind of every channel.
    pub channel: Channel,
    /// The bits of red, green, blue and alpha, lowest first; 0 for a channel that is absent.
    pub widths: [u32; 4],
}

impl Format {
    /// The size of a texel.
    pub fn bytes(self) -> usize {
        self.widths.iter().sum::<u32>() as usize / 8
    }

    /// The four channels of a texel, as the bits of floats or of integers. Those that it lacks are 0, 0 and 1.
    pub fn decode(self, texel: &[u8]) -> [u32; 4] {
        let mut rest = texel[..self.bytes()].iter().rev().fold(0u128, |bits, &byte| bits << 8 | u128::from(byte));
        let one = if matches!(self.channel, Channel::Uint | Channel::Sint) { 1 } else { 1f32.to_bits() };
        [0, 1, 2, 3].map(|index| {
            let width = self.widths[index];
            if width == 0 {
                return if index == 3 { one } else { 0 };
            }
            let (mask, field) = (u32::MAX >> (32 - width), rest as u32);
            let signed = (field << (32 - width)) as i32 >> (32 - width);
            rest >>= width;
            match self.channel {
                Channel::Unorm => ((field & mask) as f32 / mask as f32).to_bits(),
                Channel::Snorm => (signed as f32 / (mask >> 1) as f32).max(-1.0).to_bits(),
                Channel::Sint => signed as u32,
                Channel::Float if width < 32 => {
                    f16::from_bits(((field & mask) << 15u32.saturating_sub(width)) as u16).to_f32().to_bits()
                }
                _ => field & mask,
            }
        })
    }

    /// The texel that is nearest to these channels.
    pub fn encode(self, channels: [u32; 4]) -> Vec<u8> {
        let fields = self.widths.into_iter().zip(channels).filter(|field| field.0 > 0).rev();
        let bits = fields.fold(0u128, |bits, (width, channel)| {
            let (mask, number) = (u32::MAX >> (32 - width), f32::from_bits(channel));
            let field = match self.channel {
                Channel::Unorm => (number.clamp(0.0, 1.0) * mask as f32).round_ties_even() as u32,
                Channel::Snorm => (number.clamp(-1.0, 1.0) * (mask >> 1) as f32).round_ties_even() as i32 as u32,
                Channel::Uint => channel.min(mask),
                Channel::Sint => (channel as i32).clamp(!(mask >> 1) as i32, (mask >> 1) as i32) as u32,
                Channel::Float if width == 32 => channel,
                Channel::Float if width == 16 => f16::from_f32(number).to_bits().into(),
                Channel::Float => u32::from(f16::from_f32(number.max(0.0)).to_bits()) >> (15 - width),
            };
            bits << width | u128::from(field & mask)
        });
        bits.to_le_bytes()[..self.bytes()].into()
    }
}

/// How a texture object samples. Float coordinates are normalized, and a depth comparison is "less or equal".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sampler {
    /// Whether it blends texels and levels, or takes the nearest.
    pub is_linear: bool,
    /// Whether coordinates wrap, or are clamped to the edge.
    pub repeats: bool,
}
