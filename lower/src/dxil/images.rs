//! Sampling, gathering, loading, storing and measuring images.

use shirr_ir::spirv::{Dim, ImageOperands};
use shirr_ir::{Algebra, Constant, ImageArgs, Op, Result, Scalar, Type, Value, bail, error};
use smallvec::SmallVec;

use super::calls::{Build, Values, build};
use super::operations::Lowering;
use super::resources::{Handle, Role};
use super::{Class, DxOp, ResourceKind};

/// The texel offsets that a sample can have as constants.
pub(super) const IMMEDIATE_OFFSETS: std::ops::Range<i64> = -8..8;

type Args = SmallVec<Value, 20>;

/// What a kind of resource is addressed by.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// Its coordinates, without the layer.
    axes: usize,
    arrayed: bool,
    cube: bool,
    pub multisampled: bool,
    buffer: bool,
}

impl Lowering<'_> {
    pub fn shape(&self, handle: Handle) -> Shape {
        use ResourceKind::*;
        let kind = self.resources.list[handle.resource].kind;
        Shape {
            axes: match kind {
                Texture2D | Texture2DArray | Texture2DMS | Texture2DMSArray => 2,
                Texture3D | TextureCube | TextureCubeArray => 3,
                _ => 1,
            },
            arrayed: matches!(kind, Texture1DArray | Texture2DArray | Texture2DMSArray | TextureCubeArray),
            cube: matches!(kind, TextureCube | TextureCubeArray),
            multisampled: matches!(kind, Texture2DMS | Texture2DMSArray),
            buffer: kind == TypedBuffer,
        }
    }

    /// The first `count` lanes of a vector at 32 bits, and then absent arguments.
    fn spread<const N: usize>(&mut self, vector: Value, count: usize) -> Result<[Value; N]> {
        let (mut spread, lanes) = ([self.copier.absent(); N], self.copier.parts(vector));
        if lanes.len() < count || count > N {
            bail!(Invalid, "an operand has too few lanes for the shape of its image");
        }
        spread.iter_mut().zip(&lanes[..count]).for_each(|(slot, &lane)| *slot = self.word(lane));
        Ok(spread)
    }

    /// A float or signed integer at 32 bits.
    fn word(&mut self, value: Value) -> Value {
        match self.copier.type_of(value) {
            Type::F32 | Type::U32 => value,
            ty if ty.is_float() => self.copier.convert(Op::FConvert, Scalar::F32, value),
            _ => self.copier.convert(Op::SConvert, Scalar::U32, value),
        }
    }

    /// A texel's coordinates and layer.
    pub fn coordinates<const N: usize>(&mut self, image: Handle, coordinate: Value) -> Result<[Value; N]> {
        let shape = self.shape(image);
        self.spread(coordinate, shape.axes + usize::from(shape.arrayed))
    }

    fn sampler(&mut self, combined: Value, comparison: bool) -> Result<Value> {
        Ok(self.resources.handle(&mut self.copier, combined, Role::Sampler { comparison })?.value)
    }

    /// The type of the components that DXIL moves.
    fn component_type(&self, image: Handle) -> Type {
        let is_float = self.resources.list[image.resource].texel.is_some_and(|texel| texel.scalar.is_float());
        if is_float { Type::F32 } else { Type::U32 }
    }

    pub fn image_access(&mut self, value: Value) -> Result<Value> {
        let (inst, old) = (self.copier.old[value], self.copier.old.args(value)[0]);
        let args = self.copier.args(value);
        let args = ImageArgs::new(inst.op, inst.imm, &args).ok_or_else(|| error!(Invalid, "wrong image operands"))?;
        let image = self.resources.handle(&mut self.copier, old, Role::Data)?;
        let ordered =
            ImageOperands::VOLATILE_TEXEL | ImageOperands::MAKE_TEXEL_AVAILABLE | ImageOperands::MAKE_TEXEL_VISIBLE;
        if inst.imm & ordered.bits() != 0 && self.class(image) == Class::Uav {
            self.resources.list[image.resource].coherent = true;
        }
        let texel = match inst.op {
            Op::ImageWrite => return self.write(image, &args),
            Op::Fetch | Op::ImageRead => self.read(image, &args)?,
            _ => {
                let (shape, sampler) = (self.shape(image), self.sampler(old, args.reference.is_some())?);
                if self.class(image) != Class::Srv || shape.multisampled || shape.buffer {
                    bail!(Invalid, "{} cannot be sampled", self.resources.list[image.resource].source);
                }
                self.filter(inst.op, (image, sampler), args, inst.imm & ImageArgs::PROJECTIVE != 0)?
            }
        };
        let lane = |lane| self.component(image, texel, lane, inst.ty.element());
        let lanes: Values = (0..inst.ty.lanes()).map(lane).collect();
        Ok(self.copier.construct(inst.ty, &lanes))
    }

    /// One component of a texel that was read.
    fn component(&mut self, image: Handle, texel: Value, lane: u32, ty: Type) -> Value {
        let declared = self.resources.list[image.resource].texel;
        if declared.is_some_and(|texel| lane >= texel.components) {
            return self.copier.literal(ty, f64::from(lane == 3));
        }
        let component = self.copier.part(texel, lane);
        match self.copier.type_of(component) {
            Type::U32 if declared.is_some_and(|texel| texel.scalar.bits() == 64) => {
                let high = self.copier.part(texel, 1);
                let whole = self.copier.join_words(Type::U64, [component, high]);
                self.copier.coerce(whole, ty)
            }
            from if from.is_float() && ty.is_float() && from != ty => {
                self.copier.push(Op::FConvert, ty, 0, &[component])
            }
            _ => self.copier.coerce(component, ty),
        }
    }

    fn read(&mut self, image: Handle, args: &ImageArgs) -> Result<Value> {
        let (shape, ty, absent) = (self.shape(image), self.component_type(image), self.copier.absent());
        let mut at: [Value; 3] = self.coordinates(image, args.coordinate)?;
        if let Some(offset) = args.offset {
            let offset: [Value; 3] = self.spread(offset, shape.axes)?;
            (0..shape.axes).for_each(|axis| at[axis] = self.copier.op(Op::IAdd, &[at[axis], offset[axis]]));
        }
        let is_writable = self.class(image) == Class::Uav;
        let machine = if is_writable { Op::MachineConvergent } else { Op::MachineGuarded };
        if shape.cube {
            bail!(Invalid, "a cube's texels cannot be fetched");
        } else if shape.buffer {
            return Ok(self.copier.call_as(machine, DxOp::BufferLoad, ty, &[image.value, at[0], absent]));
        }
        let level = match args.sample.or(args.lod) {
            _ if is_writable && !shape.multisampled => absent,
            Some(level) => self.word(level),
            None => self.copier.u32(0),
        };
        Ok(self.copier.call_as(
            machine,
            DxOp::TextureLoad,
            ty,
            &[image.value, level, at[0], at[1], at[2], absent, absent, absent],
        ))
    }

    fn write(&mut self, image: Handle, args: &ImageArgs) -> Result<Value> {
        self.check_writable(image)?;
        let (shape, ty) = (self.shape(image), self.component_type(image));
        let at: [Value; 3] = self.coordinates(image, args.coordinate)?;
        let mut lanes = self.copier.parts(args.data.unwrap_or(args.coordinate));
        if self.copier.type_of(lanes[0]) == Type::U64 {
            lanes = self.copier.split_words(lanes[0])[..].into();
        }
        let mut call = Args::from([image.value]);
        call.extend(&at[..if shape.buffer { 2 } else { 3 }]);
        // A store always has all four components.
        for lane in 0..4 {
            let component = self.word(lanes[if lane < lanes.len() { lane } else { 0 }]);
            call.push(self.copier.coerce(component, ty));
        }
        call.push(self.copier.u32(0b1111));
        let op = match args.sample {
            _ if shape.buffer => DxOp::BufferStore,
            _ if !shape.multisampled => DxOp::TextureStore,
            sample => {
                call.push(sample.map_or(self.copier.u32(0), |sample| self.word(sample)));
                DxOp::TextureStoreSample
            }
        };
        Ok(self.copier.call(op, ty, &call))
    }

    /// A sample or a gather.
    fn filter(
        &mut self,
        op: Op,
        (image, sampler): (Handle, Value),
        mut args: ImageArgs,
        projective: bool,
    ) -> Result<Value> {
        let (shape, ty) = (self.shape(image), self.component_type(image));
        let mut at: [Value; 4] = self.coordinates(image, args.coordinate)?;
        for scalar in [&mut args.reference, &mut args.bias, &mut args.lod, &mut args.min_lod].into_iter().flatten() {
            *scalar = self.word(*scalar);
        }
        if projective {
            let divisor = self.spread::<4>(args.coordinate, shape.axes + 1)?[shape.axes];
            for scaled in at[..shape.axes].iter_mut().chain(&mut args.reference) {
                *scaled = self.copier.op(Op::FDiv, &[*scaled, divisor]);
            }
        }
        if args.reference.is_some() && ty != Type::F32 {
            bail!(Unsupported, "DXIL compares only with images of floats");
        }
        let mut call = Args::from([image.value, sampler]);
        call.extend(at);
        if op == Op::Gather { self.gather(image, call, &args) } else { self.sample(image, call, &args) }
    }

    fn offsets<const N: usize>(&mut self, shape: Shape, offset: Option<Value>) -> Result<[Value; N]> {
        let none = self.copier.bits(Type::U32.with_lanes(4), 0);
        self.spread(offset.unwrap_or(none), if shape.cube { 0 } else { shape.axes })
    }

    fn sample(&mut self, image: Handle, mut call: Args, args: &ImageArgs) -> Result<Value> {
        use DxOp::*;
        let (shape, compares) = (self.shape(image), usize::from(args.reference.is_some()));
        call.extend(self.offsets::<3>(shape, args.offset)?);
        call.extend(args.reference);
        let is_zero = |value| self.copier.module.known(value).is_some_and(|bits| Scalar::F32.decode(bits) == 0.0);
        let is_zero_vector =
            |value: Value| value.as_const().and_then(|id| self.copier.module.constants.as_splat(id)) == Some(0);
        let at_first_level = args.lod.is_some_and(is_zero)
            || args.min_lod.is_none() && args.gradients.is_some_and(|both| both.into_iter().all(is_zero_vector));
        let op = match (args.lod, args.gradients, args.bias.filter(|&bias| !is_zero(bias))) {
            _ if at_first_level && compares == 1 => SampleCmpLevelZero,
            (Some(lod), ..) => {
                call.push(lod);
                [SampleLevel, SampleCmpLevel][compares]
            }
            (_, Some(gradients), _) => {
                for gradient in gradients {
                    call.extend(self.spread::<3>(gradient, shape.axes)?);
                }
                [SampleGrad, SampleCmpGrad][compares]
            }
            (_, _, Some(bias)) => {
                call.push(bias);
                [SampleBias, SampleCmpBias][compares]
            }
            _ => [Sample, SampleCmp][compares],
        };
        call.resize(op.info().params.len(), args.min_lod.unwrap_or(self.copier.absent()));
        let ty = self.component_type(image);
        Ok(self.copier.call(op, ty, &call))
    }

    fn gather(&mut self, image: Handle, start: Args, args: &ImageArgs) -> Result<Value> {
        let (shape, ty) = (self.shape(image), self.component_type(image));
        let channel = args.data.map_or(Some(0), |channel| self.copier.module.known(channel));
        let Some(channel) = channel.filter(|&channel| channel < 4 && (shape.axes == 2 || shape.cube)) else {
            bail!(Invalid, "a gather needs a constant component of a 2D or cube image");
        };
        if args.bias.or(args.lod).is_some() {
            bail!(Unsupported, "DXIL gathers only from an image's first level");
        }
        let op = if args.reference.is_some() { DxOp::TextureGatherCmp } else { DxOp::TextureGather };
        let gather = |this: &mut Self, offset| {
            let mut call = start.clone();
            call.extend(this.offsets::<2>(shape, offset)?);
            call.push(this.copier.u32(channel as u32));
            call.extend(args.reference);
            Ok(this.copier.call(op, ty, &call))
        };
        let Some(offsets) = args.offsets else { return gather(self, args.offset) };
        // Each offset names the last texel of a gather of its own.
        let corner = |corner: usize| {
            let offset = match offsets.as_const().map(|id| &self.copier.module.constants[id]) {
                Some(Constant::Composite(parts)) => parts.get(corner).map(|&part| part.into()),
                Some(_) => None,
                None => bail!(Invalid, "a gather's four offsets are not constant"),
            };
            gather(self, offset).map(|texels| self.copier.lane(texels, 3))
        };
        let corners = (0..4).map(corner).collect::<Result<Values>>()?;
        Ok(self.copier.construct(ty.with_lanes(4), &corners))
    }

    pub fn image_query(&mut self, value: Value) -> Result<Value> {
        let (inst, old, args) = (self.copier.old[value], self.copier.old.args(value)[0], self.copier.args(value));
        let image = self.resources.handle(&mut self.copier, old, Role::Data)?;
        let shape = self.shape(image);
        let has_levels = self.class(image) == Class::Srv && !shape.multisampled && !shape.buffer;
        if inst.op == Op::ImageLod {
            if !has_levels || inst.ty != Type::F32.with_lanes(2) {
                bail!(Invalid, "this image has no such level of detail");
            }
            return self.level_of_detail(image, old, args[1]);
        }
        let level = match args.get(1) {
            _ if !has_levels => self.copier.absent(),
            Some(&level) => self.word(level),
            None => self.copier.u32(0),
        };
        let sizes = self.copier.call(DxOp::GetDimensions, Type::VOID, &[image.value, level]);
        let declared = self.copier.module.types.as_image(self.copier.module.type_of(self.copier.old, old));
        let counts_faces = !shape.cube && declared.is_some_and(|image| image.dim == Dim::DimCube);
        let axes = if shape.cube { 2 } else { shape.axes } + usize::from(shape.arrayed);
        let lane = |lane: u32| {
            let size = match inst.op {
                Op::ImageSize if lane as usize >= axes => self.copier.u32(1),
                Op::ImageSize if counts_faces && lane == 2 => {
                    build!(self.copier, (UDiv a 6), self.copier.lane(sizes, 2))
                }
                Op::ImageSize => self.copier.lane(sizes, lane),
                _ if has_levels || shape.multisampled => self.copier.lane(sizes, 3),
                _ => self.copier.u32(1),
            };
            self.copier.coerce(size, inst.ty.element())
        };
        let lanes: Values = (0..inst.ty.lanes()).map(lane).collect();
        Ok(self.copier.construct(inst.ty, &lanes))
    }

    fn level_of_detail(&mut self, image: Handle, combined: Value, coordinate: Value) -> Result<Value> {
        let comparison = self.resources.compares(self.copier.module, self.copier.old, combined);
        let (sampler, [x, y, z]) =
            (self.sampler(combined, comparison)?, self.spread(coordinate, self.shape(image).axes)?);
        let levels = [1, 0].map(|clamped| {
            let clamped = self.copier.bits(Type::BOOL, clamped);
            self.copier.call(DxOp::CalculateLOD, Type::F32, &[image.value, sampler, x, y, z, clamped])
        });
        Ok(self.copier.construct(Type::F32.with_lanes(2), &levels))
    }
}
