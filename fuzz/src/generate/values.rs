//! Types, constants, and finding or making a value of a given type.

use shirr::ir::{Algebra, Constant, Flags, Number, Op, Scalar, Shuffle, Type, TypeData, Value};

use super::{Generator, Known, Profile};

/// A lane at which something tends to change, or now and then any lane, as `entropy` decides.
pub(super) fn interesting(scalar: Scalar, profile: Profile, entropy: u64) -> u64 {
    let (kind, rest) = (entropy % 16, entropy / 16);
    let bit = 1 << (rest % u64::from(scalar.bits()));
    if scalar.is_float() {
        let special = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 1e30, 1e-30, f64::NAN, -0.0];
        return scalar.encode(match kind {
            0..6 => [1.0, 0.0, 2.0, -1.0, 0.5, 3.0, 4.0, -2.0][rest as usize % 8],
            6..9 if profile == Profile::Interpreter => special[rest as usize % 8],
            6..11 => (rest % 33) as f64 / 4.0 - 3.0,
            _ => (rest % 4001) as f64 / 777.0 - 2.0,
        });
    }
    scalar.mask()
        & match kind {
            0..3 => rest % 3,
            3..7 => rest % 10,
            7 => rest % 70,
            8 | 9 => bit,
            10 | 11 => bit - 1,
            12 => !(bit - 1),
            13 => (rest % 4 + 1).wrapping_neg(),
            14 => (scalar.mask() >> 1) + rest % 2,
            _ => rest.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 3,
        }
}

impl Generator<'_, '_> {
    pub(super) fn lanes(&mut self) -> u32 {
        self.choices.pick(&[1, 1, 1, 1, 2, 3, 4])
    }

    pub(super) fn integer(&mut self) -> Scalar {
        self.choices.pick(&self.plan.integers)
    }

    pub(super) fn float(&mut self) -> Option<Scalar> {
        (!self.plan.floats.is_empty()).then(|| self.choices.pick(&self.plan.floats))
    }

    /// A scalar or vector type.
    pub(super) fn numeric_type(&mut self) -> Type {
        let scalar = match self.choices.below(8) {
            0..4 => None,
            4..7 => self.float(),
            _ => Some(Scalar::Bool),
        };
        Type::vector(scalar.unwrap_or_else(|| self.integer()), self.lanes())
    }

    pub(super) fn matrix_type(&mut self) -> Option<Type> {
        let (rows, columns) = (2 + self.choices.below(3), 2 + self.choices.below(3));
        let columns = if self.choices.one_in(2) { columns } else { rows };
        (self.plan.has_matrices && !self.plan.floats.is_empty())
            .then_some(Type::matrix(Type::F32.with_lanes(rows), columns))
    }

    /// Any type that a local variable may have.
    pub(super) fn any_type(&mut self) -> Type {
        self.nested_type(2)
    }

    fn nested_type(&mut self, array_depth: u32) -> Type {
        match self.choices.below(10) {
            0..7 => self.numeric_type(),
            7 => self.matrix_type().unwrap_or(Type::U32),
            8 if array_depth > 0 => {
                let (element, length) = (self.nested_type(array_depth - 1), 1 + self.choices.below(4));
                let length = Some(self.out.module.constants.u32(length));
                self.out.module.types.intern(TypeData::Array { element, length, stride: None })
            }
            _ => {
                let pair = self.global("scratch");
                self.out.pointee(pair).1
            }
        }
    }

    pub(super) fn parts(&self, ty: Type) -> Vec<Type> {
        crate::parts(self.out.module, ty)
    }

    pub(super) fn constant(&mut self, ty: Type) -> Value {
        let Some(scalar) = ty.scalar() else {
            let parts = self.parts(ty).into_iter().filter_map(|part| self.constant(part).as_const()).collect();
            return self.out.module.constants.intern(ty, Constant::Composite(parts)).into();
        };
        let lane = |choices: &mut super::Choices| interesting(scalar, self.plan.profile, choices.bits(2));
        let mut number = Number::splat(ty, lane(self.choices));
        if !ty.is_scalar() && (ty.is_matrix() || self.choices.one_in(2)) {
            number.bits.iter_mut().for_each(|bits| *bits = lane(self.choices));
        }
        self.out.constant(&number)
    }

    pub(super) fn is_same_everywhere(&self, value: Value) -> bool {
        !value.is_local() || self.values.iter().any(|known| known.value == value && known.is_uniform)
    }

    /// Offers a value to later instructions.
    pub(super) fn offer(&mut self, value: Value, is_uniform: bool) -> Value {
        self.values.push(Known { value, is_uniform });
        value
    }

