//! The formats of storage images, packed and unpacked in software.

use shirr_ir::spirv::ImageFormat;
use shirr_ir::{Algebra, Op, Scalar, Type, Value, term};

use super::Generator;
use super::values::Lanes;
use crate::ptx::program::Rounding;

/// What a channel's bits stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Encoding {
    /// With fewer than 16 bits, the top of a half without its sign.
    Float,
    Normalized {
        signed: bool,
    },
    Integer {
        signed: bool,
    },
}

/// The encoding of a format's channels, and the width of each from the lowest bits up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Format(Encoding, &'static [u32]);

impl Format {
    pub(super) fn of(format: ImageFormat) -> Option<Self> {
        use ImageFormat::*;
        const FLOAT: Encoding = Encoding::Float;
        const UNORM: Encoding = Encoding::Normalized { signed: false };
        const SNORM: Encoding = Encoding::Normalized { signed: true };
        const UINT: Encoding = Encoding::Integer { signed: false };
        const SINT: Encoding = Encoding::Integer { signed: true };
        /// Formats with one, two and four channels of one width.
        const FAMILIES: [(Encoding, &[u32; 4], [ImageFormat; 3]); 12] = [
            (FLOAT, &[32; 4], [R32f, Rg32f, Rgba32f]),
            (FLOAT, &[16; 4], [R16f, Rg16f, Rgba16f]),
            (UNORM, &[16; 4], [R16, Rg16, Rgba16]),
            (UNORM, &[8; 4], [R8, Rg8, Rgba8]),
            (SNORM, &[16; 4], [R16Snorm, Rg16Snorm, Rgba16Snorm]),
            (SNORM, &[8; 4], [R8Snorm, Rg8Snorm, Rgba8Snorm]),
            (UINT, &[32; 4], [R32ui, Rg32ui, Rgba32ui]),
            (UINT, &[16; 4], [R16ui, Rg16ui, Rgba16ui]),
            (UINT, &[8; 4], [R8ui, Rg8ui, Rgba8ui]),
            (SINT, &[32; 4], [R32i, Rg32i, Rgba32i]),
            (SINT, &[16; 4], [R16i, Rg16i, Rgba16i]),
            (SINT, &[8; 4], [R8i, Rg8i, Rgba8i]),
        ];
        match format {
            R11fG11fB10f => Some(Self(FLOAT, &[11, 11, 10])),
            Rgb10A2 => Some(Self(UNORM, &[10, 10, 10, 2])),
            Rgb10a2ui => Some(Self(UINT, &[10, 10, 10, 2])),
            _ => FAMILIES.iter().find_map(|&(encoding, widths, formats)| {
                Some(Self(encoding, &widths[..1 << formats.iter().position(|&other| other == format)?]))
            }),
        }
    }

    /// The size of a texel.
    pub(super) fn bytes(self) -> u32 {
        self.1.iter().sum::<u32>() / 8
    }

    /// The type of an unpacked channel.
    pub(super) fn channel_type(self) -> Type {
        if matches!(self.0, Encoding::Integer { .. }) { Type::U32 } else { Type::F32 }
    }

    /// The word, the offset in it and the width of each channel.
    fn fields(self) -> impl Iterator<Item = (usize, u32, u32)> {
        self.1.iter().scan(0, |end, &width| {
            let start = std::mem::replace(end, *end + width);
            Some((start as usize / 32, start % 32, width))
        })
    }
}

/// The integer that stands for 1.0.
fn full_scale(width: u32, signed: bool) -> f64 {
    ((1u32 << (width - u32::from(signed))) - 1).into()
}

impl Generator<'_, '_> {
    /// The four channels of a texel. Those that the format lacks are 0, or 1 for alpha.
    pub(super) fn unpack(&mut self, format: Format, words: &[Value]) -> Lanes {
        let mut channels: Lanes =
            format.fields().map(|(word, at, width)| self.decode(format.0, words[word], at, width)).collect();
        while channels.len() < 4 {
            channels.push(self.literal(format.channel_type(), f64::from(channels.len() == 3)));
        }
        channels
    }

    fn decode(&mut self, encoding: Encoding, word: Value, at: u32, width: u32) -> Value {
        let signed = matches!(encoding, Encoding::Normalized { signed: true } | Encoding::Integer { signed: true });
        let args = [word, self.u32(at), self.u32(width)];
        let field =
            if width == 32 { word } else { self.op(if signed { Op::SBitExtract } else { Op::UBitExtract }, &args) };
        match (encoding, width) {
            (Encoding::Integer { .. }, _) => field,
            (Encoding::Float, 32) => self.reinterpret(field, Type::F32),
            (Encoding::Float, 16) => {
                let halves = self.reinterpret(word, Type::F16.with_lanes(2));
                let half = self.part(halves, at / 16);
                self.convert(Op::FConvert, Scalar::F32, half)
            }
            (Encoding::Float, _) => {
                let half = self.with(Op::Shl, field, (15 - width).into());
                self.convert(Op::FromHalfBits, Scalar::F32, half)
            }
            (Encoding::Normalized { .. }, _) => {
                let scaled = match signed {
                    true => const { &term!((FMax (FMul [F32 (SToF a)] b) {-1})) },
                    false => const { &term!((FMul [F32 (UToF a)] b)) },
                };
                let step = self.literal(Type::F32, 1.0 / full_scale(width, signed));
                self.term(scaled, Type::F32, &[field, step])
            }
        }
    }

    /// The words of a texel with these four channels. There may be junk above a texel that is narrower than a word.
    pub(super) fn pack(&mut self, format: Format, channels: &[Value]) -> Lanes {
        if let (Encoding::Float, [16, 16, ..]) = (format.0, format.1) {
            let pair = |pair: &[Value]| {
                let pair = self.gather(Type::F32.with_lanes(2), pair);
                self.op(Op::PackHalves, &[pair])
            };
            return channels[..format.1.len()].chunks(2).map(pair).collect();
        }
        let mut words = Lanes::new();
        for ((word, at, width), &channel) in format.fields().zip(channels) {
            let field = self.encode(format.0, channel, width);
            if at == 0 {
                words.push(field);
            } else {
                let args = [words[word], field, self.u32(at), self.u32(width)];
                words[word] = self.op(Op::BitInsert, &args);
            }
        }
        words
    }

    /// A channel in the low `width` bits of a word.
    fn encode(&mut self, encoding: Encoding, channel: Value, width: u32) -> Value {
        match (encoding, width) {
            (Encoding::Integer { .. }, _) => channel,
            (Encoding::Float, 32) => self.reinterpret(channel, Type::U32),
            (Encoding::Float, 16) => self.convert(Op::ToHalfBits, Scalar::U32, channel),
            (Encoding::Float, _) => {
                // Rounding towards zero keeps large numbers finite, as Vulkan asks.
                let rounding = self.floats.rounding.replace(Rounding::Zero);
                let args = [channel, self.u32(15 - width)];
                let field =
                    self.term(&const { term!((UShr [U32 (ToHalfBits (Select (FLt a 0) 0 a))] b)) }, Type::U32, &args);
                self.floats.rounding = rounding;
                field
            }
            (Encoding::Normalized { signed }, _) => {
                let scaled = match signed {
                    true => const { &term!((FMul (NClamp a {-1} 1) b)) },
                    false => const { &term!((FMul (Saturate a) b)) },
                };
                let scale = self.literal(Type::F32, full_scale(width, signed));
                let scaled = self.term(scaled, Type::F32, &[channel, scale]);
                self.nearest_integer(scaled, signed)
            }
        }
    }
}
