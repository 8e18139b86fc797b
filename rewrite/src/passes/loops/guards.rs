//! Removing the counters with which naga makes every loop end, from loops that provably end anyway.
//!
//! Such a guard counts down from 2^64 - 1 in two 32-bit lanes. It is there so that a driver cannot assume that a loop
//! ends. It cannot fire in a loop that another test ends within 2^32 trips, short of the invocation entering that loop
//! 2^32 times: an inner loop's count goes on from where it last stopped.

use shirr_ir::{Func, Module, Op, Regions, Scalar, Traits, Type, Value};
use smallvec::SmallVec;

use crate::Facts;

use super::trips::{Loop, Test};
use crate::passes::inspect::contains;
use crate::passes::lists::edges;

const COUNTER: Type = Type::vector(Scalar::U32, 2);
const MAX: u64 = u32::MAX as u64;
/// How many trips are followed of a loop that only constants count.
const MAX_FOLLOWED: usize = 64;
/// How many parameters and results a counter is followed through, and among how many others each may stand.
const MAX_MERGES: usize = 64;
const MAX_OUTPUTS: usize = 256;

/// Makes the needless guards' tests constant, for [`clean`](crate::passes::clean) to remove. Returns whether there were
/// any.
pub fn drop_loop_guards(module: &mut Module, function: Func) -> bool {
    let body = &module.functions[function].body;
    if !contains(body, Op::AllLanes) {
        return false;
    }
    let (regions, edges) = (Regions::new(body), edges(body));
    let needless = |region| {
        let this = Loop { module, body, regions: &regions, edges: &edges, region };
        let tests = this.tests();
        let guard = tests.iter().find(|&&test| is_guard(this, test).is_some())?;
        let ends = |&test: &Test| ends(this, test).is_some() || this.trips(test, MAX_FOLLOWED).is_some();
        tests.iter().any(ends).then_some(guard.region)
    };
    let guards: Vec<Value> = body.values().filter(|&value| body[value].op == Op::Loop).filter_map(needless).collect();
    let never = module.constants.scalar(Scalar::Bool, 0);
    guards.iter().for_each(|&guard| module.functions[function].body.args_mut(guard)[0] = never.into());
    !guards.is_empty()
}

/// Matches `all(last == counter)`, where `counter` starts at the complement of `last` and steps by
/// `(counter.y == last ? 1 : 0, 1)`: down if `last` is zero, and up if it has every bit set.
fn is_guard(this: Loop, test: Test) -> Option<()> {
    let Loop { body, module, .. } = this;
    let splat = |value: Value| module.constants.as_splat(value.as_const()?);
    let (counter, last) = with_constant(this, body.matches(test.condition, Op::AllLanes)?[0], Op::IEq)?;
    let (_, next) = this.recurrence(counter)?;
    let &[previous, step] = body.matches(next, if last == 0 { Op::ISub } else { Op::IAdd })? else { return None };
    let &[carry, one] = body.matches(step, Op::Construct)? else { return None };
    let &[wraps, yes, no] = body.matches(carry, Op::Select)? else { return None };
    let (low, wraps_at) = with_constant(this, wraps, Op::IEq)?;
    let is_low_lane = body.matches(low, Op::Extract)? == [counter] && body[low].imm == 1;
    let has_constants = [one, yes, no].map(splat) == [1, 1, 0].map(Some);
    let counts = body[counter].ty == COUNTER && previous == counter && (last == 0 || last == MAX) && wraps_at == last;
    let is_source = |value: Value| value == next || splat(value) == Some(MAX - last);
    (test.leaves_on && is_low_lane && has_constants && counts && comes_from(this, counter, is_source)).then_some(())
}

/// Whether every value that reaches `value` through parameters and results is a source.
fn comes_from(this: Loop, value: Value, is_source: impl Fn(Value) -> bool) -> bool {
    let body = this.body;
    let (mut seen, mut done): (SmallVec<Value, 16>, _) = ([value].into(), 0);
    while let Some(&output) = seen.get(done).filter(|_| seen.len() <= MAX_MERGES) {
        let Some(op @ (Op::Param | Op::Result)) = body.op_of(output) else { return false };
        let Some(marker) = (0..output.index()).rev().take(MAX_OUTPUTS).map(Value::local).find(|&at| body[at].op != op)
        else {
            return false;
        };
        let (region, edge) = if op == Op::Param { (marker, Op::Continue) } else { (body[marker].region(), Op::Exit) };
        for edge in this.edges.of(region).filter(|&it| body[it].op == edge).chain((op == Op::Param).then_some(region)) {
            let given = body.args(edge)[output.index() - marker.index() - 1];
            if !is_source(given) && !seen.contains(&given) && seen.len() <= MAX_MERGES {
                seen.push(given);
            }
        }
        done += 1;
    }
    done == seen.len()
}

