//! Reads, writes and atomics on storage images.

use shirr_ir::spirv::{Decoration, Dim, ImageOperands};
use shirr_ir::{Algebra, Atomic, Image, Op, Result, Scalar, Type, Value, bail};

use super::Generator;
use super::atomics::update;
use super::formats::Format;
use super::textures::{geometry, texel_type};
use super::values::{Lanes, Operands};
use crate::ptx::program::*;

/// One texel of a surface.
struct Texel {
    image: Image,
    /// `None` if the shader does not state it.
    format: Option<Format>,
    object: Value,
    /// The layer, if there is one, and then the position. With a format, the first axis counts bytes.
    coordinates: Lanes,
    /// How to load the whole texel.
    load: Transfer,
}

impl Generator<'_, '_> {
    fn locate(&mut self, handle: Value, coordinate: Value, coherent: bool) -> Result<Texel> {
        let (image, object) = self.image(handle)?;
        let ((geometry, axes), format) = (geometry(&image)?, Format::of(image.format));
        let is_layered = image.arrayed || image.dim == Dim::DimCube;
        let mut coordinates = self.words_of(coordinate, true);
        let mistyped = format.is_some_and(|format| format.channel_type() != texel_type(&image));
        if !image.storage
            || mistyped
            || self.type_of(coordinate).is_float()
            || coordinates.len() < axes + usize::from(is_layered)
        {
            bail!(Invalid, "a storage image, its format and its coordinates do not fit each other");
        }
        let bytes = format.map_or(16, Format::bytes);
        if format.is_some() && bytes > 1 {
            coordinates[0] = self.with(Op::Shl, coordinates[0], bytes.ilog2().into());
        }
        coordinates.truncate(axes + usize::from(is_layered));
        coordinates.rotate_right(is_layered.into());

        let decorations = &self.module.globals[self.resource_of(handle)?.global].decorations;
        let coherent = coherent || decorations.has(Decoration::Coherent) || decorations.has(Decoration::Volatile);
        let load = Transfer {
            action: SurfaceAction::Load,
            update: None,
            geometry,
            cache: coherent.then_some(Cache::Global),
            lanes: bytes.div_ceil(4) as u8,
            ty: [DataType::B8, DataType::B16, DataType::B32][bytes.min(4).ilog2() as usize],
            edge: self.unit.options.surface_edge,
        };
        Ok(Texel { image, format, object, coordinates, load })
    }

    /// The texel that an `image_read` or `image_write` names.
    fn texel_of(&mut self, value: Value) -> Result<Texel> {
        let args = self.image_args(value)?;
        if args.lod.or(args.offset).is_some() {
            bail!(Unsupported, "PTX has no levels or offsets for storage images");
        }
        let volatile = self.body[value].imm & ImageOperands::VOLATILE_TEXEL.bits() != 0;
        self.locate(args.image, args.coordinate, volatile || args.scope.is_some())
    }

    pub(super) fn image_read(&mut self, value: Value) -> Result<Value> {
        let texel = self.texel_of(value)?;
        self.read_texel(texel, self.body[value].ty)
    }

    fn read_texel(&mut self, texel: Texel, ty: Type) -> Result<Value> {
        let Some(format) = texel.format else {
            bail!(Unsupported, "PTX cannot read a storage image of unknown format; state the format in the shader");
        };
        let (words, mut operands): (Lanes, _) =
            ((0..texel.load.lanes).map(|_| self.fresh(Type::U32)).collect(), Operands::new());
        self.append_vector(&words, &mut operands);
        let results = operands.len();
        self.append_place(texel.object, texel.coordinates, &mut operands);
        self.push(Opcode::Surface(texel.load), results, &operands);
        let channels = self.unpack(format, &words);
        self.texel(ty, &texel.image, &channels)
    }

    pub(super) fn image_write(&mut self, value: Value) -> Result<Value> {
        let texel = self.texel_of(value)?;
        self.write_texel(texel, self.body.args(value)[2]).map(|()| value)
    }

    fn write_texel(&mut self, texel: Texel, data: Value) -> Result<()> {
        if self.type_of(data).is_float() != texel.image.texel.is_float() {
            bail!(Invalid, "a storage image is written with the wrong type");
        }
        let mut channels = self.words_of(data, texel.image.texel.is_signed());
        channels.resize(4, self.zero(texel_type(&texel.image)));
        let (transfer, words) = match texel.format {
            Some(format) => (Transfer { action: SurfaceAction::Store, ..texel.load }, self.pack(format, &channels)),
            None => (Transfer { action: SurfaceAction::StoreFormatted, cache: None, ..texel.load }, channels),
        };
        let mut operands = Operands::new();
        self.append_place(texel.object, texel.coordinates, &mut operands);
        self.append_vector(&words, &mut operands);
        self.push(Opcode::Surface(transfer), 0, &operands);
        Ok(())
    }

    /// An atomic on a `texel_pointer`, which has `pointer` as its operands.
    pub(super) fn image_atomic(
        &mut self,
        value: Value,
        atomic: Atomic,
        pointer: &[Value],
        args: &[Value],
    ) -> Result<Value> {
        let (scope, semantics) = (self.body.args(value)[1], self.body.args(value)[2]);
        let (fence, (acquires, releases)) = (Opcode::Fence(self.scope(scope)), self.ordering(semantics));
        let texel = self.locate(pointer[0], pointer[1], true)?;
        if atomic != Atomic::Load && self.is_used(value) {
            bail!(Unsupported, "PTX cannot give the result of an atomic on an image");
        }
        if releases {
            self.push(fence, 0, &[]);
        }
        let is_reducible = texel.format.is_some_and(|format| format.bytes() == 4)
            && !texel.image.texel.is_float()
            && matches!(texel.load.geometry, Geometry::Line | Geometry::Plane | Geometry::Volume);
        let mut result = value;
        match (atomic, update(atomic, Scalar::U32)) {
            (Atomic::Load, _) => result = self.read_texel(texel, self.body[value].ty)?,
            (Atomic::Store | Atomic::Exchange, _) => self.write_texel(texel, args[0])?,
            (_, Some((update, ty))) if is_reducible && !matches!(update, Update::Xor | Update::CompareExchange) => {
                let reduce =
                    Transfer { action: SurfaceAction::Reduce, update: Some(update), cache: None, ty, ..texel.load };
                let mut operands = Operands::new();
                self.append_place(texel.object, texel.coordinates, &mut operands);
                operands.push(self.in_register(args[0]));
                self.push(Opcode::Surface(reduce), 0, &operands);
            }
            _ => bail!(Unsupported, "PTX has no atomic {atomic:?} on this {} image", texel.load.geometry.word()),
        }
        if acquires {
            self.push(fence, 0, &[]);
        }
        Ok(result)
    }
}
