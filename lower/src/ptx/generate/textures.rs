//! Sampling, gathering, fetching and queries.

use shirr_ir::spirv::Dim;
use shirr_ir::{Algebra, Image, ImageArgs, Op, Result, Type, Value, bail, error};

use super::Generator;
use super::conversions::exact_type;
use super::values::{Lanes, Operands};
use crate::ptx::ParameterKind;
use crate::ptx::program::*;
use crate::ptx::reflect::Descriptor;

/// An image's geometry, and how many coordinates it has besides the layer. A cube of storage images is six layers.
pub(super) fn geometry(image: &Image) -> Result<(Geometry, usize)> {
    let (single, array, axes) = match (image.dim, image.multisampled, image.storage) {
        (Dim::Dim1D | Dim::DimBuffer, false, _) => (Geometry::Line, Geometry::LineArray, 1),
        (Dim::Dim2D | Dim::DimRect, false, _) => (Geometry::Plane, Geometry::PlaneArray, 2),
        (Dim::Dim2D, true, false) => (Geometry::Samples, Geometry::SamplesArray, 2),
        (Dim::Dim3D, false, _) if !image.arrayed => (Geometry::Volume, Geometry::Volume, 3),
        (Dim::DimCube, false, false) => (Geometry::Cube, Geometry::CubeArray, 3),
        (Dim::DimCube, false, true) => (Geometry::PlaneArray, Geometry::PlaneArray, 2),
        (_, true, _) => bail!(Unsupported, "PTX has no multisampled storage images"),
        (dim, ..) => bail!(Unsupported, "PTX has no {dim:?} images"),
    };
    if image.texel.bits() > 32 {
        bail!(Unsupported, "PTX has no images of 64-bit texels");
    }
    Ok((if image.arrayed { array } else { single }, axes))
}

/// The 32-bit type of an image's texels.
pub(super) fn texel_type(image: &Image) -> Type {
    if image.texel.is_float() { Type::F32 } else { Type::U32 }
}

impl Generator<'_, '_> {
    /// The shape of an image, and its texture or surface object. `handle` may also point to the image.
    pub(super) fn image(&mut self, handle: Value) -> Result<(Image, Value)> {
        let resource = self.resource_of(handle)?;
        let declared = Descriptor::of(self.module, resource.global)?.ty;
        let image = self.module.types.as_image(declared).ok_or_else(|| error!(Invalid, "an image is bound as none"))?;
        let sampler = resource.sampler.map(|sampler| Descriptor::of(self.module, sampler)).transpose()?;
        let object = self.descriptor(resource, |&Descriptor { binding, array, .. }| match image.storage {
            true => ParameterKind::Surface { binding, array },
            false => ParameterKind::Texture { binding, sampler: sampler.map(|sampler| sampler.binding), array },
        })?;
        Ok((image, object))
    }

    pub(super) fn image_args(&self, value: Value) -> Result<ImageArgs> {
        let inst = self.body[value];
        ImageArgs::new(inst.op, inst.imm, self.body.args(value)).ok_or_else(|| error!(Internal, "wrong image operands"))
    }

    /// The lanes of a vector as `f32`s or words.
    pub(super) fn words_of(&mut self, vector: Value, signed: bool) -> Lanes {
        let ty = if self.type_of(vector).is_float() { Type::F32 } else { Type::U32 };
        self.parts_of(vector).into_iter().map(|lane| self.fit(lane, ty, signed)).collect()
    }

    /// Appends a vector operand, padded to a length that PTX has.
    pub(super) fn append_padded(&mut self, mut lanes: Lanes, operands: &mut Operands) {
        if lanes.len() == 3 {
            lanes.push(lanes[2]);
        }
        self.append_vector(&lanes, operands);
    }

    /// Appends `[object, {coordinates}]`.
    pub(super) fn append_place(&mut self, object: Value, coordinates: Lanes, operands: &mut Operands) {
        operands.extend([Operand::Group(Brackets::Image, 2), self.in_register(object)]);
        self.append_padded(coordinates, operands);
    }

    /// As many of four 32-bit channels as `ty` has lanes, in its type.
    pub(super) fn texel(&mut self, ty: Type, image: &Image, channels: &[Value]) -> Result<Value> {
        if !ty.is_numeric() || ty.is_float() != image.texel.is_float() {
            bail!(Unsupported, "PTX cannot read an image as this type");
        }
        let lanes = channels[..ty.lanes() as usize].iter().map(|&lane| self.fit(lane, ty, image.texel.is_signed()));
        let lanes: Lanes = lanes.collect();
        Ok(self.gather(ty, &lanes))
    }

