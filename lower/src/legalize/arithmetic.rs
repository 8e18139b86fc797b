//! Arithmetic on any type, as the target's own ops on scalars.

use shirr_ir::{Algebra, Flags, Kind, Meaning, Number, Op, Scalar, Shuffle, Traits, Type, Value, error, evaluate};
use smallvec::SmallVec;

use super::portable;
use super::values::{Legalizer, Values};

impl Algebra for Legalizer<'_, '_, '_, '_> {
    fn apply(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Value {
        if !op.is(Traits::LANEWISE) {
            return self.across_lanes(op, ty, imm, args);
        }
        if ty.is_scalar() {
            return self.scalar_op(op, ty, imm, args);
        }
        let mut operands = Values::from(args);
        let parts = self.tabulate(ty, |this, index, part| {
            for (operand, &arg) in operands.iter_mut().zip(args) {
                *operand = if this.type_of(arg).is_scalar() { arg } else { this.part(arg, index) };
            }
            this.apply(op, part.signless(), imm, &operands)
        });
        parts.unwrap_or_else(|| self.scalar_op(op, ty, imm, args))
    }

    fn constant(&mut self, number: &Number) -> Value {
        self.out.constant(number)
    }

    #[inline]
    fn type_of(&self, value: Value) -> Type {
        self.stand_in(value).map_or_else(|| self.out.type_of(value), |(ty, _)| ty)
    }
}

impl Legalizer<'_, '_, '_, '_> {
    /// An op that moves or mixes lanes.
    fn across_lanes(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Value {
        let tabulated = match op {
            Op::Extract => return self.part(args[0], imm),
            Op::CopyLogical => return args[0],
            Op::Construct if ty.is_vector() => {
                let mut lanes = Values::new();
                args.iter().for_each(|&arg| self.flatten(arg, &mut lanes));
                return self.composite(ty, &lanes);
            }
            Op::Construct => return self.composite(ty, args),
            Op::Splat => self.tabulate(ty, |_, _, _| args[0]),
            Op::Insert => {
                self.tabulate(ty, |this, index, _| if index == imm { args[1] } else { this.part(args[0], index) })
            }
            Op::Shuffle => {
                let split = self.type_of(args[0]).lanes();
                self.tabulate(ty, |this, lane, ty| match Shuffle(imm).source(lane) {
                    Some(source) if source < split => this.part(args[0], source),
                    Some(source) => this.part(args[1], source - split),
                    None => this.out.undef(ty),
                })
            }
            Op::ExtractDynamic => {
                Some((1..self.type_of(args[0]).lanes()).fold(self.part(args[0], 0), |other, lane| {
                    let picked = self.part(args[0], lane);
                    self.select_at(args[1], lane, picked, other)
                }))
            }
            Op::InsertDynamic => self.tabulate(ty, |this, lane, _| {
                let old = this.part(args[0], lane);
                this.select_at(args[2], lane, args[1], old)
            }),
            _ if self.shared.target.is_native(op, ty, self.type_of(args[0])) => {
                let args: Values = args.iter().map(|&arg| self.materialize(arg)).collect();
                let whole = self.out.push(op, ty, imm, &args);
                Some(self.take_apart(whole))
            }
            _ => self.expand(op, ty, imm, args),
        };
        tabulated.unwrap_or_else(|| self.lacks(op, ty, args[0]))
    }

    /// `yes` if `index` is `lane`, and otherwise `no`.
    fn select_at(&mut self, index: Value, lane: u32, yes: Value, no: Value) -> Value {
        let lane = self.bits(self.type_of(index), lane.into());
        let is_picked = self.op(Op::IEq, &[index, lane]);
        self.op(Op::Select, &[is_picked, yes, no])
    }

    /// A lanewise op on scalars, or a `select` of pointers or handles.
    fn scalar_op(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Value {
        let operand = self.type_of(args[usize::from(op == Op::Select)]);
        match (op, self.out.module.known(args[0])) {
            (Op::Select, Some(condition)) => return args[if condition == 0 { 2 } else { 1 }],
            (Op::Select, _) if !ty.is_scalar() => {
                let args = [args[0], self.materialize(args[1]), self.materialize(args[2])];
                return self.out.push(op, ty, imm, &args);
            }
            (Op::UConvert | Op::SConvert | Op::FConvert | Op::Bitcast, _) if operand == ty => return args[0],
            (_, Some(_)) => {
                if let Some(folded) = self.fold(op, ty, imm, args) {
                    return folded;
                }
            }
            _ => {}
        }
        if self.shared.target.is_native(op, ty, operand) {
            return self.out.push(op, ty, imm, args);
        }
        (self.expand(op, ty, imm, args))
            .or_else(|| self.build_portably(op, ty, operand, args))
            .or_else(|| self.widen(op, ty, imm, args))
            .unwrap_or_else(|| self.lacks(op, ty, args[0]))
    }

    fn fold(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Option<Value> {
        let number = |arg: &Value| self.out.module.constants.as_number(arg.as_const()?);
        let numbers: SmallVec<Number, 4> = args.iter().map(number).collect::<Option<_>>()?;
        let result = evaluate(op, ty, imm, &numbers.iter().collect::<SmallVec<_, 4>>())?;
        Some(self.constant(&result))
    }

    fn build_portably(&mut self, op: Op, ty: Type, operand: Type, args: &[Value]) -> Option<Value> {
        let recipe = portable::recipe(op, operand.scalar()?)?;
        let mut variables = SmallVec::<Value, 12>::from([args[0]; 4]);
        for (slot, (&arg, &kind)) in args.iter().zip(op.info().operands).enumerate() {
            variables[slot] = if kind == Kind::Index { self.apply(Op::UConvert, operand, 0, &[arg]) } else { arg };
        }
        let flags = self.out.flags;
        self.out.flags.set(Flags::PRECISE, flags.contains(Flags::PRECISE) || (recipe.is_exact && operand.is_float()));
        self.out.flags.remove(Flags::RELAXED);
        for step in recipe.steps {
            let result = self.term(step, ty, &variables);
            variables.push(result);
        }
        self.out.flags = flags;
        let result = variables.pop()?;
        Some(if ty.is_int() { self.apply(Op::SConvert, ty, 0, &[result]) } else { result })
    }

    /// Computes at 32 bits what the target lacks at 8 or 16.
    fn widen(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Option<Value> {
        let wide = |ty: Type| match ty.scalar() {
            Some(Scalar::U8 | Scalar::U16) => Type::U32,
            Some(Scalar::F16) => Type::F32,
            _ => ty,
        };
        let is_signed =
            matches!(op, Op::SDiv | Op::SRem | Op::SShr | Op::SLt | Op::SLe | Op::SToF | Op::SConvert | Op::Ldexp);
        let resize =
            |ty: Type| if ty.is_float() { Op::FConvert } else { [Op::UConvert, Op::SConvert][usize::from(is_signed)] };
        let from = self.type_of(args[0]);
        let is_narrow = wide(ty) != ty || args.iter().any(|&arg| wide(self.type_of(arg)) != self.type_of(arg));
        let is_own_means =
            matches!(op, Op::UConvert | Op::SConvert | Op::FConvert) && (wide(from) == ty || wide(ty) == from);
        if !is_narrow || is_own_means || op == Op::Bitcast || !matches!(op.info().meaning, Meaning::Lane(_)) {
            return None;
        }
        let widened = |&arg: &Value| {
            let to = wide(self.type_of(arg));
            if to.is_bool() { arg } else { self.apply(resize(to), to, 0, &[arg]) }
        };
        let args: Values = args.iter().map(widened).collect();
        let result = self.apply(op, wide(ty), imm, &args);
        let narrow = if ty.is_float() { Op::FConvert } else { Op::UConvert };
        Some(if wide(ty) == ty {
            result
        } else {
            self.apply(narrow, ty, if ty.is_float() { imm } else { 0 }, &[result])
        })
    }

    fn lacks(&mut self, op: Op, ty: Type, operand: Value) -> Value {
        let bits = self.type_of(operand).scalar().map_or(0, Scalar::bits);
        self.fail(ty, error!(Unsupported, "`{}` of {bits}-bit values, which this target lacks", op.name()))
    }
}
