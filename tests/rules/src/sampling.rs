//! Evaluating both sides of a rule on special and random values.

use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};
use shirr_ir::{Algebra, Evaluator, Number, Scalar, Type};
use shirr_rewrite::Freedoms;

use crate::Instance;

const SAMPLES: usize = 400;

/// How a lane's bits are drawn.
type Draw = fn(&mut TestRng, Scalar) -> u64;

fn pick<T: Copy>(rng: &mut TestRng, items: &[T]) -> T {
    items[rng.random_range(0..items.len())]
}

/// Values at which identities tend to break, and any others.
fn special(rng: &mut TestRng, scalar: Scalar) -> u64 {
    let (mask, sign) = (scalar.mask(), (scalar.mask() >> 1) + 1);
    let bits = match rng.random_range(0..8) {
        0 | 1 => rng.next_u64(),
        2 if scalar.is_float() => ordinary(rng, scalar),
        _ if scalar.is_float() => {
            let [one, infinity, nan] = [1.0, f64::INFINITY, f64::NAN].map(|number| scalar.encode(number));
            pick(rng, &[0, 0, 1, one, one + 1, infinity - 1, infinity, nan]) | pick(rng, &[0, sign])
        }
        2 => 1 << rng.random_range(0..scalar.bits()),
        3 => mask >> rng.random_range(0..scalar.bits()),
        4 => pick(rng, &[mask, sign, sign - 1, mask << 4]),
        5 => rng.random_range(0..=u64::from(scalar.bits())),
        _ => rng.random_range(0..5),
    };
    bits & mask
}

/// Floats of moderate size, on which rounding errors stay small.
fn ordinary(rng: &mut TestRng, scalar: Scalar) -> u64 {
    if scalar.is_float() {
        scalar.encode(rng.random_range(0.1..3.0) * pick(rng, &[1.0, 1.0, -1.0]))
    } else {
        special(rng, scalar)
    }
}

/// Floats on which arithmetic is exact and often gives zero.
fn zeros(rng: &mut TestRng, scalar: Scalar) -> u64 {
    if scalar.is_float() { scalar.encode(pick(rng, &[0.0, -0.0, 1.0, -1.0])) } else { special(rng, scalar) }
}

fn some_nans(rng: &mut TestRng, scalar: Scalar) -> u64 {
    if scalar.is_float() { scalar.encode(pick(rng, &[0.5, 1.5, 2.5, f64::NAN])) } else { special(rng, scalar) }
}

/// The left and right side, if the guards hold and the left side is defined.
fn sides(instance: &Instance, numbers: &[Number]) -> Option<(Number, Option<Number>)> {
    let mut evaluator = Evaluator::default();
    let values: Vec<_> = numbers.iter().map(|number| evaluator.constant(number)).collect();
    let (from, to, guards) = instance.build(&mut evaluator, &values);
    guards.into_iter().all(|guard| evaluator.take(guard).is_some_and(|holds| holds.bits[0] == 1)).then_some(())?;
    Some((evaluator.take(from)?, evaluator.take(to)))
}

/// Values of the variables that satisfy the guards.
pub(crate) fn satisfying(instance: &Instance) -> impl Iterator<Item = Vec<Number>> {
    draws(instance, ordinary).filter(|numbers| sides(instance, numbers).is_some())
}

fn draws(instance: &Instance, draw: Draw) -> impl Iterator<Item = Vec<Number>> {
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::XorShift);
    let mut number = move |ty: Type| {
        let lanes = (0..ty.lanes() * ty.columns()).filter_map(|_| Some(draw(&mut rng, ty.scalar()?)));
        Number { ty, bits: lanes.collect() }
    };
    (0..50 * SAMPLES).map(move |_| instance.variables.iter().map(|&(_, ty)| number(ty)).collect())
}

/// Whether two lanes agree in some respect.
type Agree = fn(Scalar, u64, u64) -> bool;

fn identical(scalar: Scalar, a: u64, b: u64) -> bool {
    a == b || (scalar.is_float() && scalar.decode(a).is_nan() && scalar.decode(b).is_nan())
}

fn equal(scalar: Scalar, a: u64, b: u64) -> bool {
    identical(scalar, a, b) || (scalar.is_float() && scalar.decode(a) == scalar.decode(b))
}

/// Equal over the reals, as far as the type can show that. Outside its domain a rule may give anything.
fn close(scalar: Scalar, a: u64, b: u64) -> bool {
    let tolerance = match scalar {
        Scalar::F16 => 0.25,
        Scalar::F32 => 1e-4,
        Scalar::F64 => 1e-12,
        _ => return a == b,
    };
    let (a, b) = (scalar.decode(a), scalar.decode(b));
    !a.is_finite() || (a - b).abs() <= tolerance * a.abs().max(1.0)
}

fn same_zero(scalar: Scalar, a: u64, b: u64) -> bool {
    a == b || scalar.decode(a) != 0.0 || scalar.decode(b) != 0.0
}

fn keeps_nan(scalar: Scalar, a: u64, b: u64) -> bool {
    !scalar.decode(a).is_nan() || scalar.decode(b).is_nan()
}

/// Holds the two sides to `agree` on inputs that satisfy the guards.
fn compare(instance: &Instance, draw: Draw, agree: Agree) -> Result<usize, String> {
    let mut results =
        draws(instance, draw).filter_map(|numbers| Some((sides(instance, &numbers)?, numbers))).take(SAMPLES);
    results.try_fold(0, |count, ((from, to), numbers)| {
        let agrees = |to: &Number| {
            from.bits.iter().zip(&to.bits).all(|(&a, &b)| from.ty.scalar().is_some_and(|lane| agree(lane, a, b)))
        };
        match to {
            Some(to) if agrees(&to) => Ok(count + 1),
            _ => Err(format!("{numbers:x?} gives {from:x?} on the left and {to:x?} on the right")),
        }
    })
}

/// Checks that the sides differ in no way but those that the rule says it needs.
///
/// # Errors
/// A counterexample, or that no sample satisfied the guards.
pub fn sample(instance: &Instance) -> Result<(), String> {
    let needs = instance.rule.needs;
    let is_exact = !needs.intersects(Freedoms::ROUNDING | Freedoms::FINITE);
    let trials: [(bool, Draw, Agree); 4] = [
        (is_exact, special, if needs.contains(Freedoms::ZERO_SIGN) { equal } else { identical }),
        (!is_exact, ordinary, close),
        (!is_exact && !needs.contains(Freedoms::ZERO_SIGN), zeros, same_zero),
        (!is_exact && !needs.contains(Freedoms::FINITE), some_nans, keeps_nan),
    ];
    for (_, draw, agree) in trials.into_iter().filter(|trial| trial.0) {
        if compare(instance, draw, agree)? == 0 {
            return Err("no sample satisfies the guards".into());
        }
    }
    Ok(())
}
