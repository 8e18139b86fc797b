//! Arithmetic, from the rows of the op table and from the patterns of the rewrite rules.

use shirr::ir::{
    Algebra, Effect, Flags, Kind, Meaning, Number, Op, Scalar, Spelling, Term, Type, VARIABLES, Value, evaluate,
};
use shirr_rewrite::{FIRST_CONSTANT_SLOT, rules};

use super::{Generator, Profile};

/// Ops that real shaders are full of, and that are drawn more often.
const COMMON: &[Op] = {
    use Op::*;
    &[
        IAdd, IAdd, ISub, IMul, And, Or, Xor, Shl, UShr, SShr, Select, Select, ULt, IEq, SLt, UMin, FAdd, FAdd, FSub,
        FMul, FMul, FLt, FEq, IsNan,
    ]
};

/// Whether Vulkan has this op for lanes of this type.
fn is_allowed(op: Op, scalar: Scalar) -> bool {
    use Op::*;
    match op {
        UBitExtract | SBitExtract | BitInsert | BitReverse | BitCount | LowestBit | UHighestBit | SHighestBit
        | Quantize => scalar.bits() == 32,
        SDot | UDot | SUDot => scalar.bits() == 32,
        _ if (Exp2..=Atanh).contains(&op) => scalar.bits() <= 32,
        _ => true,
    }
}

/// Whether devices stray further from this op's value than a comparison allows for.
fn is_loose(op: Op) -> bool {
    matches!(op, Op::Round | Op::Asin | Op::Acos | Op::Sinh | Op::Tanh | Op::Asinh | Op::Acosh | Op::Atanh)
}

impl Generator<'_, '_> {
    /// Computes one op on visible values.
    pub(super) fn compute(&mut self) {
        let op = if self.choices.one_in(2) { self.choices.pick(Op::ALL) } else { self.choices.pick(COMMON) };
        if let Some(ty) = self.result_type(op) {
            self.operation(op, ty, &[], &mut [None; VARIABLES.len()]);
        }
    }

    /// Computes something that a rewrite rule matches, or nearly does.
    pub(super) fn pattern(&mut self) {
        let all: Vec<_> = rules::ALL.iter().flat_map(|set| set.rules).collect();
        let mut term = &self.choices.pick(&all).from;
        while let Term::Typed(_, inner) = term {
            term = inner;
        }
        if let Term::Apply(op, _, operands) = *term
            && let Some(ty) = self.result_type(op)
        {
            self.operation(op, ty, operands, &mut [None; VARIABLES.len()]);
        }
    }

    /// Computes an earlier op again, perhaps with one other operand.
    pub(super) fn repeat(&mut self) {
        let body = &self.out.body;
        let is_pure = |&value: &Value| matches!(body[value].op.effect(), Effect::Speculatable | Effect::Guarded);
        let is_visible = |arg: &Value| !arg.is_local() || self.values.iter().any(|known| known.value == *arg);
        let Some(old) =
            self.choices.recent(body.values().filter(is_pure).filter(|&value| body.args(value).iter().all(is_visible)))
        else {
            return;
        };
        let (inst, mut args) = (body[old], body.args(old).to_vec());
        if matches!(inst.op.info().meaning, Meaning::Elsewhere) {
            return;
        }
        if self.choices.one_in(2) {
            let at = self.choices.below(args.len() as u32) as usize;
            args[at] = self.value(self.out.type_of(args[at]));
        }
        self.apply_safely(inst.op, inst.ty, args);
    }

    /// A type that the op is likely to be able to give.
    fn result_type(&mut self, op: Op) -> Option<Type> {
        let info = op.info();
        let kind = if matches!(info.result, Kind::Same | Kind::Element) {
            *info.operands.get(usize::from(op == Op::Select))?
        } else {
            info.result
        };
        let lanes = if matches!(info.result, Kind::Element | Kind::Index) { 1 } else { self.lanes() };
        Some(match (op, kind) {
            (Op::Cross, _) => Type::vector(self.float()?, 3),
            (Op::Determinant, _) => self.matrix_type()?.element(),
            (Op::MatrixTimesVector | Op::VectorTimesMatrix, _) => self.matrix_type()?.column(),
            (Op::MatrixTimesScalar | Op::MatrixTimesMatrix | Op::OuterProduct | Op::Transpose | Op::Inverse, _) => {
                self.matrix_type()?
            }
            (_, Kind::Fixed(ty)) => ty,
            (_, Kind::Float) => Type::vector(self.float()?, lanes),
            (_, Kind::Bits) if self.choices.one_in(3) => Type::BOOL.with_lanes(lanes),
            (_, Kind::Int | Kind::Index | Kind::Bits) => Type::vector(self.integer(), lanes),
            (_, Kind::Bool) => Type::BOOL.with_lanes(lanes),
            (Op::Select, _) if self.plan.version >= 4 => self.any_type(),
            _ => self.numeric_type(),
        })
    }

