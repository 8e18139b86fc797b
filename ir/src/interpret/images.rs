//! Images and samplers.
//!
//! Fetches, reads and writes behave as on a device, but for rounding to the format. Sampling is only modelled, so that
//! its result depends continuously on every operand: the filter is linear, even samplers clamp and odd ones repeat, a
//! cube is a volume, and each level is the one before at half the brightness.

use smallvec::SmallVec;
use spirv::{Dim, ImageFormat};

use super::Step;
use super::datum::{Datum, Pointer};
use super::dispatch::Machine;
use super::memory::read_lane;
use crate::*;

const LEVELS: u64 = 3;

type Coordinates<T> = SmallVec<T, 5>;

/// Counts the letters in a format's name that stand for channels.
fn channel_count(format: ImageFormat) -> usize {
    if format == ImageFormat::Unknown { 4 } else { format!("{format:?}").matches(|c| "RGBAgba".contains(c)).count() }
}

/// One use of an image, with its operands by role.
struct Texture<'a> {
    image: Image,
    handle: u64,
    size: i64,
    /// How many channels its format has.
    channels: usize,
    roles: ImageArgs,
    args: &'a [&'a Datum],
}

impl Texture<'_> {
    fn number(&self, role: Option<Value>, lane: usize) -> Option<f64> {
        role.map_or(Some(0.0), |at| self.args[at.index()].decode(lane))
    }

    fn axes(&self) -> usize {
        self.image.axes() as usize
    }

    fn channel(&self) -> Scalar {
        if self.image.texel.is_float() { Scalar::F32 } else { Scalar::U32 }
    }

    /// A pointer to a texel's first channel, which is stray if the texel is outside the image.
    fn texel(&self, at: &[i64]) -> Pointer {
        let index = at
            .iter()
            .rev()
            .try_fold(0, |index, &axis| (0..self.size).contains(&axis).then(|| index * self.size + axis));
        let view = index.map_or(0, |_| (self.handle >> 32) as u32);
        Pointer { view, offset: 16 * index.unwrap_or(0), stored: Type::from(self.channel()).into() }
    }

    /// The texel that integer coordinates name.
    fn addressed(&self) -> Option<Pointer> {
        let layers = usize::from(self.image.arrayed && self.image.dim != Dim::DimCube);
        let offset = |axis: usize| self.number(self.roles.offset.filter(|_| axis < self.axes()), axis);
        let axis = |axis: usize| Some((self.args[1].decode(axis)? + offset(axis)?) as i64);
        let mut at: Coordinates<i64> = (0..self.axes() + layers).map(axis).collect::<Option<_>>()?;
        at.push(self.number(self.roles.sample, 0)? as i64);
        Some(self.texel(&at))
    }

    /// The position, in texels, that float coordinates name.
    fn position(&self, is_projective: bool) -> Option<Coordinates<f64>> {
        let (coordinate, size) = (self.args[1], self.size as f64);
        let mut at: Coordinates<f64> = (0..self.axes()).map(|axis| coordinate.decode(axis)).collect::<Option<_>>()?;
        if self.image.dim == Dim::DimCube {
            let longest = at.iter().fold(0.0, |longest: f64, axis| longest.max(axis.abs()));
            at.iter_mut().for_each(|axis| *axis = *axis / longest / 2.0 + 0.5);
        }
        let divisor = if is_projective { coordinate.decode(self.axes())? } else { 1.0 };
        for (index, axis) in at.iter_mut().enumerate() {
            *axis = *axis / divisor * size - 0.5 + self.number(self.roles.offset, index)?;
        }
        if self.image.arrayed {
            at.push(coordinate.decode(self.axes())?.round_ties_even().clamp(0.0, size - 1.0));
        }
        at.iter().all(|axis| axis.abs() < 1e9).then_some(at)
    }

    /// One of the texels around a position, with its weight. Bit `i` of `corner` picks the far side of axis `i`.
    fn corner(&self, position: &[f64], corner: usize) -> (Pointer, f64) {
        let mut weight = 1.0;
        let wrap = |at: i64| if self.handle & 1 == 0 { at.clamp(0, self.size - 1) } else { at.rem_euclid(self.size) };
        let axis = |(index, axis): (usize, &f64)| {
            let (is_far, fraction) = (corner >> index & 1 == 1, axis - axis.floor());
            weight *= if is_far { fraction } else { 1.0 - fraction };
            wrap(axis.floor() as i64 + i64::from(is_far))
        };
        let at: Coordinates<i64> = position.iter().enumerate().map(axis).collect();
        (self.texel(&at), weight)
    }

    /// The level of detail, where `slopes` is how fast the coordinate changes across the quad.
    fn level(&self, slopes: f64) -> Option<f64> {
        let given = self.roles.gradients.map(|[x, y]| Some(self.number(Some(x), 0)?.hypot(self.number(Some(y), 0)?)));
        let level = (1.0 + given.unwrap_or(Some(slopes))?).log2()
            + self.number(self.roles.lod, 0)?
            + self.number(self.roles.bias, 0)?;
        Some(level.max(self.number(self.roles.min_lod, 0)?).min((LEVELS - 1) as f64))
    }
}

