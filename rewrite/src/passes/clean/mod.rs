//! Removing what a function does not need.
//!
//! A round has three steps. [`flow`] walks forward, folding constants and regions and noting what can be reached;
//! [`live`] works back from the effects; what is both reached and live stays.

mod flow;
mod live;

use std::cell::OnceCell;

use shirr_ir::{Body, Effect, Func, Module, Op, Value};

use self::flow::Flow;
use crate::Memory;

/// A loop parameter is found to be constant only after its uses have been seen, so that needs another round.
const MAX_ROUNDS: usize = 4;

/// Folds constants and constant branches, and removes unreachable code, unused values, results and parameters that are
/// unused or always the same, stores to locals that are never read, and regions that do nothing. A loop that can repeat
/// always stays. Returns whether any region changed.
pub fn clean(module: &mut Module) -> bool {
    let memory = OnceCell::new();
    module.live_functions().into_iter().fold(false, |changed, id| clean_function(module, &memory, id) | changed)
}

fn clean_function(module: &mut Module, memory: &OnceCell<Memory>, function: Func) -> bool {
    let mut reshaped = false;
    for _ in 0..MAX_ROUNDS {
        let mut body = std::mem::take(&mut module.functions[function].body);
        let flow = Flow::new(module, &mut body);
        let live = live::find(module, memory, &body, &flow);
        let is_clean =
            body.values().all(|value| flow.is_kept(value) && (live[value.index()] || is_structure(body[value].op)));
        reshaped |= flow.reshaped | (!is_clean && keep_live(&mut body, &flow, &live));
        module.functions[function].body = body;
        if is_clean || !flow.unsettled {
            break;
        }
    }
    reshaped
}

/// Whether an instruction stays as long as the region around it does.
fn is_structure(op: Op) -> bool {
    matches!(op.effect(), Effect::Marker | Effect::Terminator) && !op.opens_region()
}

/// Closes the gaps between the instructions that stay. Returns whether a region was left out.
fn keep_live(body: &mut Body, flow: &Flow, live: &[bool]) -> bool {
    let (mut became, mut dropped_region) = (vec![Value::NONE; body.len()], false);
    let get = |became: &[Value], old: Value| became.get(old.index()).copied().unwrap_or(old);
    let (mut next, mut gap) = (Value::local(0), Value::local(0));
    while next < body.next_value() {
        let (value, inst) = (next, body[next]);
        next = value.offset(1);
        if !flow.is_kept(value) {
            // An operand that was read before its parameter was settled still names that.
            if inst.op == Op::Param && flow.is_replaced(value) {
                became[value.index()] = get(&became, flow.resolve(value));
            }
            continue;
        }
        if !live[value.index()] && !is_structure(inst.op) {
            if inst.op.opens_region() {
                (next, dropped_region) = (flow.regions.end(value).offset(1), true);
            }
            continue;
        }
        // The marker whose outputs the operands feed.
        let fed = match inst.op {
            Op::Loop => Some(value),
            Op::Continue => Some(inst.region()),
            Op::Exit => Some(flow.regions.end(inst.region())),
            _ => None,
        };
        fed.inspect(|marker| body.retain_args(value, &live[marker.index() + 1..]));
        body.move_back(value, gap, |old| get(&became, old));
        (became[value.index()], gap) = (gap, gap.offset(1));
    }
    body.truncate(gap);
    dropped_region
}
