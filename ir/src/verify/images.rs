//! Checks the instructions on images.

use spirv::{Dim, ImageOperands, StorageClass};

use super::operands::is_index;
use super::{Check, Checker, Use, require};
use crate::*;

const COORDINATE: &str = "the coordinate does not fit the image";
const RESULT: &str = "the result does not fit the image";

/// Whether `ty` is the integer coordinate of a texel. A cube's faces and layers share one lane.
fn is_texel_coordinate(image: Image, ty: Type) -> bool {
    ty.is_int() && ty.lanes() >= image.axes() + u32::from(image.arrayed && image.dim != Dim::DimCube)
}

impl Checker<'_> {
    fn image(&self, ty: Type, with_sampler: bool) -> Result<Image, &'static str> {
        let image = self.module.types.as_image(ty).ok_or("an image is needed")?;
        let has_sampler = matches!(self.module.types[ty], TypeData::SampledImage(_));
        require(
            has_sampler == with_sampler,
            if with_sampler { "the image needs a sampler" } else { "the image may not have a sampler" },
        )?;
        Ok(image)
    }

    pub(super) fn check_texel_access(&self, Use { op, ty, imm, args, types }: Use) -> Check {
        let samples = matches!(op, Op::Sample | Op::SampleLod | Op::Gather);
        let image = self.image(types[0], samples)?;
        // Sorting positions instead of values lets each role look up its type.
        let positions: smallvec::SmallVec<Value, 8> = (0..args.len()).map(Value::local).collect();
        let roles = ImageArgs::new(op, imm, &positions).ok_or("the operands do not fit the image operand mask")?;
        let has = |role: Option<Value>, fits: &dyn Fn(Type) -> bool| role.is_none_or(|at| fits(types[at.index()]));
        let is_float = |ty: Type| ty.is_float() && ty.is_scalar();
        let is_texel = |ty: Type| if image.texel.is_float() { ty.is_float() } else { ty.is_int() };

        let (compares, projects) = (imm & ImageArgs::COMPARE != 0, imm & ImageArgs::PROJECTIVE != 0);
        let least_lanes = image.axes() + u32::from(image.arrayed) + u32::from(projects);
        let coordinate = types[1];
        require(
            if samples {
                coordinate.is_float() && coordinate.lanes() >= least_lanes
            } else {
                is_texel_coordinate(image, coordinate)
            },
            COORDINATE,
        )?;
        require(samples || !(compares || projects), "only a sampler compares or projects")?;
        let levels = usize::from(roles.lod.is_some()) + usize::from(roles.gradients.is_some());
        require(
            if op == Op::SampleLod { levels == 1 } else { op != Op::Sample || levels == 0 },
            "the level is given in the wrong way",
        )?;
        require(roles.sample.is_some() == image.multisampled, "exactly the multisampled images take a sample")?;

        let is_offset = |ty: Type| ty.is_int() && ty.lanes() >= image.axes();
        let is_four_offsets =
            |ty: Type| self.module.part_count(ty) == Some(4) && self.module.types.part(ty, 0).is_some_and(is_offset);
        let operands_fit = [roles.reference, roles.bias, roles.min_lod].iter().all(|&role| has(role, &is_float))
            && [roles.sample, roles.scope].iter().all(|&role| has(role, &is_index))
            && has(roles.data, &|ty| if op == Op::Gather { is_index(ty) } else { is_texel(ty) })
            && has(roles.lod, &|ty| if samples { is_float(ty) } else { is_index(ty) })
            && roles
                .gradients
                .iter()
                .flatten()
                .all(|&at| has(Some(at), &|ty| ty.is_float() && ty.lanes() == image.axes()))
            && has(roles.offset, &is_offset)
            && has(roles.offsets, &is_four_offsets);
        require(operands_fit, "an image operand has the wrong type")?;
        let constant_offset = roles.offset.filter(|_| imm & ImageOperands::CONST_OFFSET.bits() != 0);
        require(
            constant_offset.iter().chain(&roles.offsets).all(|at| !args[at.index()].is_local()),
            "a constant offset is not constant",
        )?;
        let result_fits = match op {
            Op::ImageWrite => true,
            Op::ImageRead => is_texel(ty),
            _ => is_texel(ty) && ty.lanes() == if compares && op != Op::Gather { 1 } else { 4 },
        };
        require(result_fits, RESULT)
    }

    pub(super) fn check_image_query(&self, Use { op, ty, types, .. }: Use) -> Check {
        let all = &self.module.types;
        let subject = if op == Op::TexelPointer { self.pointee(types[0])?.1 } else { types[0] };
        let image = self.image(subject, matches!(op, Op::ImageLod | Op::ImageOf))?;
        // Whether an image holds depths is only a hint, which producers drop and add.
        let is_this_image =
            |ty: Type| all.as_image(ty).is_some_and(|other| Image { depth: image.depth, ..other } == image);
        let fits = match op {
            Op::Combine => {
                all[types[1]] == TypeData::Sampler && matches!(all[ty], TypeData::SampledImage(_)) && is_this_image(ty)
            }
            Op::ImageOf => matches!(all[ty], TypeData::Image(_)) && is_this_image(ty),
            Op::ImageLod => {
                require(types[1].is_float() && types[1].lanes() >= image.axes(), COORDINATE)?;
                ty.is_float() && ty.lanes() == 2
            }
            Op::TexelPointer => {
                require(is_texel_coordinate(image, types[1]), COORDINATE)?;
                self.pointee(ty).is_ok_and(|(space, texel)| space == StorageClass::Image && texel.is_numeric())
            }
            Op::ImageSize => {
                require(
                    types.len() <= 2 && types[1..].iter().all(|&level| is_index(level)),
                    "the level is no integer",
                )?;
                ty.is_int()
                    && ty.lanes() == image.axes() - u32::from(image.dim == Dim::DimCube) + u32::from(image.arrayed)
            }
            _ => true,
        };
        require(fits, RESULT)
    }
}
