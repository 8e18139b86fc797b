//! Textures and surfaces.

use super::JUNK;
use super::decode::{Pure, Type, Words, update};
use super::memory::{get, put};
use crate::{Channel, Image, Result, Sampler, fail};

#[derive(Clone, Copy, Debug)]
struct Geometry {
    axes: usize,
    is_array: bool,
    is_cube: bool,
}

impl Geometry {
    fn decode(words: &mut Words) -> Option<Self> {
        let word = words.one_of("1d 2d 3d a1d a2d cube acube")?;
        let (is_array, is_cube) = (word.starts_with('a'), word.ends_with("cube"));
        let axes = word.trim_start_matches('a').trim_end_matches('d').parse().unwrap_or(2);
        Some(Self { axes, is_array, is_cube })
    }

    /// The layer and the other coordinates, if the image has this shape.
    fn split<'a>(self, image: &Image, coordinates: &'a [u64]) -> Result<(u32, &'a [u64])> {
        let has_layers = self.is_array || self.is_cube;
        if (self.axes, has_layers, self.is_cube) != (image.size.len(), image.layers.is_some(), image.is_cube) {
            fail!(Fault, "the image is not a {self:?}");
        }
        let (layer, rest) = coordinates.split_at(self.is_array.into());
        Ok((layer.first().map_or(0, |&layer| layer as u32), rest))
    }
}

/// The position of a texel among those of its level.
fn texel_index(image: &Image, level: usize, layer: u32, at: [i64; 3]) -> Option<usize> {
    let first = (layer < image.layers.unwrap_or(1)).then_some(i64::from(layer))?;
    let mut axes = at.into_iter().zip(image.extent(level).map(i64::from)).rev();
    axes.try_fold(first, |index, (at, side)| (0..side).contains(&at).then(|| index * side + at))
        .map(|index| index as usize)
}

pub fn query(image: &Image, query: usize, level: u32) -> u32 {
    match query {
        0..3 => image.size.get(query).map_or(JUNK as u32, |side| side.unbounded_shr(level).max(1)),
        3 => image.layers.map_or(JUNK as u32, |layers| if image.is_cube { layers / 6 } else { layers }),
        4 => image.levels.len() as u32,
        _ => 1,
    }
}

fn float(bits: u64) -> f64 {
    f32::from_bits(bits as u32).into()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
enum Mode { Base, Level, Gradients, Gather(usize) }

/// A `tex` or `tld4`.
#[derive(Debug)]
pub struct Lookup {
    geometry: Geometry,
    mode: Mode,
    texel: Type,
    coordinate: Type,
}

/// One lookup, with its operands read.
struct Sampling<'a> {
    image: &'a Image,
    sampler: Sampler,
    layer: u32,
    offset: [i64; 3],
    reference: Option<f64>,
}

impl Lookup {
    pub fn decode(name: &str, words: &mut Words) -> Option<Self> {
        let mode = match (name, words.one_of("base level grad r g b a")) {
            ("tex", None | Some("base")) => Mode::Base,
            ("tex", Some("level")) => Mode::Level,
            ("tex", Some("grad")) => Mode::Gradients,
            (_, component) => Mode::Gather("rgba".find(component?)?),
        };
        let (geometry, texel, coordinate) = (Geometry::decode(words)?, words.ty()?, words.ty()?);
        (words.lanes() == 4 && texel.bits == 32).then_some(Self { geometry, mode, texel, coordinate })
    }