    /// A `sample_lod`, `gather` or `fetch`.
    pub(super) fn lookup(&mut self, value: Value) -> Result<Value> {
        let (inst, mut args) = (self.body[value], self.image_args(value)?);
        let (image, object) = self.image(args.image)?;
        let (geometry, axes) = geometry(&image)?;
        let is_plane = matches!(geometry, Geometry::Plane | Geometry::PlaneArray);
        let is_fetch = inst.op == Op::Fetch;
        if args.min_lod.is_some() || args.bias.is_some() || (inst.op == Op::Gather && args.lod.is_some()) {
            bail!(Unsupported, "PTX has no lowest level, no bias, and no level for a gather");
        }
        if image.storage
            || (image.multisampled && (!is_fetch || args.lod.is_some()))
            || image.multisampled != args.sample.is_some()
            || (image.dim == Dim::DimCube && (is_fetch || args.offset.or(args.offsets).is_some()))
            || (inst.op == Op::Gather && !is_plane && image.dim != Dim::DimCube)
            || (args.reference.is_some() && (is_fetch || geometry == Geometry::Volume))
            || self.type_of(args.coordinate).is_float() == is_fetch
        {
            bail!(Unsupported, "PTX has no such `{}` on a {} texture", inst.op.name(), geometry.word());
        }
        let coordinates = self.coordinates(&image, axes, &mut args, inst.imm & ImageArgs::PROJECTIVE != 0)?;
        let filter = match (inst.op, args.gradients, args.lod) {
            (Op::Gather, ..) => {
                let component = args.data.and_then(|component| self.known(component)).unwrap_or(0);
                Filter::ALL[Filter::GatherRed as usize + component as usize % 4]
            }
            (_, Some(_), _) => Filter::Gradient,
            // Level 0 is the one level that every texture object has, mipmapped or not.
            (_, _, Some(lod)) if self.known(lod) != Some(0) => Filter::Level,
            _ => Filter::Base,
        };
        let texel = exact_type(self.lane_type(texel_type(&image)), image.texel.is_signed());
        let lookup =
            Lookup { filter, geometry, texel, coordinate: if is_fetch { DataType::S32 } else { DataType::F32 } };
        let channels = match args.offsets {
            None => self.look_up(lookup, object, coordinates, &args, axes),
            // The last texel of a footprint is the one at its offset.
            Some(offsets) => (self.parts_of(offsets).into_iter().cycle().take(4))
                .map(|offset| {
                    self.look_up(lookup, object, coordinates.clone(), &ImageArgs { offset: Some(offset), ..args }, axes)
                        [3]
                })
                .collect(),
        };
        self.texel(inst.ty, &image, &channels)
    }

    /// The sample, layer and position, in PTX's order. A projection also divides the reference in `args`.
    fn coordinates(&mut self, image: &Image, axes: usize, args: &mut ImageArgs, projective: bool) -> Result<Lanes> {
        let given = self.words_of(args.coordinate, true);
        if given.len() < axes + usize::from(image.arrayed || projective) {
            bail!(Invalid, "an image instruction has too few coordinates");
        }
        let mut coordinates: Lanes =
            args.sample.map(|sample| self.resize(sample, Type::U32, false)).into_iter().collect();
        if image.arrayed {
            let is_float = self.type_of(given[axes]).is_float();
            coordinates.push(if is_float { self.nearest_integer(given[axes], false) } else { given[axes] });
        }
        args.reference = args.reference.map(|reference| self.fit(reference, Type::F32, false));
        let mut project = |lane| if projective { self.op(Op::FDiv, &[lane, given[axes]]) } else { lane };
        coordinates.extend(given[..axes].iter().map(|&lane| project(lane)));
        args.reference = args.reference.map(project);
        Ok(coordinates)
    }

    fn look_up(&mut self, lookup: Lookup, object: Value, coordinates: Lanes, args: &ImageArgs, axes: usize) -> Lanes {
        let mut operands = Operands::new();
        let channels =
            self.fresh_lanes(if lookup.texel == DataType::F32 { Type::F32 } else { Type::U32 }, 4, &mut operands);
        let results = operands.len();
        self.append_place(object, coordinates, &mut operands);
        if let Some(lod) = args.lod.filter(|_| lookup.filter == Filter::Level) {
            let lod = self.words_of(lod, true)[0];
            operands.push(self.in_register(lod));
        }
        for vector in args.gradients.into_iter().flatten().chain(args.offset) {
            let mut lanes = self.words_of(vector, true);
            lanes.resize(axes, lanes[0]);
            self.append_padded(lanes, &mut operands);
        }
        operands.extend(args.reference.map(|reference| self.in_register(reference)));
        self.push(Opcode::Texture(lookup), results, &operands);
        channels
    }

    /// An `image_size`, `image_levels` or `image_samples`.
    pub(super) fn query(&mut self, value: Value) -> Result<Value> {
        let (inst, args) = (self.body[value], self.body.args(value));
        let (image, object) = self.image(args[0])?;
        let axes = if image.dim == Dim::DimCube { 2 } else { geometry(&image)?.1 };
        let level = args.get(1).filter(|&&level| self.known(level) != Some(0) && !image.storage);
        let (sides, layers) = match (image.storage, level) {
            (true, _) => (["suq.width", "suq.height", "suq.depth"], "suq.array_size"),
            (_, None) => (["txq.width", "txq.height", "txq.depth"], "txq.array_size"),
            _ => (["txq.level.width", "txq.level.height", "txq.level.depth"], "txq.array_size"),
        };
        let lane = |lane: u32| {
            let (name, level) = match inst.op {
                Op::ImageSize if (lane as usize) < axes => (sides[lane as usize], level),
                Op::ImageSize if image.dim != Dim::DimCube => (layers, None),
                Op::ImageSize => bail!(Unsupported, "PTX cannot count the cubes of an array"),
                _ if image.storage => bail!(Unsupported, "PTX has no `{}` of a storage image", inst.op.name()),
                Op::ImageLevels => ("txq.num_mipmap_levels", None),
                _ => ("txq.num_samples", None),
            };
            let mut operands = Operands::from([Operand::Address(Base::Register(self.register(object)), 0)]);
            if let Some(&level) = level {
                let level = self.resize(level, Type::U32, false);
                operands.push(self.in_register(level));
            }
            let word = self.compute_from(Computation::new(name, DataType::B32), Type::U32, &operands);
            Ok(self.resize(word, inst.ty.element(), false))
        };
        let lanes = (0..inst.ty.lanes()).map(lane).collect::<Result<Lanes>>()?;
        Ok(self.gather(inst.ty, &lanes))
    }
}
