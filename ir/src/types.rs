//! Types. The ids of scalars, vectors and matrices are the same in every module and describe themselves.

use std::ops::Index;

use cranelift_entity::{EntityRef, PrimaryMap};
use spirv::{Dim, ImageFormat, StorageClass};

use crate::{Const, Decorations, Interner, Opaque, Text, ids};

ids! {
    /// An interned type.
    Type "type";
    /// A struct declaration. Structs are nominal: two that look alike stay apart.
    Struct "struct";
}

/// The type of one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
#[rustfmt::skip]
pub enum Scalar { F16, F32, F64, Bool, U8, U16, U32, U64, I8, I16, I32, I64 }

impl Scalar {
    /// Every scalar type, in the order of declaration.
    pub const ALL: [Self; 12] = {
        use Scalar::*;
        [F16, F32, F64, Bool, U8, U16, U32, U64, I8, I16, I32, I64]
    };

    /// The width in bits; 1 for `Bool`.
    #[inline]
    pub const fn bits(self) -> u32 {
        [16, 32, 64, 1, 8, 16, 32, 64, 8, 16, 32, 64][self as usize]
    }

    /// The value with every bit set.
    #[inline]
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// Whether this is a float type.
    #[inline]
    pub const fn is_float(self) -> bool {
        (self as u8) < Self::Bool as u8
    }

    /// Whether this is an integer type of either sign.
    #[inline]
    pub const fn is_int(self) -> bool {
        self as u8 > Self::Bool as u8
    }

    /// Whether this is a signed integer type.
    #[inline]
    pub const fn is_signed(self) -> bool {
        self as u8 >= Self::I8 as u8
    }

    /// The integer type of this width and sign.
    pub fn int(bits: u32, signed: bool) -> Option<Self> {
        Self::ALL.into_iter().find(|s| s.is_int() && s.bits() == bits && s.is_signed() == signed)
    }

    /// The float type of this width.
    pub fn float(bits: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|s| s.is_float() && s.bits() == bits)
    }

    /// The unsigned integer type of the same width; `Bool` stays.
    pub fn unsigned(self) -> Self {
        Self::int(self.bits(), false).unwrap_or(self)
    }

    /// `bits` read as a signed integer of this width.
    #[inline]
    pub const fn sign_extend(self, bits: u64) -> i64 {
        ((bits << (64 - self.bits())) as i64) >> (64 - self.bits())
    }

    /// The number that `bits` stand for. Integers are read as signed, and `true` is 1.
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F16 => half::f16::from_bits(bits as u16).to_f64(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
            Self::Bool => bits as f64,
            _ => self.sign_extend(bits) as f64,
        }
    }

    /// The bits of the nearest float, or of the truncated and wrapped integer. Every NaN gives the same bits.
    #[inline]
    pub fn encode(self, number: f64) -> u64 {
        match self {
            Self::F16 if number.is_nan() => 0x7e00,
            Self::F32 if number.is_nan() => 0x7fc0_0000,
            Self::F64 if number.is_nan() => 0x7ff8 << 48,
            Self::F16 => half::f16::from_f32(round_to_odd(number)).to_bits().into(),
            Self::F32 => (number as f32).to_bits().into(),
            Self::F64 => number.to_bits(),
            _ => number as i64 as u64 & self.mask(),
        }
    }
}

/// Narrows so that a second, coarser rounding gives what one direct rounding would.
fn round_to_odd(number: f64) -> f32 {
    let nearest = number as f32;
    if f64::from(nearest) == number {
        return nearest;
    }
    f32::from_bits((nearest.to_bits() - u32::from(f64::from(nearest).abs() > number.abs())) | 1)
}

/// Ids below this are scalars and vectors: four for each [`Scalar`].
const VECTORS_END: u32 = 48;
/// Ids from [`VECTORS_END`] to this are matrices: twelve (some unused) for each of 2, 3 and 4 columns.
const MATRICES_END: u32 = VECTORS_END + 36;

#[allow(missing_docs)]
impl Type {
    pub const VOID: Self = Self(MATRICES_END);
    pub const BOOL: Self = Self::vector(Scalar::Bool, 1);
    pub const U8: Self = Self::vector(Scalar::U8, 1);
    pub const U16: Self = Self::vector(Scalar::U16, 1);
    pub const U32: Self = Self::vector(Scalar::U32, 1);
    pub const U64: Self = Self::vector(Scalar::U64, 1);
    pub const I32: Self = Self::vector(Scalar::I32, 1);
    pub const F16: Self = Self::vector(Scalar::F16, 1);
    pub const F32: Self = Self::vector(Scalar::F32, 1);
    pub const F64: Self = Self::vector(Scalar::F64, 1);
}

