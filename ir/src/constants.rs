//! Values that belong to the module and not to a function.

use std::ops::Index;

use smallvec::SmallVec;

use crate::{Func, Global, Interner, Number, Op, Opaque, Scalar, Spec, Text, Type, ids};

ids! {
    /// An interned module-level value. Its parts always have smaller ids.
    Const "const";
}

/// The parts of a composite constant, or the operands of a derived one.
pub type Parts = SmallVec<Const, 4>;

/// What a [`Const`] stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// The bits of a boolean, integer or float, zero-extended.
    Scalar(u64),
    /// One part for each lane, column, element or member. Parts may be undefined or specialization constants.
    Composite(Parts),
    /// The null value of any type but a scalar, vector or matrix.
    Zero,
    /// Any value.
    Undef,
    /// A specialization constant.
    Spec(Spec),
    /// An op on specialization constants: SPIR-V's `OpSpecConstantOp`.
    #[allow(missing_docs)]
    Derived { op: Op, imm: u32, args: Parts },
    /// The address of a global variable.
    Global(Global),
    /// A function, as the operand of an opaque instruction.
    Function(Func),
    /// A string, such as a file name or the format of a `debugPrintf`.
    String(Text),
    /// An extended instruction set, by name.
    Import(Text),
    /// A module-level instruction that shirr only carries along, such as debug information.
    Opaque(Opaque),
}

/// The module-level values of a module.
#[derive(Clone, Debug, Default)]
pub struct Constants {
    interned: Interner<Const, (Type, Constant)>,
    /// The ids of small 32-bit integers, which passes ask for so often that hashing them shows.
    small: [Option<Const>; 32],
}

impl Constants {
    /// The id of a constant. Like every value, it has no sign.
    pub fn intern(&mut self, ty: Type, constant: Constant) -> Const {
        self.interned.intern((ty.signless(), constant))
    }

    /// Makes room for this many more constants.
    pub fn reserve(&mut self, count: usize) {
        self.interned.reserve(count);
    }

    /// Makes `id` mean `constant` in every type and constant that mentions it, and returns the id that
    /// [`Self::intern`] gives for it. Function bodies should use that one, so that equal constants compare equal.
    pub fn redefine(&mut self, id: Const, constant: Constant) -> Const {
        self.small = Default::default();
        self.interned.redefine(id, (self.type_of(id), constant))
    }

    /// A scalar with these bits, truncated to its width.
    #[inline]
    pub fn scalar(&mut self, scalar: Scalar, bits: u64) -> Const {
        let mut intern =
            || self.interned.intern((Type::from(scalar).signless(), Constant::Scalar(bits & scalar.mask())));
        match self.small.get_mut(bits.min(32) as usize) {
            Some(small) if scalar == Scalar::U32 => *small.get_or_insert_with(intern),
            _ => intern(),
        }
    }

    /// A 32-bit integer.
    pub fn u32(&mut self, value: u32) -> Const {
        self.scalar(Scalar::U32, value.into())
    }

    /// The null value of any type.
    pub fn zero(&mut self, ty: Type) -> Const {
        if ty.scalar().is_some() { self.number(&Number::splat(ty, 0)) } else { self.intern(ty, Constant::Zero) }
    }

    /// An undefined value.
    pub fn undef(&mut self, ty: Type) -> Const {
        self.intern(ty, Constant::Undef)
    }

    /// A scalar, vector or matrix.
    pub fn number(&mut self, number: &Number) -> Const {
        self.lanes(number.ty, number.lanes())
    }

    fn lanes(&mut self, ty: Type, lanes: &[u64]) -> Const {
        let part = if ty.is_matrix() { ty.column() } else { ty.element() };
        let constant = match lanes {
            [bits] => Constant::Scalar(*bits),
            _ => Constant::Composite(lanes.chunks(part.lanes() as usize).map(|bits| self.lanes(part, bits)).collect()),
        };
        self.intern(ty, constant)
    }

    /// The type of a constant.
    #[inline]
    pub fn type_of(&self, id: Const) -> Type {
        self.interned[id].0
    }

    /// The bits of a known scalar.
    #[inline]
    pub fn as_scalar(&self, id: Const) -> Option<u64> {
        if let Constant::Scalar(bits) = self[id] { Some(bits) } else { None }
    }

    /// The bits of a known scalar, or of a vector whose lanes are all the same.
    pub fn as_splat(&self, id: Const) -> Option<u64> {
        match &self[id] {
            Constant::Composite(parts) if self.type_of(id).is_vector() => {
                self.as_scalar(parts[0]).filter(|&bits| parts.iter().all(|&part| self.as_scalar(part) == Some(bits)))
            }
            _ => self.as_scalar(id),
        }
    }

    /// Whether this is a null value, or a scalar, vector or matrix whose every bit is zero.
    pub fn is_zero(&self, id: Const) -> bool {
        self[id] == Constant::Zero || self.as_number(id).is_some_and(|number| number.bits.iter().all(|&bits| bits == 0))
    }

    /// A scalar, vector or matrix of which every lane is known.
    pub fn as_number(&self, id: Const) -> Option<Number> {
        let mut number = Number { ty: self.type_of(id), bits: SmallVec::new() };
        number.ty.scalar()?;
        self.push_lanes(id, &mut number).map(|()| number)
    }

    fn push_lanes(&self, id: Const, number: &mut Number) -> Option<()> {
        if let Constant::Composite(parts) = &self[id] {
            return parts.iter().try_for_each(|&part| self.push_lanes(part, number));
        }
        self.as_scalar(id).map(|bits| number.bits.push(bits))
    }

    /// Part `index`, of type `ty`, of a composite, null or undefined constant.
    pub fn part(&mut self, id: Const, index: u32, ty: Type) -> Option<Const> {
        match &self[id] {
            Constant::Composite(parts) => parts.get(index as usize).copied(),
            Constant::Zero => Some(self.zero(ty)),
            Constant::Undef => Some(self.undef(ty)),
            _ => None,
        }
    }

    /// One more than the largest id.
    pub fn count(&self) -> usize {
        self.interned.len()
    }

    /// Every constant, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Const, &Constant)> {
        self.interned.iter().map(|(id, (_, constant))| (id, constant))
    }
}

impl Index<Const> for Constants {
    type Output = Constant;

    #[inline]
    fn index(&self, id: Const) -> &Constant {
        &self.interned[id].1
    }
}