    /// `rest` has the operands after the coordinates, and tells of each whether it is in braces.
    pub fn perform(
        &self,
        image: &Image,
        sampler: Sampler,
        coordinates: &[u64],
        rest: &[(bool, Vec<u64>)],
    ) -> Result<[u64; 4]> {
        if self.texel.is_float() == matches!(image.format.channel, Channel::Uint | Channel::Sint) {
            fail!(Fault, "a {:?} image is read as {:?}", image.format.channel, self.texel.class);
        }
        let (layer, coordinates) = self.geometry.split(image, coordinates)?;
        let (levels, rest) = rest.split_at(match self.mode {
            Mode::Level => 1,
            Mode::Gradients => 2,
            _ => 0,
        });
        let offsets = rest.iter().find(|operand| operand.0).map_or(&[][..], |operand| &operand.1);
        let axis = |list: &[u64], axis: usize| {
            list.get(axis).filter(|_| axis < self.geometry.axes).map_or(0, |&at| at as i32 as i64)
        };
        let reference = rest.iter().find(|operand| !operand.0).map(|operand| float(operand.1[0]));
        // An offset has four bits.
        let offset = [0, 1, 2].map(|index| axis(offsets, index) << 60 >> 60);
        let faces = if image.is_cube { 6 } else { 1 };
        let layer = layer.min(image.layers.unwrap_or(1) / faces - 1) * faces;
        let mut sampling = Sampling { image, sampler, layer, offset, reference };
        let level = self.level(image, levels).clamp(0.0, (image.levels.len() - 1) as f64);
        if !self.coordinate.is_float() {
            let at = [0, 1, 2].map(|index| axis(coordinates, index) + offset[index]);
            return Ok(sampling.fetch(level as usize, at).map(u64::from));
        }
        let mut at: Vec<f64> = coordinates.iter().map(|&bits| float(bits)).collect();
        if image.is_cube {
            let face;
            (face, at) = cube_face([at[0], at[1], at[2]]);
            (sampling.layer, sampling.sampler.repeats) = (layer + face, false);
        }
        at.truncate(self.geometry.axes);
        Ok(match self.mode {
            Mode::Gather(component) => [2, 3, 1, 0].map(|corner| sampling.corner(0, &at, corner, true).0[component]),
            _ if !sampler.is_linear => sampling.corner((level + 0.5) as usize, &at, 0, false).0,
            _ => sampling.blend(level, &at),
        }
        .map(u64::from))
    }

    fn level(&self, image: &Image, operands: &[(bool, Vec<u64>)]) -> f64 {
        let length = |(_, gradient): &(bool, Vec<u64>)| {
            gradient
                .iter()
                .zip(&image.size)
                .fold(0.0, |length, (&bits, &side)| (float(bits) * f64::from(side)).hypot(length))
        };
        match operands {
            [(_, level)] if self.coordinate.is_float() => float(level[0]),
            [(_, level)] => (level[0] as i32).into(),
            [x, y] => length(x).max(length(y)).log2(),
            _ => 0.0,
        }
        .max(0.0)
    }
}

/// The face that a direction points at, and the place on it.
fn cube_face([x, y, z]: [f64; 3]) -> (u32, Vec<f64>) {
    let (pair, major, s, t) = match () {
        () if z.abs() >= x.abs().max(y.abs()) => (2, z, x * z.signum(), -y),
        () if y.abs() >= x.abs() => (1, y, x, z * y.signum()),
        () => (0, x, -z * x.signum(), -y),
    };
    (2 * pair + u32::from(major < 0.0), [s, t].map(|side| (side / major.abs() + 1.0) / 2.0).into())
}

impl Sampling<'_> {
    /// A texel, or zeros outside the image.
    fn fetch(&self, level: usize, at: [i64; 3]) -> [u32; 4] {
        let Image { format, levels, .. } = self.image;
        let Some(index) = texel_index(self.image, level, self.layer, at) else { return [0; 4] };
        let texel = format.decode(&levels[level][index * format.bytes()..]);
        self.reference.map_or(texel, |reference| [f32::from(reference <= float(texel[0].into())).to_bits(); 4])
    }

    /// The nearest texel, or one of those around a place, with its weight. Bit `i` of `corner` picks a side of axis `i`.
    fn corner(&self, level: usize, place: &[f64], corner: usize, is_linear: bool) -> ([u32; 4], f64) {
        let (mut at, mut weight) = ([0; 3], 1.0);
        for (axis, (place, side)) in place.iter().zip(self.image.extent(level).map(i64::from)).enumerate() {
            let position = place * side as f64 - if is_linear { 0.5 } else { 0.0 };
            let (is_far, fraction) = (corner >> axis & 1 == 1, position - position.floor());
            let texel = position.floor() as i32 as i64 + i64::from(is_far) + self.offset[axis];
            at[axis] = if self.sampler.repeats { texel.rem_euclid(side) } else { texel.clamp(0, side - 1) };
            weight *= if is_far { fraction } else { 1.0 - fraction };
        }
        (self.fetch(level, at), weight)
    }

    fn blend(&self, level: f64, place: &[f64]) -> [u32; 4] {
        let mut sum = [0.0; 4];
        for (level, share) in [(level.floor(), 1.0 - level.fract()), (level.ceil(), level.fract())] {
            for (texel, weight) in (0..1 << place.len()).map(|corner| self.corner(level as usize, place, corner, true))
            {
                sum.iter_mut().zip(texel).for_each(|(sum, bits)| *sum += float(bits.into()) * weight * share);
            }
        }
        sum.map(|sum| (sum as f32).to_bits())
    }
}

