//! The values that a running shader holds.

use std::rc::Rc;

use crate::{Number, Scalar, Stored, Type};

/// What stands in for an undefined lane.
const JUNK: u64 = 0x5a5a_5a5a_4b5a_5a5b;

/// One invocation's value.
#[derive(Clone, Debug, Default)]
pub(super) enum Datum {
    /// What an invocation holds that never computed the value.
    #[default]
    Absent,
    /// A scalar, vector or matrix, with a bit for each undefined lane. An image or sampler is a `u64`.
    Number(Number, u16),
    Aggregate(Rc<[Datum]>),
    Pointer(Pointer),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Pointer {
    /// Which of the memory's views it points into. The first is empty, for null and stray pointers.
    pub view: u32,
    pub offset: i64,
    pub stored: Stored,
}

impl Pointer {
    pub fn from_address(address: u64, pointee: Type) -> Self {
        Self { view: (address >> 32) as u32, offset: (address as u32).into(), stored: pointee.into() }
    }

    pub fn address(self) -> u64 {
        (u64::from(self.view) << 32).wrapping_add_signed(self.offset)
    }
}

impl From<Number> for Datum {
    fn from(number: Number) -> Self {
        Self::Number(number, 0)
    }
}

impl Datum {
    pub fn splat(ty: Type, bits: u64) -> Self {
        Number::splat(ty, bits).into()
    }

    /// A number from lanes that may be undefined.
    pub fn from_lanes(ty: Type, lanes: impl IntoIterator<Item = Option<u64>>) -> Self {
        let (mut number, mut undefined) = (Number::splat(ty, JUNK), 0);
        for (index, (bits, lane)) in number.bits.iter_mut().zip(lanes).enumerate() {
            *bits = lane.unwrap_or(*bits);
            undefined |= u16::from(lane.is_none()) << index;
        }
        Self::Number(number, undefined)
    }

    /// A number of which every lane is defined.
    pub fn known(&self) -> Option<&Number> {
        if let Self::Number(number, 0) = self { Some(number) } else { None }
    }

    /// A lane of a number, unless it is undefined.
    pub fn lane(&self, index: usize) -> Option<u64> {
        let Self::Number(number, undefined) = self else { return None };
        number.bits.get(index).copied().filter(|_| undefined >> index & 1 == 0)
    }

    pub fn scalar(&self) -> Option<Scalar> {
        if let Self::Number(number, _) = self { number.ty.scalar() } else { None }
    }

    /// A lane of a float, or of an integer read as signed.
    pub fn decode(&self, index: usize) -> Option<f64> {
        Some(self.scalar()?.decode(self.lane(index)?))
    }

    /// An integer scalar, read as signed.
    pub fn signed(&self) -> Option<i64> {
        Some(self.scalar()?.sign_extend(self.lane(0)?))
    }

    /// Every lane of every number in this, in order.
    pub fn flatten(&self, lanes: &mut Vec<(Scalar, Option<u64>)>) {
        match (self, self.scalar()) {
            (Self::Number(number, _), Some(scalar)) => {
                lanes.extend((0..number.bits.len()).map(|index| (scalar, self.lane(index))))
            }
            (Self::Aggregate(parts), _) => parts.iter().for_each(|part| part.flatten(lanes)),
            _ => {}
        }
    }
}