/// What a few levels of arithmetic tell of a 32-bit value.
fn facts(this: Loop, value: Value, depth: usize) -> Facts {
    let Loop { body, module, .. } = this;
    let is_word = |value: &Value| module.type_of(body, *value) == Type::U32;
    match (module.known(value), body.op_of(value)) {
        (Some(bits), _) => Facts::exactly(bits),
        (_, Some(op)) if depth > 0 && op.is(Traits::LANEWISE) && body.args(value).iter().all(is_word) => {
            let operands: SmallVec<_, 4> =
                body.args(value).iter().map(|&arg| (Scalar::U32, facts(this, arg, depth - 1))).collect();
            Facts::of(op, Scalar::U32, body[value].imm, &operands)
        }
        _ => Facts::any(Scalar::U32),
    }
}

/// The other operand and the constant, if `value` is a commuting `op` with one.
fn with_constant(this: Loop, value: Value, op: Op) -> Option<(Value, u64)> {
    let &[a, b] = this.body.matches(value, op)? else { return None };
    let split =
        |(other, constant): (Value, Value)| Some((other, this.module.constants.as_splat(constant.as_const()?)?));
    split((a, b)).or_else(|| split((b, a)))
}

/// Whether a 32-bit counter moves towards the test's bound, and cannot wrap around without leaving.
fn ends(this: Loop, test: Test) -> Option<()> {
    let Loop { body, module, .. } = this;
    let (condition, leaves_on) = match body.matches(test.condition, Op::Not) {
        Some(args) => (args[0], !test.leaves_on),
        None => (test.condition, test.leaves_on),
    };
    let op = body.op_of(condition)?;
    let &[a, b] = body.args(condition) else { return None };
    if module.type_of(body, a) != Type::U32 {
        return None;
    }
    if op == if leaves_on { Op::IEq } else { Op::INe } {
        // An odd step reaches every number.
        let reaches = |counter, bound: Value| {
            step(this, counter).is_some_and(|step| step % 2 != 0) && (!bound.is_local() || bound < this.region)
        };
        return (reaches(a, b) || reaches(b, a)).then_some(());
    }
    // Flipping the sign bit orders signed numbers as unsigned ones.
    let (bias, is_strict) = match op {
        Op::ULt | Op::ULe => (0, op == Op::ULt),
        Op::SLt | Op::SLe => (1 << 31, op == Op::SLt),
        _ => return None,
    };
    // The loop goes on while `low < high`, or `low <= high`.
    let (low, high, gap) = if leaves_on { (b, a, i64::from(!is_strict)) } else { (a, b, i64::from(is_strict)) };
    let range = |value| match facts(this, value, 3) {
        Facts { min, max, .. } if (min ^ max) & bias == 0 => [min ^ bias, max ^ bias].map(|bound| bound as i64),
        _ => [0, MAX as i64],
    };
    let rises = step(this, low).is_some_and(|step| step > 0 && range(high)[1] - gap + step <= MAX as i64);
    let falls = step(this, high).is_some_and(|step| step < 0 && range(low)[0] + gap + step >= 0);
    (rises || falls).then_some(())
}

/// What each trip adds to `value`, a parameter or a parameter's next value.
fn step(this: Loop, value: Value) -> Option<i64> {
    let signed = |bits| Scalar::U32.sign_extend(bits);
    let stepped = |next| match this.body.matches(next, Op::ISub) {
        Some(&[from, by]) => Some((from, -signed(this.module.known(by)?))),
        _ => with_constant(this, next, Op::IAdd).map(|(from, by)| (from, signed(by))),
    };
    let next = this.recurrence(value).map_or(value, |(_, next)| next);
    let (param, step) = stepped(next)?;
    (this.recurrence(param)?.1 == next && (value == param || value == next)).then_some(step)
}