impl Type {
    /// A vector of 2 to 4 lanes, or with one lane the scalar itself.
    #[inline]
    pub const fn vector(scalar: Scalar, lanes: u32) -> Self {
        debug_assert!(lanes >= 1 && lanes <= 4);
        Self(scalar as u32 * 4 + lanes - 1)
    }

    /// A matrix of 2 to 4 columns, each a float vector.
    #[inline]
    pub const fn matrix(column: Self, columns: u32) -> Self {
        debug_assert!(column.0 < 12 && columns >= 2 && columns <= 4);
        Self(VECTORS_END + (columns - 2) * 12 + column.0)
    }

    /// Whether this is a scalar or a vector.
    #[inline]
    pub const fn is_numeric(self) -> bool {
        self.0 < VECTORS_END
    }

    /// Whether this is a single boolean, integer or float.
    #[inline]
    pub const fn is_scalar(self) -> bool {
        self.is_numeric() && self.0.is_multiple_of(4)
    }

    /// Whether this is a vector of two or more lanes.
    #[inline]
    pub const fn is_vector(self) -> bool {
        self.is_numeric() && !self.is_scalar()
    }

    /// Whether this is a matrix.
    #[inline]
    pub const fn is_matrix(self) -> bool {
        self.0 >= VECTORS_END && self.0 < MATRICES_END
    }

    /// Whether this is a float scalar or vector.
    #[inline]
    pub const fn is_float(self) -> bool {
        self.0 < Self::BOOL.0
    }

    /// Whether this is a boolean scalar or vector.
    #[inline]
    pub const fn is_bool(self) -> bool {
        self.0 / 4 == Scalar::Bool as u32
    }

    /// Whether this is an integer scalar or vector.
    #[inline]
    pub const fn is_int(self) -> bool {
        self.0 >= Self::U8.0 && self.is_numeric()
    }

    /// The lane type of a scalar, vector or matrix.
    #[inline]
    pub const fn scalar(self) -> Option<Scalar> {
        if self.0 < MATRICES_END { Some(Scalar::ALL[self.column().0 as usize / 4]) } else { None }
    }

    /// The lanes of a vector, or the rows of a matrix; 1 for anything else.
    #[inline]
    pub const fn lanes(self) -> u32 {
        if self.0 < MATRICES_END { self.0 % 4 + 1 } else { 1 }
    }

    /// The columns of a matrix; 1 for anything else.
    #[inline]
    pub const fn columns(self) -> u32 {
        if self.is_matrix() { (self.0 - VECTORS_END) / 12 + 2 } else { 1 }
    }

    /// The column type of a matrix; anything else stays.
    #[inline]
    pub const fn column(self) -> Self {
        if self.is_matrix() { Self((self.0 - VECTORS_END) % 12) } else { self }
    }

    /// The type of one lane of a vector or matrix; anything else stays.
    #[inline]
    pub const fn element(self) -> Self {
        if self.0 < MATRICES_END { Self(self.column().0 & !3) } else { self }
    }

    /// As many lanes as this type has, of `scalar`.
    #[inline]
    pub const fn with_scalar(self, scalar: Scalar) -> Self {
        Self::vector(scalar, self.lanes())
    }

    /// `lanes` lanes of this scalar's, vector's or matrix's lane type.
    #[inline]
    pub const fn with_lanes(self, lanes: u32) -> Self {
        Self(self.element().0 + lanes - 1)
    }

    /// The type that a value declared with this type has: signed scalars and vectors become unsigned.
    #[inline]
    pub const fn signless(self) -> Self {
        if self.is_numeric() && self.0 / 4 >= Scalar::I8 as u32 { Self(self.0 - 16) } else { self }
    }

    /// The signed twin of an integer scalar or vector; anything else stays.
    #[inline]
    pub const fn signed(self) -> Self {
        if self.is_int() { Self(self.signless().0 + 16) } else { self }
    }
}

impl From<Scalar> for Type {
    #[inline]
    fn from(scalar: Scalar) -> Self {
        Self::vector(scalar, 1)
    }
}

/// What a [`Type`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum TypeData {
    Void,
    Scalar(Scalar),
    Vector {
        scalar: Scalar,
        lanes: u32,
    },
    Matrix {
        column: Type,
        columns: u32,
    },
    /// Without a length, a runtime array. The length may be a specialization constant.
    Array {
        element: Type,
        length: Option<Const>,
        stride: Option<u32>,
    },
    Struct(Struct),
    /// The stride is that of [`Op::PointerAccess`](crate::Op::PointerAccess).
    Pointer {
        space: StorageClass,
        pointee: Type,
        stride: Option<u32>,
    },
    Image(Image),
    Sampler,
    /// An image of the given type together with a sampler.
    SampledImage(Type),
    /// A type that shirr only carries along, such as a cooperative matrix.
    Opaque(Opaque),
}

