//! Where the parts of a type lie in memory.
//!
//! `Offset`, `ArrayStride`, `MatrixStride` and `RowMajor` are kept where they are declared. Elsewhere the layout is
//! natural: parts follow each other at their alignment, a boolean takes 32 bits and a pointer 64, and a vector of two or
//! four lanes is aligned to its size, up to 16 bytes.

use cranelift_entity::SecondaryMap;
use spirv::Decoration;

use crate::{Const, Constant, Member, Module, Scalar, Struct, Type, TypeData};

/// A type as it lies in memory. SPIR-V puts a matrix's layout on the member that holds it, so the type is not enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stored {
    /// The declared type.
    pub ty: Type,
    /// The declared distance between a matrix's columns, or between its rows if it is row-major.
    pub matrix_stride: Option<u32>,
    /// Whether this is a row-major matrix, an array of them, or a column of one.
    pub row_major: bool,
}

impl From<Type> for Stored {
    #[inline]
    fn from(ty: Type) -> Self {
        Self { ty, matrix_stride: None, row_major: false }
    }
}

impl From<&Member> for Stored {
    fn from(Member { ty, decorations, .. }: &Member) -> Self {
        let matrix_stride = decorations.literal(Decoration::MatrixStride);
        Self { ty: *ty, matrix_stride, row_major: matrix_stride.is_some() && decorations.has(Decoration::RowMajor) }
    }
}

impl Scalar {
    /// The size in memory, where a boolean takes 32 bits.
    #[inline]
    pub const fn bytes(self) -> u32 {
        if matches!(self, Self::Bool) { 4 } else { self.bits() / 8 }
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Extent {
    size: u64,
    alignment: u32,
}

impl Extent {
    fn vector(scalar: Scalar, lanes: u32) -> Self {
        let size = scalar.bytes() * lanes;
        Self { size: size.into(), alignment: if lanes == 3 { scalar.bytes() } else { size.min(16) } }
    }

    /// The first offset from `offset` on where this may start.
    fn place(self, offset: u64) -> u64 {
        offset.checked_next_multiple_of(self.alignment.into()).unwrap_or(u64::MAX)
    }
}

#[derive(Clone, Debug, Default)]
struct StructLayout {
    extent: Extent,
    members: Vec<(u64, Stored)>,
}

/// The layout of a module's types. Sizes and offsets are in bytes, and saturate.
///
/// It knows the structs that existed when it was made, and recurses on the nesting of types, which the verifier limits.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    structs: SecondaryMap<Struct, Option<StructLayout>>,
}

impl Layout {
    /// Lays out every struct.
    pub fn new(module: &Module) -> Self {
        let mut layout = Self::default();
        module.types.structs.keys().for_each(|id| layout.add(module, id));
        layout
    }

    fn add(&mut self, module: &Module, id: Struct) {
        if self.structs[id].is_some() {
            return;
        }
        let mut whole = StructLayout { extent: Extent { size: 0, alignment: 1 }, members: Vec::new() };
        // Marked first, so that even a struct that holds itself ends the recursion.
        self.structs[id] = Some(whole.clone());
        for member in &module.types.structs[id].members {
            let innermost = module.types.innermost(member.ty);
            if let TypeData::Struct(inner) = module.types[innermost] {
                self.add(module, inner);
            }
            let extent = self.extent(module, member.into());
            let declared = member.decorations.literal(Decoration::Offset);
            let offset = declared.map_or(extent.place(whole.extent.size), u64::from);
            whole.extent.size = whole.extent.size.max(offset.saturating_add(extent.size));
            whole.extent.alignment = whole.extent.alignment.max(extent.alignment);
            whole.members.push((offset, member.into()));
        }
        self.structs[id] = Some(whole);
    }

    fn of_struct(&self, id: Struct) -> &StructLayout {
        self.structs[id].as_ref().expect("a struct that is older than its layout")
    }

    fn extent(&self, module: &Module, stored: Stored) -> Extent {
        let Stored { ty, row_major, .. } = stored;
        match (module.types[ty], ty.scalar()) {
            (TypeData::Matrix { columns, .. }, Some(scalar)) => {
                let (count, lanes) = if row_major { (ty.lanes(), columns) } else { (columns, ty.lanes()) };
                let line = Extent::vector(scalar, lanes);
                Extent { size: stored.matrix_stride.map_or(line.size, u64::from) * u64::from(count), ..line }
            }
            (TypeData::Vector { lanes, .. }, Some(scalar)) if row_major => {
                let last = self.stride(module, stored) * u64::from(lanes - 1);
                Extent { size: last + u64::from(scalar.bytes()), alignment: scalar.bytes() }
            }
            (_, Some(scalar)) => Extent::vector(scalar, ty.lanes()),
            (TypeData::Array { element, length, stride }, _) => {
                let element = self.extent(module, Stored { ty: element, ..stored });
                let stride = stride.map_or(element.place(element.size), u64::from);
                Extent { size: stride.saturating_mul(default_length(module, length)), ..element }
            }
            (TypeData::Struct(id), _) => self.of_struct(id).extent,
            _ => Extent::vector(Scalar::U64, 1),
        }
    }

