//! Anything that can apply ops to values: a builder, an evaluator, an e-graph, a scalarizer.

use smallvec::SmallVec;

use crate::{Kind, Meaning, Number, Op, Scalar, Term, Type, Value};

/// Applies ops to scalars, vectors and matrices. What a [`Value`] stands for is up to the implementation.
///
/// Ops that the table defines by other ops are written against this trait, so that one definition serves folding,
/// interpretation and lowering.
pub trait Algebra {
    /// The value of `op` on `args`.
    fn apply(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Value;

    /// A known value.
    fn constant(&mut self, number: &Number) -> Value;

    /// The type of a value.
    fn type_of(&self, value: Value) -> Type;

    /// Applies an op whose result type follows from its operands.
    ///
    /// # Panics
    /// If it does not, as for a conversion.
    #[inline]
    fn op(&mut self, op: Op, args: &[Value]) -> Value {
        let ty = op.result_type(|index| Some(self.type_of(args[index]))).expect("an op that implies its type");
        self.apply(op, ty, 0, args)
    }

    /// Converts each lane to `scalar` with a conversion op.
    fn convert(&mut self, op: Op, scalar: Scalar, value: Value) -> Value {
        self.apply(op, self.type_of(value).with_scalar(scalar), 0, &[value])
    }

    /// A constant with these bits in every lane.
    fn bits(&mut self, ty: Type, bits: u64) -> Value {
        self.constant(&Number::splat(ty, bits))
    }

    /// A 32-bit integer constant.
    fn u32(&mut self, value: u32) -> Value {
        self.bits(Type::U32, value.into())
    }

    /// A constant with this number in every lane.
    fn literal(&mut self, ty: Type, number: f64) -> Value {
        self.bits(ty, ty.scalar().map_or(0, |scalar| scalar.encode(number)))
    }

    /// A lane of a vector or a column of a matrix. A scalar is its own every lane.
    fn lane(&mut self, value: Value, index: u32) -> Value {
        match self.type_of(value) {
            ty if ty.is_matrix() => self.apply(Op::Extract, ty.column(), index, &[value]),
            ty if ty.is_vector() => self.apply(Op::Extract, ty.element(), index, &[value]),
            _ => value,
        }
    }

    /// A scalar in every lane of `ty`.
    fn splat(&mut self, ty: Type, scalar: Value) -> Value {
        if ty.is_vector() { self.apply(Op::Splat, ty, 0, &[scalar]) } else { scalar }
    }

    /// A vector from its lanes or a matrix from its columns. A scalar is its one lane.
    fn construct(&mut self, ty: Type, parts: &[Value]) -> Value {
        if ty.is_scalar() { parts[0] } else { self.apply(Op::Construct, ty, 0, parts) }
    }

    /// Applies the table's definition of `op` by simpler ops, if it has one.
    fn expand(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Option<Value>
    where
        Self: Sized,
    {
        match op.info().meaning {
            Meaning::Term(term) => Some(self.term(term, ty, args)),
            Meaning::Built(build) => Some(build(self, ty, imm, args)),
            Meaning::Lane(_) | Meaning::Elsewhere => None,
        }
    }

    /// Builds `term`, with `variables` by slot. It has type `expected`, unless its operands say otherwise.
    fn term(&mut self, term: &Term, expected: Type, variables: &[Value]) -> Value {
        let (op, imm, operands) = match *term {
            Term::Variable(slot) => return variables[usize::from(slot)],
            Term::Literal(number) => return self.literal(expected, number),
            Term::Width => return self.bits(expected, expected.scalar().map_or(0, Scalar::bits).into()),
            Term::Typed(scalar, inner) => return self.term(inner, expected.with_scalar(scalar), variables),
            Term::Apply(op, imm, operands) => (op, imm, operands),
        };
        let infer = |term: &Term| term.infer(&|slot| self.type_of(variables[usize::from(slot)]));
        let ty = infer(term).unwrap_or(expected);
        let info = op.info();
        let shared = match info.result {
            Kind::Same => ty,
            _ => operands.iter().find_map(infer).unwrap_or(ty),
        };
        let args: SmallVec<Value, 4> = (operands.iter().enumerate())
            .map(|(index, operand)| self.term(operand, op.operand_type(index, ty, shared), variables))
            .collect();
        match op {
            Op::Splat => self.splat(ty, args[0]),
            Op::Dot if shared.is_scalar() => self.apply(Op::FMul, ty, imm, &args),
            _ => self.apply(op, ty, imm, &args),
        }
    }
}
