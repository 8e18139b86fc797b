//! Writing out the trips of loops that constants count.

use shirr_ir::spirv::StorageClass;
use shirr_ir::{Body, Copier, Effect, Func, Hints, MAX_REGION_DEPTH, Module, Op, Regions, Type, Value};
use smallvec::SmallVec;

use super::trips::{Loop, Test};
use crate::Level;
use crate::passes::inspect::{after_outputs, contains, depth, substitute};
use crate::passes::lists::edges;

/// The most instructions that a loop may become: if it is marked `Unroll`, if its counter indexes a local array, and
/// otherwise. Drivers unroll too, so shirr does only where its own passes gain by it.
const HINTED_SIZE: usize = 8192;
const INDEXING_SIZE: usize = 2048;
const PLAIN_SIZE: usize = 96;
const MAX_TRIPS: usize = 256;
/// A few trips with one way out may become more: drivers would unroll them too, and the e-graph shares more than they
/// do.
const FEW_TRIPS: usize = 8;
const FEW_TRIPS_SIZE: usize = 600;

/// How many instructions unrolling may add to a module.
pub fn unrolling_budget(module: &Module) -> usize {
    4 * HINTED_SIZE + 4 * module.functions.values().map(|function| function.body.len()).sum::<usize>()
}

/// A loop to unroll.
#[derive(Clone, Copy)]
struct Choice {
    region: Value,
    /// How many trips pass `test`; the next leaves by it.
    trips: usize,
    test: Value,
}

/// Unrolls the loops that are worth it, and takes what they add from `budget`. Returns whether there were any.
///
/// Each trip becomes a block, for [`clean`](crate::passes::clean) to fold.
pub fn unroll(module: &mut Module, function: Func, level: Level, budget: &mut usize) -> bool {
    let body = &module.functions[function].body;
    if !contains(body, Op::Loop) || 2 * depth(body) > MAX_REGION_DEPTH {
        return false;
    }
    let regions = Regions::new(body);
    let choices = choose(module, body, &regions, level, budget);
    if !choices.is_empty() {
        module.rebuild(function, |out| copy_unrolled(out, &regions, &choices));
    }
    !choices.is_empty()
}

/// Decides inner loops first, so that an outer one knows its true size. The result is in program order.
fn choose(module: &Module, body: &Body, regions: &Regions, level: Level, budget: &mut usize) -> Vec<Choice> {
    let edges = edges(body);
    let mut choices = Vec::new();
    // For a value computed from constants and counters alone, the outermost loop whose counter it depends on.
    let mut counters = vec![Value::NONE; body.len()];
    let mut indexes_local = vec![false; body.len()];
    let (mut size, mut starts, mut last_kept) = (0, Vec::new(), None);
    for (value, inst) in body.values().zip(body.insts()) {
        size += 1;
        let args = body.args(value);
        match inst.op {
            Op::Loop => {
                starts.push(size);
                body.outputs(value).for_each(|param| counters[param.index()] = value);
            }
            _ if starts.is_empty() => {}
            Op::Access if is_local_array(module, body, args[0]) => {
                let loops = args[1..].iter().filter_map(|index| counters.get(index.index()));
                loops.filter(|&&region| region != Value::NONE).for_each(|region| indexes_local[region.index()] = true);
            }
            Op::End if body[inst.region()].op == Op::Loop => {
                let (region, trip_size) = (inst.region(), size - starts.pop().unwrap_or(0));
                let this = Loop { module, body, regions, edges: &edges, region };
                let most = most_trips(this, level, indexes_local[region.index()], last_kept > Some(region), trip_size);
                let most = most.map(|most| most.min(1 + *budget / trip_size));
                let counted = |test| Some(Choice { region, trips: this.trips(test, most?)?, test: test.region });
                let tests = this.tests();
                let is_counted_by_outer =
                    |test: &Test| counters.get(test.condition.index()).is_some_and(|&by| by < region);
                if let Some(choice) = tests.iter().copied().find_map(counted) {
                    let growth = choice.trips.saturating_sub(1) * trip_size;
                    (size, *budget) = (size + growth, *budget - growth);
                    choices.push(choice);
                } else if !tests.iter().any(is_counted_by_outer) {
                    last_kept = last_kept.max(Some(region));
                }
            }
            op if matches!(op.effect(), Effect::Speculatable | Effect::Guarded) => {
                let loops = args.iter().filter_map(|arg| counters.get(arg.index()).copied());
                if !loops.clone().any(|region| region == Value::NONE) {
                    counters[value.index()] = loops.min().unwrap_or(Value::NONE);
                }
            }
            _ => {}
        }
    }
    choices.sort_unstable_by_key(|choice| choice.region);
    choices
}

