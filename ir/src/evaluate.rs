//! The value of an op on known scalars, vectors and matrices. The folder and the interpreter share this.

use smallvec::SmallVec;

use crate::{Algebra, FloatControls, LaneInputs, Meaning, Op, Shuffle, Type, Value};

/// A known scalar, vector or matrix.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Number {
    /// Its type.
    pub ty: Type,
    /// The bits of each lane, zero-extended; column after column for a matrix.
    pub bits: SmallVec<u64, 4>,
}

impl Number {
    /// These bits, truncated, in every lane.
    #[inline]
    pub fn splat(ty: Type, bits: u64) -> Self {
        let mask = ty.scalar().map_or(0, |scalar| scalar.mask());
        Self { ty: ty.signless(), bits: smallvec::from_elem(bits & mask, (ty.lanes() * ty.columns()) as usize) }
    }

    /// The bits of each lane.
    #[inline]
    pub fn lanes(&self) -> &[u64] {
        &self.bits
    }
}

/// The value of `op` on operands of the right types.
///
/// `None` if some lane's result is undefined, as for a division by zero, or if the op is more than arithmetic.
pub fn evaluate(op: Op, ty: Type, imm: u32, args: &[&Number]) -> Option<Number> {
    let ty = ty.signless();
    let to = ty.scalar()?;
    let bits = match (op.info().meaning, op) {
        // Rounding in another direction is left to the target.
        (Meaning::Lane(_), _) if op.has_float_controls() && FloatControls(imm).rounding().is_some() => return None,
        (Meaning::Lane(lane), _) => {
            let from = args.first()?.ty.scalar()?;
            let mut bits = SmallVec::new();
            for index in 0..(ty.lanes() * ty.columns()) as usize {
                let mut inputs = LaneInputs { bits: [0; 4], types: [from; 4], to, imm };
                for (at, arg) in args.iter().enumerate() {
                    inputs.bits[at] = *arg.bits.get(index).unwrap_or(&arg.bits[0]);
                    inputs.types[at] = arg.ty.scalar()?;
                }
                bits.push(lane(&inputs)? & to.mask());
            }
            bits
        }
        (Meaning::Term(_) | Meaning::Built(_), _) => {
            let mut evaluator = Evaluator::default();
            let args: SmallVec<Value, 4> = args.iter().map(|number| evaluator.constant(number)).collect();
            let result = evaluator.expand(op, ty, imm, &args)?;
            return evaluator.take(result);
        }
        (_, Op::Splat) => Number::splat(ty, args[0].bits[0]).bits,
        (_, Op::Construct) => args.iter().flat_map(|arg| arg.lanes()).copied().collect(),
        (_, Op::Shuffle) => {
            let pick = |lane: u32| args.iter().flat_map(|arg| arg.lanes()).nth(lane as usize).copied();
            (0..ty.lanes()).map(|lane| pick(Shuffle(imm).source(lane)?)).collect::<Option<_>>()?
        }
        (_, Op::Extract | Op::ExtractDynamic) => {
            let index = args.get(1).map_or(imm.into(), |index| index.bits[0]);
            args[0].bits.chunks(ty.lanes() as usize).nth(index.try_into().ok()?)?.into()
        }
        (_, Op::Insert | Op::InsertDynamic) => {
            let index = args.get(2).map_or(imm.into(), |index| index.bits[0]);
            let mut bits = args[0].bits.clone();
            bits.chunks_mut(args[1].bits.len()).nth(index.try_into().ok()?)?.copy_from_slice(&args[1].bits);
            bits
        }
        _ => return None,
    };
    Some(Number { ty, bits })
}

/// The [`Algebra`] of known values.
#[derive(Debug, Default)]
pub struct Evaluator(Vec<(Type, Option<Number>)>);

impl Evaluator {
    /// What `value` came to, unless that is undefined.
    pub fn take(&mut self, value: Value) -> Option<Number> {
        self.0[value.index()].1.take()
    }

    fn record(&mut self, ty: Type, number: Option<Number>) -> Value {
        self.0.push((ty, number));
        Value::local(self.0.len() - 1)
    }
}

impl Algebra for Evaluator {
    fn apply(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Value {
        let known = |arg: &Value| self.0[arg.index()].1.as_ref();
        let number = match args {
            // An undefined operand that is not selected does no harm.
            [condition, yes, no] if op == Op::Select && known(yes).is_none() != known(no).is_none() => {
                let (wanted, defined) = known(yes).map_or((0, no), |_| (1, yes));
                known(condition).filter(|mask| mask.bits.iter().all(|&bit| bit == wanted)).and(known(defined)).cloned()
            }
            _ => args.iter().map(known).collect::<Option<SmallVec<_, 4>>>().and_then(|x| evaluate(op, ty, imm, &x)),
        };
        self.record(ty, number)
    }

    fn constant(&mut self, number: &Number) -> Value {
        self.record(number.ty, Some(number.clone()))
    }

    fn type_of(&self, value: Value) -> Type {
        self.0[value.index()].0
    }
}
