//! Removing the counters with which naga makes every loop end, from loops that provably end anyway.
//!
//! Such a guard counts trips in two 32-bit lanes and leaves after 2^64 - 1 of them. It cannot fire in a loop that
//! another test ends within 2^32.

use shirr_ir::{Func, Module, Op, Regions, Scalar, Type, Value};

use super::inspect::contains;
use super::lists::edges;
use super::trips::{Loop, Test};

const COUNTER: Type = Type::vector(Scalar::U32, 2);
const MAX: u64 = u32::MAX as u64;
/// How many trips are followed of a loop that only constants count.
const MAX_FOLLOWED: usize = 64;

/// Makes the needless guards' tests constant, for [`clean`](super::clean) to remove. Returns whether there were any.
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
    let (first, next) = this.recurrence(counter)?;
    let &[previous, step] = body.matches(next, if last == 0 { Op::ISub } else { Op::IAdd })? else { return None };
    let &[carry, one] = body.matches(step, Op::Construct)? else { return None };
    let &[wraps, yes, no] = body.matches(carry, Op::Select)? else { return None };
    let (low, wraps_at) = with_constant(this, wraps, Op::IEq)?;
    let is_low_lane = body.matches(low, Op::Extract)? == [counter] && body[low].imm == 1;
    let has_constants = [first, one, yes, no].map(splat) == [MAX - last.min(MAX), 1, 1, 0].map(Some);
    let counts = body[counter].ty == COUNTER && previous == counter && (last == 0 || last == MAX) && wraps_at == last;
    (test.leaves_on && is_low_lane && has_constants && counts).then_some(())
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
    let bound = |value, unknown| module.known(value).map_or(unknown, |bits| bits ^ bias) as i64;
    let rises = step(this, low).is_some_and(|step| step > 0 && bound(high, MAX) - gap + step <= MAX as i64);
    let falls = step(this, high).is_some_and(|step| step < 0 && bound(low, 0) + gap + step >= 0);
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
