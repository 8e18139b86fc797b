//! Changes of type and width.

use shirr_ir::{Algebra, Op, Scalar, Type, Value};

use super::Generator;
use super::arithmetic::{Reads, data_type};
use super::values::{Held, Operands};
use crate::ptx::program::*;

/// The type of `scalar` in memory and in a conversion, where narrow integers keep their width.
pub(super) fn exact_type(scalar: Scalar, signed: bool) -> DataType {
    match (scalar, signed) {
        (Scalar::U8, false) => DataType::U8,
        (Scalar::U8, true) => DataType::S8,
        (Scalar::U16, false) => DataType::U16,
        (Scalar::U16, true) => DataType::S16,
        _ => data_type(if signed { Reads::Signed } else { Reads::Unsigned }, scalar),
    }
}

/// Whether a `repack` between these types is one `mov`: it joins or splits two whole registers.
pub(super) fn is_move(first: Type, second: Type) -> bool {
    let halves = |whole: Type, pair: Type| {
        whole.is_scalar() && pair.lanes() == 2 && matches!(pair.element(), Type::F16 | Type::F32 | Type::U32)
    };
    halves(first, second) || halves(second, first)
}

fn cvt(to: DataType, from: DataType) -> Computation {
    Computation { from: Some(from), ..Computation::new("cvt", to) }
}

impl Generator<'_, '_> {
    pub(super) fn conversion(&mut self, op: Op, ty: Type, value: Value) -> Value {
        let (from, to) = (self.scalar(value), self.lane_type(ty));
        let computation = match op {
            Op::UConvert | Op::SConvert => return self.resize(value, ty, op == Op::SConvert),
            Op::Bitcast | Op::PointerCast | Op::Repack => return self.reinterpret(value, ty),
            Op::FConvert if from == to => return value,
            Op::FToU | Op::FToS => {
                let integer = data_type(if op == Op::FToS { Reads::Signed } else { Reads::Unsigned }, to);
                Computation { rounding: Some(Rounding::ZeroInteger), ..cvt(integer, exact_type(from, false)) }
            }
            Op::PackHalves => {
                let pair = [1, 0].map(|lane| self.part(value, lane));
                let rounding = Some(self.floats.direction(Scalar::F16));
                return self.compute(Computation { rounding, ..cvt(DataType::F16x2, DataType::F32) }, ty, &pair);
            }
            _ => {
                let rounding = (op != Op::FConvert || to.bits() < from.bits()).then(|| self.floats.direction(to));
                let flush = op == Op::FConvert && [from, to].contains(&Scalar::F32) && self.floats.flushes(None);
                Computation { rounding, flush, ..cvt(exact_type(to, false), exact_type(from, op == Op::SToF)) }
            }
        };
        self.convert_with(computation, ty, value)
    }

    fn convert_with(&mut self, computation: Computation, ty: Type, value: Value) -> Value {
        let source = self.in_register(value);
        self.compute_from(computation, ty, &[source])
    }

    /// An integer at another width.
    pub(super) fn resize(&mut self, value: Value, ty: Type, signed: bool) -> Value {
        let (from, to) = (self.scalar(value), self.lane_type(ty));
        match self.slot(value).held {
            _ if from == to => value,
            Held::Known(bits) => self.bits(ty, if signed { from.sign_extend(bits) as u64 } else { bits }),
            _ if from == Scalar::U64 => self.convert_with(cvt(DataType::U32, DataType::U64), ty, value),
            Held::Register { register, .. } if to.bits() < from.bits() => {
                self.hold(ty, Held::Register { register, padded: false })
            }
            held @ Held::Register { padded: true, .. } if !signed && to != Scalar::U64 => self.hold(ty, held),
            _ => {
                let wide = data_type(if signed { Reads::Signed } else { Reads::Unsigned }, to);
                self.convert_with(cvt(wide, exact_type(from, signed)), ty, value)
            }
        }
    }

    /// The word nearest to an `f32`, within the word's range.
    pub(super) fn nearest_integer(&mut self, value: Value, signed: bool) -> Value {
        let nearest = cvt(exact_type(Scalar::U32, signed), DataType::F32);
        self.convert_with(Computation { rounding: Some(Rounding::NearestInteger), ..nearest }, Type::U32, value)
    }

    /// The same bits as another type. Either type may be a pair, as in [`is_move`].
    pub(super) fn reinterpret(&mut self, value: Value, ty: Type) -> Value {
        let (source, mut operands) = (self.type_of(value), Operands::new());
        if source.lanes() > ty.lanes() {
            let pair = self.parts_of(value);
            self.append_vector(&pair, &mut operands);
            return self.compute_from(
                Computation::new("mov", data_type(Reads::Bits, self.lane_type(ty))),
                ty,
                &operands,
            );
        }
        if source.lanes() < ty.lanes() {
            let pair = self.fresh_lanes(ty.element(), 2, &mut operands);
            operands.push(self.in_register(value));
            let mov = Computation::new("mov", data_type(Reads::Bits, self.scalar(value)));
            self.push(Opcode::Compute(mov), 3, &operands);
            return self.gather(ty, &pair);
        }
        match (self.slot(value).held, source, ty) {
            (held @ Held::Known(_), ..) => self.hold(ty, held),
            (_, Type::U16, Type::F16) => self.convert_with(cvt(DataType::U16, DataType::U32), ty, value),
            (_, Type::F16, Type::U16) => {
                let word = self.convert_with(cvt(DataType::U32, DataType::U16), ty, value);
                self.mark_padded(word)
            }
            _ => {
                let register = self.register(value);
                self.hold(ty, Held::Register { register, padded: false })
            }
        }
    }

    /// A narrow integer that is known to have zeros above it.
    pub(super) fn mark_padded(&mut self, value: Value) -> Value {
        let register = self.register(value);
        self.hold(self.type_of(value), Held::Register { register, padded: true })
    }

    /// A boolean as the word 0 or 1; anything else stays.
    pub(super) fn without_predicate(&mut self, value: Value) -> Value {
        if self.type_of(value).is_bool() {
            self.term(&const { shirr_ir::term!((Select a 1 0)) }, Type::U32, &[value])
        } else {
            value
        }
    }

    /// Undoes [`Self::without_predicate`] for a value of type `ty`.
    pub(super) fn with_predicate(&mut self, value: Value, ty: Type) -> Value {
        if ty.is_bool() { self.with(Op::INe, value, 0) } else { value }
    }

    /// A number with the lane type of `ty`, which must be of the same kind.
    pub(super) fn fit(&mut self, value: Value, ty: Type, signed: bool) -> Value {
        if ty.is_float() {
            self.conversion(Op::FConvert, ty.element(), value)
        } else {
            self.resize(value, ty.element(), signed)
        }
    }
}