impl Machine<'_> {
    /// Any instruction on an image, whose first operand has type `first`.
    pub fn image(&mut self, inst: &Inst, first: Type, args: &[&Datum], slopes: f64) -> Step<Datum> {
        let (types, size) = (&self.module.types, self.inputs.image_size);
        let handle =
            if let Datum::Pointer(pointer) = *args[0] { self.load(pointer, 0)?.lane(0) } else { args[0].lane(0) };
        let positions: SmallVec<Value, 8> = (0..args.len()).map(Value::local).collect();
        let roles = match inst.op {
            Op::TexelPointer => ImageArgs::new(inst.op, spirv::ImageOperands::SAMPLE.bits(), &positions),
            _ => ImageArgs::new(inst.op, inst.imm, &positions),
        };
        let image = types.as_image(types.pointee(first).map_or(first, |(_, image)| image));
        let texture = image.zip(handle).zip(roles).map(|((image, handle), roles)| Texture {
            image,
            handle,
            size: size.into(),
            channels: channel_count(image.format),
            roles,
            args,
        });
        let datum = match (inst.op, texture) {
            (Op::ImageLevels, _) => Some(Datum::splat(inst.ty, LEVELS)),
            (Op::ImageSamples, _) => Some(Datum::splat(inst.ty, size.into())),
            (Op::ImageSize, _) => {
                let level = args.get(1).map_or(Some(0), |level| level.lane(0)).filter(|&level| level < LEVELS);
                level.map(|level| Datum::splat(inst.ty, u64::from(size >> level).max(1)))
            }
            (_, None) => None,
            (Op::TexelPointer, Some(texture)) => texture.addressed().map(Datum::Pointer),
            (Op::ImageLod, Some(texture)) => texture
                .level(slopes)
                .zip(inst.ty.scalar())
                .map(|(level, scalar)| Datum::splat(inst.ty, scalar.encode(level))),
            (Op::ImageWrite, Some(texture)) => return self.write_texel(&texture).map(|()| Datum::Absent),
            (_, Some(texture)) => self.read_texels(inst, &texture, slopes),
        };
        datum.map(|datum| self.settle(datum)).map_or_else(|| self.undefined(inst.ty), Ok)
    }

    fn write_texel(&mut self, texture: &Texture) -> Step {
        let texel = texture.addressed().ok_or(super::Stop::Undefined("a write to an undefined texel"))?;
        let (data, channel) = (texture.args[2], texture.channel());
        // As on a device, a write outside the image does nothing.
        (0..4).filter(|_| texel.view != 0).try_for_each(|index| {
            let bits = if channel.is_float() {
                data.decode(index).map(|number| channel.encode(number))
            } else {
                data.lane(index)
            };
            let datum = self.settle(Datum::from_lanes(channel.into(), [bits.map(|bits| bits & channel.mask())]));
            self.store(Pointer { offset: texel.offset + 4 * index as i64, ..texel }, &datum, 0)
        })
    }

    /// A channel of a texel. One that the format lacks is 0, or 1 if it is the last.
    fn channel(&mut self, texture: &Texture, texel: Pointer, index: usize) -> Option<f64> {
        let channel = texture.channel();
        if index >= texture.channels {
            return Some(f64::from(index == 3));
        }
        if texel.view == 0 && self.inputs.is_robust {
            return Some(0.0);
        }
        let bytes = self.memory.lane(Pointer { offset: texel.offset + 4 * index as i64, ..texel }, channel, 0)?;
        read_lane(bytes, channel).map(|bits| channel.decode(bits))
    }

    fn read_texels(&mut self, inst: &Inst, texture: &Texture, slopes: f64) -> Option<Datum> {
        let (roles, scalar) = (texture.roles, inst.ty.scalar()?);
        let level = texture.level(slopes)?;
        let reference = roles.reference.map_or(Some(None), |at| texture.args[at.index()].decode(0).map(Some))?;
        let is_filtered = !matches!(inst.op, Op::Fetch | Op::ImageRead);
        let position =
            if is_filtered { texture.position(inst.imm & ImageArgs::PROJECTIVE != 0)? } else { Coordinates::new() };
        let mut channel = |texel: Pointer, index: usize| {
            let value = self.channel(texture, texel, index)?;
            let value = if scalar.is_float() { value / level.exp2() } else { value + level.floor() };
            Some(reference.map_or(value, |reference| f64::from(reference <= value)))
        };
        let lane = |lane: usize| match inst.op {
            Op::Gather => {
                channel(texture.corner(&position, [2, 3, 1, 0][lane]).0, texture.number(roles.data, 0)? as usize & 3)
            }
            _ if !is_filtered => channel(texture.addressed()?, lane),
            _ if !scalar.is_float() => channel(texture.corner(&position, 0).0, lane),
            _ => (0..1 << texture.axes())
                .map(|corner| texture.corner(&position, corner))
                .map(|(texel, weight)| Some(channel(texel, lane)? * weight))
                .sum(),
        };
        Some(Datum::from_lanes(
            inst.ty,
            (0..inst.ty.lanes() as usize).map(lane).map(|number| Some(scalar.encode(number?))),
        ))
    }
}
