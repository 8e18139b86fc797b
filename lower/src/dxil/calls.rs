//! Writing DXIL's calls, and the small conversions around them, into a body.

use shirr_ir::{Algebra, Builder, Op, Scalar, Type, TypeData, Value};
use smallvec::SmallVec;

use super::{Attribute, Call, DxOp, Slot, Stages};

/// The lanes of a vector, or the arguments of a call.
pub(super) type Values = SmallVec<Value, 4>;

/// Builds a [`term!`](shirr_ir::term) over the listed values, which it calls `a`, `b`, `c` and `d`. Its type is `u32`
/// unless the values imply another.
macro_rules! build {
    ($builder:expr, $term:tt $(, $value:expr)*) => {{
        let values = [$($value),*];
        $builder.term(&const { shirr_ir::term!($term) }, shirr_ir::Type::U32, &values)
    }};
}
pub(super) use build;

/// What lowering adds to a [`Builder`].
pub(super) trait Build {
    /// Calls an operation, as free to move as its row says. `overload` is ignored if it has none.
    fn call(&mut self, op: DxOp, overload: Type, args: &[Value]) -> Value;

    /// Calls an operation as one of the IR's `machine` ops.
    fn call_as(&mut self, machine: Op, op: DxOp, overload: Type, args: &[Value]) -> Value;

    /// The argument for a parameter that a call does not use. No other argument may be undefined.
    fn absent(&mut self) -> Value;

    /// A lane of a vector, looking through constants and `construct`s.
    fn part(&mut self, vector: Value, lane: u32) -> Value;

    /// Every lane of a vector.
    fn parts(&mut self, vector: Value) -> Values;

    /// A scalar as another type: the same bits between an integer and a float, else the same unsigned number.
    fn coerce(&mut self, value: Value, to: Type) -> Value;

    /// A 64-bit value from its low and high words.
    fn join_words(&mut self, ty: Type, words: [Value; 2]) -> Value;

    /// The low and high words of a 64-bit value.
    fn split_words(&mut self, value: Value) -> [Value; 2];

    /// `index * stride + rest`, with nothing written for a constant index, a stride of one or no rest.
    fn scaled_sum(&mut self, index: Value, stride: u32, rest: Value) -> Value;
}

impl Build for Builder<'_> {
    fn call(&mut self, op: DxOp, overload: Type, args: &[Value]) -> Value {
        let machine = match (op.info().attribute, op.info().stages) {
            (Attribute::Writes | Attribute::NoDuplicate, _) => Op::MachineEffect,
            (Attribute::Wave, _) | (_, Stages::Derivatives) => Op::MachineConvergent,
            (Attribute::ReadOnly, _) => Op::MachineGuarded,
            (Attribute::ReadNone, _) => Op::Machine,
        };
        self.call_as(machine, op, overload, args)
    }

    fn call_as(&mut self, machine: Op, op: DxOp, overload: Type, args: &[Value]) -> Value {
        debug_assert_eq!(args.len(), op.info().params.len(), "{op:?}");
        let overload = overload.signless().element();
        let ty = match op.info().result {
            Slot::Void => Type::VOID,
            Slot::I1 => Type::BOOL,
            Slot::I8 | Slot::I32 => Type::U32,
            Slot::F32 => Type::F32,
            Slot::T => overload,
            Slot::ResRet | Slot::CBufRet => overload.with_lanes(4),
            Slot::Dimensions | Slot::FourI32 => Type::U32.with_lanes(4),
            Slot::SplitDouble => Type::U32.with_lanes(2),
            Slot::Handle | Slot::Binding | Slot::Properties | Slot::Resource => {
                self.module.types.intern(TypeData::Sampler)
            }
        };
        let overload = overload.scalar().filter(|_| !op.info().overloads.is_empty());
        self.push(machine, ty, Call { op, overload }.pack(), args)
    }

    fn absent(&mut self) -> Value {
        let handle = self.module.types.intern(TypeData::Sampler);
        self.undef(handle)
    }

    fn part(&mut self, vector: Value, lane: u32) -> Value {
        let ty = self.type_of(vector);
        if !ty.is_vector() {
            return vector;
        }
        let found = match vector.as_const() {
            Some(id) => self.module.constants.part(id, lane, ty.element()).map(Value::from),
            None if self.body[vector].op == Op::Splat => Some(self.body.args(vector)[0]),
            None => (self.body.matches(vector, Op::Construct))
                .filter(|parts| parts.len() == ty.lanes() as usize)
                .and_then(|parts| parts.get(lane as usize).copied()),
        };
        found.unwrap_or_else(|| self.lane(vector, lane))
    }

    fn parts(&mut self, vector: Value) -> Values {
        (0..self.type_of(vector).lanes()).map(|lane| self.part(vector, lane)).collect()
    }

    fn coerce(&mut self, value: Value, to: Type) -> Value {
        let (from, to) = (self.type_of(value), to.signless());
        match self.module.known(value) {
            _ if from == to => value,
            Some(bits) if to != Type::BOOL => self.bits(to, bits),
            _ if to == Type::BOOL => build!(self, (INe a 0), value),
            _ if from == Type::BOOL => self.term(&const { shirr_ir::term!((Select a 1 0)) }, to, &[value]),
            _ => self.push(if from.is_int() && to.is_int() { Op::UConvert } else { Op::Bitcast }, to, 0, &[value]),
        }
    }

    fn join_words(&mut self, ty: Type, words: [Value; 2]) -> Value {
        if ty.is_float() {
            return self.call(DxOp::MakeDouble, ty, &words);
        }
        build!(self, (Or [U64 (UConvert a)] (Shl [U64 (UConvert b)] 32)), words[0], words[1])
    }

    fn split_words(&mut self, value: Value) -> [Value; 2] {
        if self.type_of(value).is_float() {
            let words = self.call(DxOp::SplitDouble, Type::F64, &[value]);
            return [0, 1].map(|lane| self.lane(words, lane));
        }
        [value, build!(self, (UShr a 32), value)].map(|word| self.convert(Op::UConvert, Scalar::U32, word))
    }

    fn scaled_sum(&mut self, index: Value, stride: u32, rest: Value) -> Value {
        let scaled = match self.module.known(index) {
            Some(index) => self.u32((index as u32).wrapping_mul(stride)),
            None if stride == 1 => index,
            None => build!(self, (IMul a b), index, self.u32(stride)),
        };
        match (self.module.known(scaled), self.module.known(rest)) {
            (Some(a), Some(b)) => self.u32((a + b) as u32),
            (Some(0), _) => rest,
            (_, Some(0)) => scaled,
            _ => self.op(Op::IAdd, &[rest, scaled]),
        }
    }
}