    /// The types of operands from which an op of the table gives `ty`.
    fn operand_types(&mut self, op: Op, ty: Type) -> Option<Vec<Type>> {
        let info = op.info();
        let is_arithmetic = !matches!(info.meaning, Meaning::Elsewhere) && info.spelling != Spelling::Machine;
        let is_dot = matches!(op, Op::SDot | Op::UDot | Op::SUDot);
        if op == Op::Splat && ty.is_vector() {
            return Some(vec![ty.element()]);
        } else if !is_arithmetic
            || (is_loose(op) && self.plan.profile == Profile::Device)
            || (is_dot && self.plan.version < 6)
        {
            return None;
        } else if info.operands[0] == Kind::Any && op != Op::Copy {
            return self.irregular_operand_types(op, ty);
        }
        let first = info.operands[usize::from(op == Op::Select)];
        let lanes = if info.result == Kind::Element { 2 + self.choices.below(3) } else { ty.lanes() };
        let main = match (info.result, first) {
            (Kind::Same, _) => ty,
            (Kind::Element, _) => Type::vector(ty.scalar()?, lanes),
            (_, Kind::Fixed(fixed)) => fixed,
            (_, Kind::Float) => Type::vector(self.float()?, lanes),
            _ => Type::vector(self.integer(), lanes),
        };
        let fits = |kind: Kind, other: Type| match kind {
            Kind::Int => other.is_int(),
            Kind::Float => other.is_float(),
            Kind::Bool => other.is_bool(),
            Kind::Bits => other.is_int() || other.is_bool(),
            Kind::Element => other.is_scalar(),
            Kind::Index => other == Type::U32,
            Kind::Fixed(fixed) => other == fixed,
            _ => true,
        };
        let is_right = match op {
            Op::UConvert | Op::SConvert | Op::FConvert => main != ty,
            Op::BitCount | Op::Exponent => ty.element() == Type::U32,
            Op::Cross => ty.lanes() == 3,
            Op::Select => ty.is_numeric() || self.plan.version >= 4,
            _ => true,
        };
        let operand = |kind: &Kind| match *kind {
            Kind::Bool => Type::BOOL.with_lanes(if main.is_numeric() { main.lanes() } else { 1 }),
            Kind::Int if !main.is_int() => main.with_scalar(Scalar::U32),
            Kind::Element => main.element(),
            Kind::Index => Type::U32,
            _ => main,
        };
        let is_valid = is_right
            && fits(first, main)
            && fits(info.result, ty)
            && main.scalar().is_none_or(|scalar| is_allowed(op, scalar));
        is_valid.then(|| info.operands.iter().map(operand).collect())
    }

    fn irregular_operand_types(&mut self, op: Op, ty: Type) -> Option<Vec<Type>> {
        let (scalar, inner) = (ty.scalar()?, 2 + self.choices.below(3));
        if let Op::Bitcast | Op::Repack = op {
            let total = scalar.bits() * ty.lanes();
            let keeps_lanes = op == Op::Bitcast;
            let fits = |other: &&Scalar| {
                **other != scalar
                    && total.is_multiple_of(other.bits())
                    && total / other.bits() <= 4
                    && (other.bits() == scalar.bits()) == keeps_lanes
            };
            // Devices flush the subnormal numbers that most small integers would be.
            let is_safe = !scalar.is_float() || self.plan.profile == Profile::Interpreter;
            let other = self.choices.recent(self.plan.integers.iter().chain(&self.plan.floats).filter(fits))?;
            return (is_safe && ty.is_numeric() && !ty.is_bool())
                .then(|| vec![Type::vector(*other, total / other.bits())]);
        }
        let shape = (scalar == Scalar::F32).then_some((ty.lanes(), ty.columns()))?;
        let matrix = |rows: u32, columns: u32| Type::matrix(Type::F32.with_lanes(rows), columns);
        Some(match (op, shape) {
            (Op::Determinant, (1, 1)) => vec![matrix(inner, inner)],
            (Op::MatrixTimesVector, (rows @ 2.., 1)) => vec![matrix(rows, inner), ty.with_lanes(inner)],
            (Op::VectorTimesMatrix, (rows @ 2.., 1)) => vec![ty.with_lanes(inner), matrix(inner, rows)],
            (Op::MatrixTimesScalar, (_, 2..)) => vec![ty, Type::F32],
            (Op::MatrixTimesMatrix, (rows, columns @ 2..)) => vec![matrix(rows, inner), matrix(inner, columns)],
            (Op::OuterProduct, (_, columns @ 2..)) => vec![ty.column(), ty.with_lanes(columns)],
            (Op::Transpose, (rows, columns @ 2..)) => vec![matrix(columns, rows)],
            (Op::Inverse, (rows, columns @ 2..)) if rows == columns => vec![ty],
            _ => return None,
        })
    }

    /// The op with a result of type `ty`, on operands that follow the given terms as far as there are any.
    fn operation(&mut self, op: Op, ty: Type, terms: &[Term], bound: &mut [Option<Value>]) -> Option<Value> {
        let types = self.operand_types(op, ty)?;
        let operand = |(index, ty): (usize, Type)| {
            terms.get(index).and_then(|term| self.instance(term, ty, bound)).unwrap_or_else(|| self.value(ty))
        };
        let args = types.into_iter().enumerate().map(operand).collect();
        Some(self.apply_safely(op, ty, args))
    }

