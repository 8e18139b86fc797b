//! Constants, and the ops whose value follows from their operands.

use smallvec::SmallVec;

use super::datum::{Datum, Pointer};
use super::dispatch::Machine;
use super::{Step, Stop};
use crate::*;

/// Whether the op's result is a float that a target may round differently.
fn rounds(op: Op, ty: Type) -> bool {
    use Op::*;
    let moves = matches!(op, Select | Copy | Bitcast | Repack | Transpose | FNeg | FAbs | FSign | Step);
    let picks =
        matches!(op, FMin | FMax | NMin | NMax | FClamp | NClamp | Saturate | Floor | Ceil | Trunc | Round | RoundEven);
    ty.column().is_float() && !moves && !picks && !matches!(op.info().meaning, Meaning::Elsewhere)
}

fn any_lane(number: &Number, test: impl Fn(Scalar, u64) -> bool) -> bool {
    number.ty.scalar().is_some_and(|scalar| scalar.is_float() && number.bits.iter().any(|&bits| test(scalar, bits)))
}

/// Whether the result depends on what the language leaves open about NaNs.
fn exposes_nan(op: Op, args: &[&Number]) -> bool {
    let is_computed = |scalar: Scalar, bits: u64| bits & scalar.mask() >> 1 == scalar.encode(f64::NAN);
    match op {
        Op::Bitcast | Op::Repack => any_lane(args[0], is_computed),
        Op::FMin | Op::FMax | Op::FClamp | Op::FSign | Op::SmoothStep | Op::ToHalfBits | Op::PackHalves => {
            args.iter().any(|arg| any_lane(arg, |scalar, bits| scalar.decode(bits).is_nan()))
        }
        _ => false,
    }
}