    /// The size, with no padding after a struct's last member. A runtime array counts as empty, and one whose length is
    /// a specialization constant has that constant's default.
    pub fn size(&self, module: &Module, stored: impl Into<Stored>) -> u64 {
        self.extent(module, stored.into()).size
    }

    /// The natural alignment. Declared offsets need not respect it.
    pub fn alignment(&self, module: &Module, stored: impl Into<Stored>) -> u32 {
        self.extent(module, stored.into()).alignment
    }

    /// The distance between neighbours in an array of `element` that declares no stride.
    pub fn natural_stride(&self, module: &Module, element: impl Into<Stored>) -> u64 {
        let extent = self.extent(module, element.into());
        extent.place(extent.size)
    }

    /// The distance between an array's elements, a matrix's columns or a vector's lanes; 0 for any other type.
    pub fn stride(&self, module: &Module, stored: impl Into<Stored>) -> u64 {
        let stored = stored.into();
        let declared = stored.matrix_stride.map(u64::from);
        let lane = stored.ty.scalar().map_or(0, Scalar::bytes).into();
        match module.types[stored.ty] {
            TypeData::Array { stride: Some(stride), .. } => stride.into(),
            TypeData::Array { element, .. } => self.natural_stride(module, Stored { ty: element, ..stored }),
            TypeData::Matrix { .. } if stored.row_major => lane,
            TypeData::Matrix { column, .. } => declared.unwrap_or(lane * u64::from(column.lanes())),
            TypeData::Vector { .. } => declared.filter(|_| stored.row_major).unwrap_or(lane),
            _ => 0,
        }
    }

    /// The offset and type of a member, element, column or lane.
    ///
    /// # Panics
    /// If `stored` is no composite, or is a struct without that member.
    pub fn part(&self, module: &Module, stored: impl Into<Stored>, index: u32) -> (u64, Stored) {
        let stored = stored.into();
        if let TypeData::Struct(id) = module.types[stored.ty] {
            return self.of_struct(id).members[index as usize];
        }
        let ty = module.types.part(stored.ty, index).expect("a composite");
        let keeps_order = !ty.is_scalar() && (stored.row_major || !ty.is_vector());
        let part = if keeps_order { Stored { ty, ..stored } } else { ty.into() };
        (self.stride(module, stored).saturating_mul(index.into()), part)
    }

    /// Visits each scalar, pointer or handle of something that starts at `offset`, in the order of its parts. An array
    /// of unknown length has none.
    pub fn for_each_lane(&self, module: &Module, stored: Stored, offset: u64, visit: &mut dyn FnMut(u64, Type)) {
        if module.types.part(stored.ty, 0).is_none() && module.types.as_struct(stored.ty).is_none() {
            return visit(offset, stored.ty);
        }
        for index in 0..module.part_count(stored.ty).unwrap_or(0) {
            let (start, part) = self.part(module, stored, index);
            self.for_each_lane(module, part, offset.saturating_add(start), visit);
        }
    }
}

fn default_length(module: &Module, length: Option<Const>) -> u64 {
    match length.map(|length| &module.constants[length]) {
        Some(&Constant::Scalar(count)) => count,
        Some(&Constant::Spec(spec)) => module.specs[spec].default,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Decorations, StructData};

    const VEC3: Type = Type::vector(Scalar::F32, 3);
    const MAT2X3: Type = Type::matrix(VEC3, 2);

    type Declared<'a> = &'a [(Decoration, &'a [u32])];

    /// Checks the offset of each lane of a struct, and its size.
    fn check(mut module: Module, members: &[(Type, Declared)], lanes: &[u64], size: u64) {
        let member = |&(ty, declared): &(Type, Declared)| {
            let mut decorations = Decorations::default();
            declared.iter().for_each(|&(kind, literals)| decorations.add(kind, literals));
            Member { name: None, ty, decorations }
        };
        let members = members.iter().map(member).collect();
        let ty = module.types.declare(StructData { members, ..StructData::default() });
        let (layout, mut found) = (Layout::new(&module), Vec::new());
        layout.for_each_lane(&module, ty.into(), 0, &mut |offset, _| found.push(offset));
        assert_eq!((&found[..], layout.size(&module, ty)), (lanes, size));
    }

    #[test]
    fn natural_layout_aligns_each_part() {
        let members = [Type::U8, Type::BOOL, VEC3, Type::vector(Scalar::F32, 2), Type::F16].map(|ty| (ty, &[][..]));
        check(Module::default(), &members, &[0, 4, 8, 12, 16, 24, 28, 32], 34);
        check(Module::default(), &[(MAT2X3, &[])], &[0, 4, 8, 12, 16, 20], 24);
    }

    #[test]
    fn matrices_keep_their_declared_order_and_stride() {
        let columns: Declared = &[(Decoration::Offset, &[16]), (Decoration::MatrixStride, &[16])];
        check(Module::default(), &[(MAT2X3, columns)], &[16, 20, 24, 32, 36, 40], 48);

        let mut module = Module::default();
        let length = Some(module.constants.u32(2));
        let array = module.types.intern(TypeData::Array { element: MAT2X3, length, stride: Some(32) });
        let rows: Declared = &[(Decoration::RowMajor, &[]), (Decoration::MatrixStride, &[8])];
        check(module, &[(array, rows)], &[0, 8, 16, 4, 12, 20, 32, 40, 48, 36, 44, 52], 64);
    }
}
