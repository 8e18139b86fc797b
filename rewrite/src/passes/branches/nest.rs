//! Turning early exits into nesting.
//!
//! `if c { exit outer } else { }; rest` becomes `if c { } else { rest }; exit outer`. A block that was only there to be
//! left early, as an inlined function's is, then has one exit, and [`clean`](crate::passes::clean) removes it.

use shirr_ir::{Body, Copier, Func, MAX_REGION_DEPTH, Module, Op, Regions, Value};
use smallvec::SmallVec;

use crate::passes::inspect::{after_outputs, depth, substitute};
use crate::passes::lists::edges;

/// How many levels one run may add.
const MAX_ADDED_DEPTH: usize = 32;

/// Returns whether the function changed.
pub fn nest_early_exits(module: &mut Module, function: Func) -> bool {
    let body = &module.functions[function].body;
    let mut candidates = holding_early_exits(body);
    if candidates.is_empty() || depth(body) + MAX_ADDED_DEPTH > MAX_REGION_DEPTH {
        return false;
    }
    let (regions, edges) = (Regions::new(body), edges(body));
    candidates.retain(|&(region, outer)| {
        let rest = after_outputs(body, regions.end(region));
        let mut exits = edges.of(region).filter(|&edge| body[edge].op == Op::Exit);
        match (exits.next(), exits.next()) {
            (None, _) => true,
            // The rest is copied to every exit.
            _ if body[rest].op == Op::Exit && body[rest].region() == outer => body.args(rest).len() <= 64,
            (Some(exit), None) if body[region].op == Op::If && body[region].imm == 0 => {
                regions.arm(exit).is_some_and(|arm| body.region_of(arm) == region)
            }
            _ => false,
        }
    });
    if !candidates.is_empty() {
        module.rebuild(function, |out| copy_nested(out, &regions, &candidates));
    }
    !candidates.is_empty()
}

/// Each region that holds an exit from the region directly around it, with that region, unless it is a loop.
fn holding_early_exits(body: &Body) -> Vec<(Value, Value)> {
    let (mut open, mut found) = (Vec::new(), Vec::new());
    for (value, inst) in body.values().zip(body.insts()) {
        match inst.op {
            op if op.opens_region() => open.push(value),
            Op::End => _ = open.pop(),
            Op::Exit if open.last() != Some(&inst.region()) && body[inst.region()].op != Op::Loop => {
                found.push((open[open.partition_point(|&region| region <= inst.region())], inst.region()));
            }
            _ => {}
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}

/// A region that is taking in the rest of its arm.
struct Taking {
    region: Value,
    outer: Value,
    /// What `outer` had become. Meanwhile, its exits leave `region` instead.
    new_outer: Value,
}

fn copy_nested(out: &mut Copier, regions: &Regions, candidates: &[(Value, Value)]) {
    let old = out.old;
    let arm_end = |region: Value| regions.arm(region).map_or(old.next_value(), |arm| regions.next(arm));
    let mut taking: Vec<Taking> = Vec::new();
    // Where each rest that is being copied ends, and where to go on afterwards.
    let mut returns: Vec<(Value, Value)> = Vec::new();
    let mut value = Value::local(0);
    while value < old.next_value() {
        let (inst, mut next) = (old[value], value.offset(1));
        let is_taking = matches!(inst.op, Op::Exit | Op::End) && taking.iter().any(|it| it.region == inst.region());
        if is_taking && inst.op == Op::Exit {
            let end = regions.end(inst.region());
            for (result, given) in old.outputs(end).zip(out.args(value)) {
                let given = substitute(out, old[result].flags, given);
                out.set(result, given);
            }
            returns.push((arm_end(inst.region()), next));
            next = after_outputs(old, end);
        } else if let Some(Taking { region, outer, new_outer }) = taking.pop_if(|_| is_taking) {
            out.copy(value);
            let results: SmallVec<Value, 8> = old.outputs(regions.end(outer)).map(|result| out.copy(result)).collect();
            out.set(outer, new_outer);
            out.stand_in_for(value);
            out.exit(new_outer, &results);
            next = arm_end(region);
        } else {
            let new = out.copy(value);
            if inst.op.opens_region()
                && taking.len() < MAX_ADDED_DEPTH
                && let Ok(index) = candidates.binary_search_by_key(&value, |&(region, _)| region)
                && !taking.iter().any(|it| it.region == candidates[index].1)
            {
                let outer = candidates[index].1;
                taking.push(Taking { region: value, outer, new_outer: out.get(outer) });
                out.set(outer, new);
            }
        }
        // The exit that a rest stood in for may itself end another rest.
        while let Some((_, resume)) = returns.pop_if(|(end, _)| *end == next) {
            next = resume;
        }
        value = next;
    }
}