    fn instance(&mut self, term: &Term, ty: Type, bound: &mut [Option<Value>]) -> Option<Value> {
        match *term {
            _ if self.choices.one_in(16) => None,
            Term::Variable(slot) => {
                let earlier = bound[usize::from(slot)].filter(|&value| self.out.type_of(value) == ty);
                let value = earlier
                    .unwrap_or_else(|| if slot >= FIRST_CONSTANT_SLOT { self.constant(ty) } else { self.value(ty) });
                Some(*bound[usize::from(slot)].insert(value))
            }
            Term::Literal(_) | Term::Width => ty.scalar().map(|_| self.out.term(term, ty, &[])),
            Term::Typed(_, inner) => self.instance(inner, ty, bound),
            Term::Apply(op, _, terms) => self.operation(op, ty, terms, bound),
        }
    }

    /// An op that only serves to keep an operand in range. On constants, it is folded.
    fn limit(&mut self, op: Op, args: &[Value]) -> Value {
        let ty = self.out.type_of(args[usize::from(op == Op::Select)]);
        let ty = if op.info().result == Kind::Bool { ty.with_scalar(Scalar::Bool) } else { ty };
        let numbers: Option<Vec<Number>> =
            args.iter().map(|arg| self.out.module.constants.as_number(arg.as_const()?)).collect();
        match numbers.and_then(|numbers| evaluate(op, ty, 0, &numbers.iter().collect::<Vec<_>>())) {
            Some(number) => self.out.constant(&number),
            None => self.derive(op, ty, 0, args),
        }
    }

    fn limit_by(&mut self, op: Op, value: Value, number: f64) -> Value {
        let bound = self.out.literal(self.out.type_of(value), number);
        self.limit(op, &[value, bound])
    }

    /// Moves operands into the range on which the op is defined.
    fn make_safe(&mut self, op: Op, ty: Type, args: &mut [Value]) {
        let (width, last) = (f64::from(ty.scalar().map_or(0, Scalar::bits)), args.len() - 1);
        match op {
            Op::Shl | Op::UShr | Op::SShr => args[1] = self.limit_by(Op::And, args[1], width - 1.0),
            Op::UDiv | Op::URem => args[1] = self.limit_by(Op::UMax, args[1], 1.0),
            Op::SDiv | Op::SRem | Op::SMod => {
                // Vulkan leaves remainders of negative numbers undefined.
                if op != Op::SDiv && self.plan.profile == Profile::Device {
                    (0..2).for_each(|at| args[at] = self.limit_by(Op::SMax, args[at], at as f64));
                }
                let above = self.limit_by(Op::IAdd, args[1], 1.0);
                let (is_unsafe, one) = (self.limit_by(Op::ULe, above, 1.0), self.out.literal(ty, 1.0));
                args[1] = self.limit(Op::Select, &[is_unsafe, one, args[1]]);
            }
            Op::UBitExtract | Op::SBitExtract | Op::BitInsert => {
                args[last - 1] = self.limit_by(Op::And, args[last - 1], 31.0);
                let whole = self.out.u32(32);
                let room = self.limit(Op::ISub, &[whole, args[last - 1]]);
                args[last] = self.limit(Op::UMin, &[args[last], room]);
            }
            Op::FToU | Op::FToS => {
                let low = self.limit_by(Op::NMax, args[0], if op == Op::FToU { 0.0 } else { -100.0 });
                args[0] = self.limit_by(Op::NMin, low, 100.0);
            }
            Op::Ldexp => args[1] = self.limit_by(Op::And, args[1], 3.0),
            Op::UClamp => args[2] = self.limit(Op::UMax, &[args[1], args[2]]),
            Op::SClamp => args[2] = self.limit(Op::SMax, &[args[1], args[2]]),
            Op::FClamp | Op::NClamp => args[2] = self.limit(Op::NMax, &[args[1], args[2]]),
            Op::SmoothStep => {
                let high = self.limit(Op::NMax, &[args[0], args[1]]);
                args[1] = self.limit_by(Op::FAdd, high, 1.0);
            }
            Op::Sqrt | Op::Rsqrt | Op::Log | Op::Log2 | Op::Pow | Op::Atan2 if self.plan.profile == Profile::Device => {
                let size = self.limit(Op::FAbs, &args[..1]);
                args[0] = self.limit_by(Op::NMax, size, 0.125);
            }
            _ => {}
        }
    }

    fn apply_safely(&mut self, op: Op, ty: Type, mut args: Vec<Value>) -> Value {
        self.make_safe(op, ty, &mut args);
        let value = self.derive(op, ty, 0, &args);
        let is_exact = matches!(op, Op::FAdd | Op::FSub | Op::FMul)
            || (op == Op::FDiv && self.plan.profile == Profile::Interpreter);
        if is_exact && self.choices.one_in(self.plan.precise_odds) {
            self.out.body[value].flags |= Flags::PRECISE;
        }
        value
    }
}