impl Machine<'_> {
    pub fn constant(&mut self, id: Const) -> Step<Datum> {
        if let Some(datum) = &self.constants[id] {
            return Ok(datum.clone());
        }
        let (module, ty) = (self.module, self.module.constants.type_of(id));
        let datum = match module.constants[id] {
            Constant::Scalar(bits) => Datum::splat(ty, bits),
            Constant::Zero => self.filled(ty, Some(0))?,
            Constant::Undef | Constant::Derived { .. } => self.undefined(ty)?,
            Constant::Global(global) => Datum::Pointer(self.global(global)?),
            Constant::Composite(ref parts) => {
                self.count_parts(ty)?;
                let parts = parts.iter().map(|&part| self.constant(part)).collect::<Step<Vec<_>>>()?;
                self.pure(Op::Construct, ty, 0, Flags::empty(), &parts.iter().collect::<Vec<_>>())?
            }
            _ => return Err(Stop::Unsupported(format!("this constant of type {}", module.type_name(ty)))),
        };
        Ok(self.constants[id].insert(datum).clone())
    }

    fn filled(&mut self, ty: Type, bits: Option<u64>) -> Step<Datum> {
        if let Some(count) = self.count_parts(ty)? {
            let parts = (0..count).filter_map(|index| self.module.types.part(ty, index)).collect::<Vec<_>>();
            return parts.into_iter().map(|part| self.filled(part, bits)).collect::<Step<_>>().map(Datum::Aggregate);
        }
        Ok(match self.module.types.pointee(ty) {
            Some((_, pointee)) => Datum::Pointer(Pointer::from_address(0, pointee)),
            None => self
                .settle(Datum::from_lanes(if ty.scalar().is_some() { ty } else { Type::U64 }, std::iter::repeat(bits))),
        })
    }

    pub fn undefined(&mut self, ty: Type) -> Step<Datum> {
        self.filled(ty, None)
    }

    /// Stops tracking a number's undefined lanes, if the mode says so.
    pub fn settle(&self, datum: Datum) -> Datum {
        match datum {
            Datum::Number(number, _) if self.mode.is_arbitrary => number.into(),
            datum => datum,
        }
    }

    /// Any op that moves values about or computes with them.
    pub fn pure(&mut self, op: Op, ty: Type, imm: u32, flags: Flags, args: &[&Datum]) -> Step<Datum> {
        Ok(match (op, args) {
            (Op::Copy | Op::CopyLogical | Op::ImageOf, _) => args[0].clone(),
            (Op::Combine, _) => {
                let handle = args[0].lane(0).zip(args[1].lane(0));
                Datum::from_lanes(Type::U64, [handle.map(|(image, sampler)| image >> 32 << 32 | sampler & 0xffff_ffff)])
            }
            (Op::Select, _) if !ty.is_vector() => match args[0].lane(0) {
                Some(condition) => args[2 - condition as usize].clone(),
                None => self.undefined(ty)?,
            },
            (Op::Select, _) => Datum::from_lanes(
                ty,
                (0..ty.lanes() as usize).map(|lane| args[2 - args[0].lane(lane)? as usize].lane(lane)),
            ),
            (Op::Construct, _) if ty.scalar().is_none() => Datum::Aggregate(args.iter().copied().cloned().collect()),
            (Op::Extract, [Datum::Aggregate(parts)]) => {
                parts.get(imm as usize).cloned().map_or_else(|| self.undefined(ty), Ok)?
            }
            (Op::Insert, [Datum::Aggregate(parts), new]) => {
                self.spend(parts.len() as u64 / 8)?;
                Datum::Aggregate(
                    parts.iter().zip(0..).map(|(old, index)| if index == imm { *new } else { old }.clone()).collect(),
                )
            }
            (Op::Shuffle, [Datum::Number(first, _), second]) => {
                let source = |lane: u32| Shuffle(imm).source(lane).map(|source| source as usize);
                let pick = |source: usize| {
                    source.checked_sub(first.bits.len()).map_or(args[0].lane(source), |lane| second.lane(lane))
                };
                self.settle(Datum::from_lanes(ty, (0..ty.lanes()).map(|lane| pick(source(lane)?))))
            }
            _ => self.arithmetic(op, ty, imm, flags, args)?,
        })
    }

    pub fn arithmetic(&mut self, op: Op, ty: Type, imm: u32, flags: Flags, args: &[&Datum]) -> Step<Datum> {
        if imm != 0 && op.has_float_controls() && FloatControls(imm).rounding().is_some() {
            return Err(Stop::Unsupported("a rounding mode".into()));
        }
        let known: Option<SmallVec<&Number, 4>> = args.iter().map(|arg| arg.known()).collect();
        if let Some(number) = known.and_then(|numbers| self.evaluate(op, ty, imm, flags, &numbers)) {
            return Ok(number.into());
        }
        if op.effect() == Effect::Guarded && !args[1].known().is_some_and(|by| by.bits.iter().all(|&bits| bits != 0)) {
            self.fault = self.fault.or(Some("a division by zero"));
        }
        let datum = match op.info().meaning {
            Meaning::Elsewhere => move_partly_undefined(op, ty, imm, args),
            _ if op.is(Traits::LANEWISE) && ty.is_vector() => {
                let lane = |lane: usize| {
                    let scalar = |arg: &&Datum| {
                        let Datum::Number(number, _) = arg else { return None };
                        Some(Number::splat(number.ty.element(), arg.lane(lane.min(number.bits.len() - 1))?))
                    };
                    let scalars: SmallVec<Number, 4> = args.iter().map(scalar).collect::<Option<_>>()?;
                    Some(
                        self.evaluate(op, ty.element(), imm, flags, &scalars.iter().collect::<SmallVec<_, 4>>())?.bits
                            [0],
                    )
                };
                Some(Datum::from_lanes(ty, (0..ty.lanes() as usize).map(lane)))
            }
            _ => None,
        };
        match datum {
            Some(datum) => Ok(self.settle(datum)),
            None => self.undefined(ty),
        }
    }

    fn evaluate(&mut self, op: Op, ty: Type, imm: u32, flags: Flags, args: &[&Number]) -> Option<Number> {
        if self.mode.distrusts_nans && exposes_nan(op, args) {
            return None;
        }
        if self.mode.jitter.is_none() || flags.contains(Flags::PRECISE) || !rounds(op, ty) {
            return evaluate(op, ty, imm, args);
        }
        let nudged: SmallVec<Number, 4> = args.iter().map(|&arg| self.nudge(arg.clone())).collect();
        let result = evaluate(op, ty, imm, &nudged.iter().collect::<SmallVec<_, 4>>());
        result
            .filter(|result| !any_lane(result, |scalar, bits| !scalar.decode(bits).is_finite()))
            .map(|result| self.nudge(result))
    }

    /// Moves each float by a few units in its last place, gives each zero either sign, and now and then
    /// flushes a subnormal number, as a device may.
    fn nudge(&mut self, mut number: Number) -> Number {
        let Some(scalar) = number.ty.scalar().filter(|scalar| scalar.is_float()) else { return number };
        for bits in &mut number.bits {
            let moved = bits.wrapping_add(self.random.below(7)).wrapping_sub(3) & scalar.mask();
            let is_tiny = *bits & scalar.encode(f64::INFINITY) == 0;
            if scalar.decode(*bits) == 0.0 || (is_tiny && self.random.below(2) == 0) {
                *bits = self.random.below(2) << (scalar.bits() - 1);
            } else if scalar.decode(*bits).is_finite() && scalar.decode(moved).is_finite() {
                *bits = moved;
            }
        }
        number
    }
}

/// An op that only moves lanes: once on the bits, and once on the marks of the undefined lanes.
fn move_partly_undefined(op: Op, ty: Type, imm: u32, args: &[&Datum]) -> Option<Datum> {
    let has_index = matches!(op, Op::ExtractDynamic | Op::InsertDynamic);
    let (mut values, mut marks) = (SmallVec::<&Number, 4>::new(), SmallVec::<Number, 4>::new());
    for (position, &arg) in args.iter().enumerate() {
        let Datum::Number(number, undefined) = arg else { return None };
        let marked = || Number {
            ty: number.ty,
            bits: (0..number.bits.len()).map(|lane| u64::from(undefined >> lane & 1)).collect(),
        };
        marks.push(if has_index && position + 1 == args.len() { arg.known()?.clone() } else { marked() });
        values.push(number);
    }
    let (values, marks) = (evaluate(op, ty, imm, &values)?, evaluate(op, ty, imm, &marks.iter().collect::<Vec<_>>())?);
    Some(Datum::from_lanes(ty, values.bits.iter().zip(marks.bits).map(|(&bits, mark)| (mark == 0).then_some(bits))))
}