fn is_local_array(module: &Module, body: &Body, pointer: Value) -> bool {
    let base = body.base_pointer(pointer);
    body.op_of(base) == Some(Op::Variable)
        || module.as_global(base).is_some_and(|id| module.globals[id].space == StorageClass::Private)
}

/// The most trips with which a loop is worth unrolling.
fn most_trips(this: Loop, level: Level, indexes_local: bool, holds_loop: bool, trip_size: usize) -> Option<usize> {
    /// A counter, its test, its step and the markers around them.
    const OVERHEAD: usize = 10;
    let hints = this.body[this.region].imm;
    let has_one_exit = this.edges.of(this.region).filter(|&edge| this.body[edge].op == Op::Exit).count() == 1;
    let limit = match level {
        _ if hints & Hints::KEEP != 0 => return None,
        // Copies of a loop that stays gain nothing.
        _ if holds_loop && !indexes_local => return Some(1),
        Level::Size => return Some(1 + OVERHEAD / 2 / trip_size.saturating_sub(OVERHEAD).max(1)),
        _ if hints & Hints::EAGER != 0 => HINTED_SIZE,
        _ if indexes_local => INDEXING_SIZE,
        _ if has_one_exit && trip_size * FEW_TRIPS > PLAIN_SIZE => {
            return Some((FEW_TRIPS_SIZE / trip_size).clamp(1, FEW_TRIPS));
        }
        _ => PLAIN_SIZE,
    };
    Some((limit / trip_size).clamp(1, MAX_TRIPS))
}

/// A loop that is being written out.
struct Unrolling {
    choice: Choice,
    /// The block that the current trip's continues leave.
    trip: Value,
}

fn copy_unrolled(out: &mut Copier, regions: &Regions, choices: &[Choice]) {
    let old = out.old;
    let mut open: Vec<Unrolling> = Vec::new();
    let mut value = Value::local(0);
    while value < old.next_value() {
        let (inst, mut next) = (old[value], value.offset(1));
        let named = || open.binary_search_by_key(&inst.region(), |it| it.choice.region).ok();
        out.stand_in_for(value);
        match inst.op {
            Op::Loop if let Ok(index) = choices.binary_search_by_key(&value, |choice| choice.region) => {
                let whole = out.open(Op::Block, 0, &[]);
                out.set(value, whole);
                let trip = begin_trip(out, value, &out.args(value));
                open.push(Unrolling { choice: choices[index], trip });
                next = after_outputs(old, value);
            }
            Op::Continue if let Some(index) = named() => {
                let args = out.args(value);
                out.exit(open[index].trip, &args);
            }
            Op::End if let Some(index) = named() => {
                let Unrolling { choice, trip } = &mut open[index];
                let types: SmallVec<Type, 8> = old.outputs(choice.region).map(|param| old[param].ty).collect();
                let results = out.end(*trip, &types);
                if choice.trips > 0 {
                    choice.trips -= 1;
                    *trip = begin_trip(out, choice.region, &results);
                    next = after_outputs(old, choice.region);
                } else {
                    out.statement(Op::Unreachable, 0, &[]);
                    out.copy(value);
                    open.pop();
                }
            }
            // The last trip gets no further than its test.
            Op::End if open.last().is_some_and(|it| it.choice.trips == 0 && it.choice.test == inst.region()) => {
                out.copy(value);
                old.outputs(value).for_each(|result| _ = out.copy(result));
                out.statement(Op::Unreachable, 0, &[]);
                next = regions.arm(value).map_or(next, |arm| regions.next(arm));
            }
            _ => _ = out.copy(value),
        }
        value = next;
    }
}

/// Gives a loop's parameters their values for one trip, and opens the trip's block.
fn begin_trip(out: &mut Copier, region: Value, values: &[Value]) -> Value {
    let old = out.old;
    for (param, &value) in old.outputs(region).zip(values) {
        let value = substitute(out, old[param].flags, value);
        out.set(param, value);
    }
    out.open(Op::Block, 0, &[])
}