    /// Applies an op whose value follows from its operands, and offers the result.
    pub(super) fn derive(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Value {
        let (value, is_uniform) =
            (self.out.apply(op, ty, imm, args), args.iter().all(|&arg| self.is_same_everywhere(arg)));
        if let Some(odds) = self.plan.relaxed_odds.filter(|_| ty.scalar() == Some(Scalar::F32)) {
            self.out.body[value].flags.set(Flags::RELAXED, self.choices.one_in(odds));
            // The line tells which precision whatever is made of this must have.
            self.out.body.origin_mut(value).line = self.new_line().into();
        }
        self.offer(value, is_uniform)
    }

    /// A visible value whose type passes a test.
    pub(super) fn existing(&mut self, fits: impl Fn(Type) -> bool) -> Option<Value> {
        let out = &self.out;
        self.choices.recent(self.values.iter().map(|known| known.value).filter(|&value| fits(out.type_of(value))))
    }

    /// Some value of this type.
    pub(super) fn value(&mut self, ty: Type) -> Value {
        let ty = ty.signless();
        match self.choices.below(16) {
            0..12 => self.existing(|other| other == ty).unwrap_or_else(|| self.make(ty)),
            12 => self.make(ty),
            _ => self.constant(ty),
        }
    }

    /// Builds a value from values of simpler types. There is always a visible `u32`.
    fn make(&mut self, ty: Type) -> Value {
        if !ty.is_scalar() {
            if ty.is_vector() && self.choices.one_in(4) {
                let lane = self.value(ty.element());
                return self.derive(Op::Splat, ty, 0, &[lane]);
            }
            let parts: Vec<_> = self.parts(ty).into_iter().map(|part| self.value(part)).collect();
            return self.derive(Op::Construct, ty, 0, &parts);
        }
        let float = self.existing(|other| ty.is_float() && other.is_float() && other.is_scalar() && other != ty);
        let word = self.existing(|other| other == Type::U32).unwrap_or(self.id);
        match float {
            Some(float) => self.derive(Op::FConvert, ty, 0, &[float]),
            None if ty == Type::U32 => word,
            None if ty.is_int() => self.derive(Op::SConvert, ty, 0, &[word]),
            None if ty.is_float() => {
                let modulus = self.out.u32(13);
                let small = self.derive(Op::URem, Type::U32, 0, &[word, modulus]);
                self.derive(Op::UToF, ty, 0, &[small])
            }
            None => self.condition(),
        }
    }

    /// A comparison that is likely to go both ways.
    pub(super) fn condition(&mut self) -> Value {
        let word = self.existing(|other| other == Type::U32).unwrap_or(self.id);
        let (word, bound) =
            if self.choices.one_in(3) { (self.id, 1 + self.choices.below(4)) } else { (word, self.choices.below(5)) };
        let [mask, bound] = [self.choices.pick(&[1, 3, 7, !0]), bound].map(|bits| self.out.u32(bits));
        let masked = self.derive(Op::And, Type::U32, 0, &[word, mask]);
        let op = self.choices.pick(&[Op::ULt, Op::IEq, Op::INe, Op::SLt, Op::ULe]);
        self.derive(op, Type::BOOL, 0, &[masked, bound])
    }

    /// A `u32` below `count`, as a constant or as scaffolding.
    pub(super) fn index(&mut self, count: u32) -> Value {
        if self.choices.below(3) != 2 {
            let index = self.choices.below(count);
            return self.out.u32(index);
        }
        let (op, bound) = match self.choices.below(3) {
            0 if count.is_power_of_two() => (Op::And, count - 1),
            1 => (Op::URem, count),
            _ => (Op::UMin, count - 1),
        };
        let args = [self.value(Type::U32), self.out.u32(bound)];
        let index = self.derive(op, Type::U32, 0, &args);
        self.named("index", index)
    }

    /// Takes a composite apart, or puts one together with another part.
    pub(super) fn rearrange(&mut self) {
        let Some(whole) = self.existing(|ty| !ty.is_scalar()) else { return };
        let ty = self.out.type_of(whole);
        let parts = self.parts(ty);
        let at = self.choices.below(parts.len() as u32);
        let part = parts[at as usize];
        let (op, result, imm, args) = match self.choices.below(if ty.is_vector() { 8 } else { 3 }) {
            0 | 1 => (Op::Extract, part, at, vec![whole]),
            2 => (Op::Insert, ty, at, vec![whole, self.value(part)]),
            3 => (Op::ExtractDynamic, part, 0, vec![whole, self.index(ty.lanes())]),
            4 => (Op::InsertDynamic, ty, 0, vec![whole, self.value(part), self.index(ty.lanes())]),
            5 if ty.lanes() < 4 => (Op::Construct, ty.with_lanes(ty.lanes() + 1), 0, vec![whole, self.value(part)]),
            _ => {
                let [other, lanes] = [(); 2].map(|()| 2 + self.choices.below(3));
                let sources = Shuffle::new((0..lanes).map(|_| Some(self.choices.below(ty.lanes() + other))));
                (Op::Shuffle, ty.with_lanes(lanes), sources.0, vec![whole, self.value(ty.with_lanes(other))])
            }
        };
        self.derive(op, result, imm, &args);
    }
}
