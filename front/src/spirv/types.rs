//! Type declarations.

use shirr_ir::spirv::{Decoration, Op as Opcode};
use shirr_ir::{Image, MAX_TYPE_DEPTH, Member, Result, Scalar, StructData, Type, TypeData, bail, error};

use super::binary::{Instruction, exactly, split};
use super::ids::{Definition, Entry};
use super::{Reader, enumerant};

impl Reader<'_> {
    /// Reads any instruction that declares a type.
    pub(super) fn declare_type(&mut self, opcode: Opcode, inst: Instruction) -> Result<()> {
        let ([id], operands) = split(inst.operands)?;
        let ty = match opcode {
            Opcode::TypeFunction => return self.ids.define(id, Definition::Signature(inst.at as u32)).map(drop),
            Opcode::TypeForwardPointer => return self.declare_forward_pointer(id),
            Opcode::TypePointer if self.was_declared_forward(id) => return Ok(()),
            Opcode::TypeUntypedPointerKHR => bail!(UnknownGrammar, "shirr does not rewrite untyped pointers"),
            Opcode::TypeStruct => self.declare_struct(id, operands)?,
            _ => {
                let data = match self.describe_type(opcode, id, operands)? {
                    Some(data) => data,
                    None => {
                        self.has_opaque_types = true;
                        TypeData::Opaque(self.global_opaque(inst)?)
                    }
                };
                self.out.module.types.intern(data)
            }
        };
        let parts = match opcode {
            Opcode::TypeInt | Opcode::TypeFloat => &[],
            Opcode::TypeStruct => operands,
            Opcode::TypePointer => &operands[1..],
            _ => &operands[..operands.len().min(1)],
        };
        let depth = parts.iter().map(|&part| self.ids.get(part).depth).max().unwrap_or(0);
        if usize::from(depth) >= MAX_TYPE_DEPTH {
            bail!(Limit, "types nest more than {MAX_TYPE_DEPTH} deep");
        }
        self.ids.define(id, Definition::Type(ty))?.depth = depth + 1;
        Ok(())
    }

    /// A type other than a struct, unless it is one that shirr only carries along.
    fn describe_type(&self, opcode: Opcode, id: u32, operands: &[u32]) -> Result<Option<TypeData>> {
        let stride = self.decoration_literal(id, Decoration::ArrayStride);
        let width = |bits: u32| error!(Unsupported, "numbers of {bits} bits");
        Ok(Some(match (opcode, operands) {
            (Opcode::TypeVoid, []) => TypeData::Void,
            (Opcode::TypeBool, []) => TypeData::Scalar(Scalar::Bool),
            (Opcode::TypeInt, &[bits, sign]) => {
                TypeData::Scalar(Scalar::int(bits, sign != 0).ok_or_else(|| width(bits))?)
            }
            (Opcode::TypeFloat, &[bits]) => TypeData::Scalar(Scalar::float(bits).ok_or_else(|| width(bits))?),
            (Opcode::TypeVector, &[lane, lanes]) => match self.out.module.types[self.ids.ty(lane)?] {
                TypeData::Scalar(scalar) if (2..=4).contains(&lanes) => TypeData::Vector { scalar, lanes },
                TypeData::Scalar(_) | TypeData::Opaque(_) if lanes >= 2 => return Ok(None),
                _ => bail!(Invalid, "a vector has two or more lanes, each a scalar"),
            },
            (Opcode::TypeMatrix, &[column, columns]) => match self.ids.ty(column)? {
                column if column.is_vector() && column.is_float() && (2..=4).contains(&columns) => {
                    TypeData::Matrix { column, columns }
                }
                column if self.is_opaque(column) => return Ok(None),
                _ => bail!(Invalid, "a matrix has two to four columns, each a float vector"),
            },
            (Opcode::TypeArray, &[element, length]) => {
                TypeData::Array { element: self.ids.ty(element)?, length: Some(self.ids.constant(length)?), stride }
            }
            (Opcode::TypeRuntimeArray, &[element]) => {
                TypeData::Array { element: self.ids.ty(element)?, length: None, stride }
            }
            (Opcode::TypePointer, _) => {
                let [space, pointee] = exactly(operands)?;
                TypeData::Pointer { space: enumerant!(StorageClass, space)?, pointee: self.ids.ty(pointee)?, stride }
            }
            (Opcode::TypeImage, _) => TypeData::Image(self.describe_image(operands)?),
            (Opcode::TypeSampler, []) => TypeData::Sampler,
            (Opcode::TypeSampledImage, &[image]) => match self.ids.ty(image)? {
                image if matches!(self.out.module.types[image], TypeData::Image(_)) => TypeData::SampledImage(image),
                _ => return Err(self.ids.is_not(image, "an image type")),
            },
            _ => return Ok(None),
        }))
    }

    fn describe_image(&self, operands: &[u32]) -> Result<Image> {
        let [texel, dim, depth, arrayed, multisampled, sampled, format] = exactly(operands)?;
        let TypeData::Scalar(texel) = self.out.module.types[self.ids.ty(texel)?] else {
            return Err(self.ids.is_not(texel, "a scalar type"));
        };
        if depth > 2 || arrayed > 1 || multisampled > 1 || !(1..=2).contains(&sampled) {
            bail!(Invalid, "the image's depth, arrayed, multisampled or sampled operand is out of range");
        }
        Ok(Image {
            texel,
            dim: enumerant!(Dim, dim)?,
            depth: (depth < 2).then_some(depth == 1),
            arrayed: arrayed == 1,
            multisampled: multisampled == 1,
            storage: sampled == 2,
            format: enumerant!(ImageFormat, format)?,
        })
    }

    fn declare_struct(&mut self, id: u32, members: &[u32]) -> Result<Type> {
        let member = |&id: &u32| Ok(Member { name: None, ty: self.ids.ty(id)?, decorations: Default::default() });
        let members = members.iter().map(member).collect::<Result<_>>()?;
        let (entry, types) = (self.ids.entry(id)?, &mut self.out.module.types);
        let data = StructData { name: entry.name, members, decorations: Default::default() };
        if let Definition::PromisedStruct(ty) = entry.definition
            && let TypeData::Struct(promised) = types[ty]
        {
            types.structs[promised] = data;
            entry.definition = Definition::Nothing;
            return Ok(ty);
        }
        Ok(types.declare(data))
    }

    /// Declares a pointer type ahead of its `OpTypePointer`, and with it the struct that it points to.
    fn declare_forward_pointer(&mut self, id: u32) -> Result<()> {
        let at = match self.ids.get(id).definition {
            Definition::ForwardPointer(0) => bail!(Invalid, "no OpTypePointer defines %{id}"),
            Definition::ForwardPointer(at) => at,
            _ => return Ok(()),
        };
        let [_, space, pointee] = exactly(self.words.at(at).operands)?;
        let pointee = match self.ids.get(pointee).definition {
            Definition::Type(ty) | Definition::PromisedStruct(ty) => ty,
            _ => {
                let ty = self.out.module.types.declare(StructData::default());
                self.ids.define(pointee, Definition::PromisedStruct(ty))?;
                ty
            }
        };
        let stride = self.decoration_literal(id, Decoration::ArrayStride);
        let data = TypeData::Pointer { space: enumerant!(StorageClass, space)?, pointee, stride };
        self.ids.entry(id)?.definition = Definition::Type(self.out.module.types.intern(data));
        Ok(())
    }

    /// Only forward pointers are types without a depth.
    fn was_declared_forward(&self, id: u32) -> bool {
        matches!(self.ids.get(id), Entry { definition: Definition::Type(_), depth: 0, .. })
    }

    pub(super) fn is_opaque(&self, ty: Type) -> bool {
        matches!(self.out.module.types[ty], TypeData::Opaque(_))
    }
}