/// The shape of an image, with SPIR-V's meaning for each field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Image {
    pub texel: Scalar,
    pub dim: Dim,
    /// `None` where the input does not say.
    pub depth: Option<bool>,
    pub arrayed: bool,
    pub multisampled: bool,
    /// A storage image or input attachment, as opposed to one that is sampled.
    pub storage: bool,
    pub format: ImageFormat,
}

impl Image {
    /// How many lanes pick a texel within one layer. A cube takes a direction.
    pub fn axes(self) -> u32 {
        match self.dim {
            Dim::Dim1D | Dim::DimBuffer => 1,
            Dim::Dim3D | Dim::DimCube => 3,
            _ => 2,
        }
    }
}

/// A struct declaration.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct StructData {
    pub name: Option<Text>,
    pub members: Vec<Member>,
    pub decorations: Decorations,
}

/// A member of a struct. Its offset and matrix layout are among its decorations.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Member {
    pub name: Option<Text>,
    pub ty: Type,
    pub decorations: Decorations,
}

/// The types of a module.
#[derive(Clone, Debug)]
pub struct Types {
    interned: Interner<Type, TypeData>,
    /// Members may be filled in after the struct has a [`Type`], which is how a pointer type refers to itself.
    pub structs: PrimaryMap<Struct, StructData>,
}

impl Default for Types {
    fn default() -> Self {
        let describe = |ty: Type| match ty.scalar() {
            None => TypeData::Void,
            Some(_) if ty.is_matrix() => TypeData::Matrix { column: ty.column(), columns: ty.columns() },
            Some(scalar) if ty.is_vector() => TypeData::Vector { scalar, lanes: ty.lanes() },
            Some(scalar) => TypeData::Scalar(scalar),
        };
        let built_in = (0..=Type::VOID.index()).map(Type::new).map(describe).collect();
        Self { interned: Interner::with_unlisted(built_in), structs: PrimaryMap::new() }
    }
}

impl Types {
    /// The id of a type. The sizes of a vector or matrix must be in range.
    pub fn intern(&mut self, data: TypeData) -> Type {
        match data {
            TypeData::Void => Type::VOID,
            TypeData::Scalar(scalar) => scalar.into(),
            TypeData::Vector { scalar, lanes } => Type::vector(scalar, lanes),
            TypeData::Matrix { column, columns } => Type::matrix(column, columns),
            _ => self.interned.intern(data),
        }
    }

    /// Makes room for this many more types.
    pub fn reserve(&mut self, count: usize) {
        self.interned.reserve(count);
    }

    /// Declares a new struct.
    pub fn declare(&mut self, data: StructData) -> Type {
        let id = self.structs.push(data);
        self.intern(TypeData::Struct(id))
    }

    /// The type of a pointer.
    pub fn pointer(&mut self, space: StorageClass, pointee: Type) -> Type {
        self.intern(TypeData::Pointer { space, pointee, stride: None })
    }

    /// The address space and pointee of a pointer type.
    #[inline]
    pub fn pointee(&self, ty: Type) -> Option<(StorageClass, Type)> {
        if let TypeData::Pointer { space, pointee, .. } = self[ty] { Some((space, pointee)) } else { None }
    }

    /// The declaration of a struct type.
    pub fn as_struct(&self, ty: Type) -> Option<&StructData> {
        if let TypeData::Struct(id) = self[ty] { Some(&self.structs[id]) } else { None }
    }

    /// The shape of an image or sampled image type.
    pub fn as_image(&self, ty: Type) -> Option<Image> {
        match self[ty] {
            TypeData::Image(image) => Some(image),
            TypeData::SampledImage(image) => self.as_image(image),
            _ => None,
        }
    }

    /// The declared type of a composite's part. Only a struct looks at `index`.
    #[inline]
    pub fn part(&self, ty: Type, index: u32) -> Option<Type> {
        match self[ty] {
            TypeData::Vector { scalar, .. } => Some(scalar.into()),
            TypeData::Matrix { column: part, .. } | TypeData::Array { element: part, .. } => Some(part),
            TypeData::Struct(id) => self.structs[id].members.get(index as usize).map(|member| member.ty),
            _ => None,
        }
    }

    /// A type, and then its element type for as long as it is an array.
    pub fn dimensions(&self, ty: Type) -> impl Iterator<Item = Type> {
        std::iter::successors(Some(ty), |&ty| match self[ty] {
            TypeData::Array { element, .. } => Some(element),
            _ => None,
        })
    }

    /// The type under any arrays.
    pub fn innermost(&self, ty: Type) -> Type {
        self.dimensions(ty).last().unwrap_or(ty)
    }

    /// One more than the largest id.
    pub fn count(&self) -> usize {
        self.interned.len()
    }
}

impl Index<Type> for Types {
    type Output = TypeData;

    #[inline]
    fn index(&self, ty: Type) -> &TypeData {
        &self.interned[ty]
    }
}