#[derive(Debug)]
#[rustfmt::skip]
enum Direction { Load, Store, StoreFormatted, Reduce(Pure) }

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
enum Edge { Zero, Clamp, Trap }

/// A `suld`, `sust` or `sured`.
#[derive(Debug)]
pub struct Transfer {
    direction: Direction,
    geometry: Geometry,
    ty: Type,
    lanes: usize,
    edge: Edge,
}

impl Transfer {
    pub fn decode(name: &str, words: &mut Words) -> Option<Self> {
        let (geometry, ty, lanes) = (Geometry::decode(words)?, words.ty()?, words.lanes());
        let direction = match (name, words.one_of("b p")?) {
            ("suld", "b") => Direction::Load,
            ("sust", "b") => Direction::Store,
            ("sust", _) => Direction::StoreFormatted,
            ("sured", "b") => Direction::Reduce(update(words, ty, None)?),
            _ => return None,
        };
        words.one_of("ca cg cs cv wb wt");
        let edge = words.take(|word| ["zero", "clamp", "trap"].iter().position(|&edge| edge == word))?;
        Some(Self { direction, geometry, ty, lanes, edge: [Edge::Zero, Edge::Clamp, Edge::Trap][edge] })
    }

    pub fn is_load(&self) -> bool {
        matches!(self.direction, Direction::Load)
    }

    /// Gives what a load finds.
    pub fn perform(&self, image: &mut Image, coordinates: &[u64], data: &[u64]) -> Result<Vec<u64>> {
        let (mut layer, coordinates) = self.geometry.split(image, coordinates)?;
        let mut at = [0, 1, 2].map(|axis| if axis < self.geometry.axes { coordinates[axis] as i32 as i64 } else { 0 });
        let (format, texel_size) = (image.format, image.format.bytes());
        if !matches!(self.direction, Direction::StoreFormatted) {
            if self.ty.bytes() * self.lanes != texel_size || at[0] % texel_size as i64 != 0 {
                fail!(Fault, "an access at byte {} is not to one whole texel of {texel_size} bytes", at[0]);
            }
            at[0] /= texel_size as i64;
        }
        if self.edge == Edge::Clamp {
            layer = layer.min(image.layers.unwrap_or(1) - 1);
            at.iter_mut().zip(image.extent(0)).for_each(|(at, side)| *at = (*at).clamp(0, i64::from(side) - 1));
        }
        let mut outside = vec![0; texel_size];
        let texel = match texel_index(image, 0, layer, at) {
            Some(index) => &mut image.levels[0][index * texel_size..][..texel_size],
            None if self.edge == Edge::Trap => fail!(Trap, "the surface has no texel {at:?}"),
            None => &mut outside,
        };
        match &self.direction {
            Direction::Load => return Ok(texel.chunks(self.ty.bytes()).map(get).collect()),
            Direction::Store => texel.chunks_mut(self.ty.bytes()).zip(data).for_each(|(bytes, &bits)| put(bytes, bits)),
            Direction::StoreFormatted => {
                texel.copy_from_slice(
                    &format.encode([0, 1, 2, 3].map(|index| *data.get(index).unwrap_or(&JUNK) as u32)),
                );
            }
            Direction::Reduce(update) => put(texel, update.0([get(texel), data[0], 0, 0])),
        }
        Ok(Vec::new())
    }
}
