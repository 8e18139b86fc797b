//! Turning small branches that only compute values into selects, which the e-graph can see through.

use shirr_ir::{Algebra, Body, Copier, Effect, Func, Hints, Module, Op, Scalar, Value};

use super::diamond::{SLOW, rough_cost};
use super::readable::harmless_loads;
use crate::Level;

/// The most lanes of arithmetic that both arms may have together. Where invocations diverge both arms run anyway, and
/// the branch itself takes about six instructions.
const MAX_COST: u32 = 24;
/// The same when only the count of instructions matters.
const MAX_COST_FOR_SIZE: u32 = 32;

/// An `if` that is being read.
struct Open {
    region: Value,
    /// What its arms cost so far; `None` if it must stay.
    cost: Option<u32>,
}

/// Returns whether the function changed.
pub fn make_selects(module: &mut Module, function: Func, level: Level) -> bool {
    let chosen = choose(module, &module.functions[function].body, level);
    if chosen.contains(&true) {
        module.rebuild(function, |out| copy_flattened(out, &chosen));
    }
    chosen.contains(&true)
}

fn choose(module: &Module, body: &Body, level: Level) -> Vec<bool> {
    let mut chosen = vec![false; body.len()];
    let (mut open, mut is_harmless): (Vec<Open>, _) = (Vec::new(), None);
    for (value, inst) in body.values().zip(body.insts()) {
        let cost = match inst.op {
            op if op.opens_region() => {
                open.push(Open { region: value, cost: (op == Op::If && inst.imm & Hints::KEEP == 0).then_some(0) });
                continue;
            }
            _ if open.last().is_none_or(|it| it.cost.is_none()) && inst.op != Op::End => continue,
            Op::End => open.pop().and_then(|Open { region, cost }| {
                let limit = match level {
                    _ if body[region].imm & Hints::EAGER != 0 => u32::MAX,
                    Level::Size => MAX_COST_FOR_SIZE,
                    _ => MAX_COST,
                };
                let selects =
                    body.outputs(value).map(|result| body[result].ty.is_numeric().then_some(body[result].ty.lanes()));
                let (cost, selects) = (cost.filter(|&cost| cost <= limit)?, selects.sum::<Option<u32>>()?);
                chosen[region.index()] = true;
                Some(cost.saturating_add(selects))
            }),
            Op::Exit => open.last().is_some_and(|it| it.region == inst.region()).then_some(0),
            Op::Else | Op::Result => Some(0),
            Op::Load => is_harmless.get_or_insert_with(|| harmless_loads(module, body))[value.index()].then_some(0),
            _ => speculation_cost(module, body, value),
        };
        if let Some(outer) = open.last_mut() {
            outer.cost = outer.cost.zip(cost).map(|(before, more)| before.saturating_add(more));
        }
    }
    chosen
}

/// What it costs to run an instruction needlessly, if that is harmless.
fn speculation_cost(module: &Module, body: &Body, value: Value) -> Option<u32> {
    let (inst, args) = (body[value], body.args(value));
    match inst.op {
        Op::Access => args[1..].iter().all(|index| !index.is_local()).then_some(0),
        Op::UDiv | Op::URem => module.constants.as_splat(args[1].as_const()?).filter(|&by| by != 0).map(|_| SLOW),
        _ if inst.op.effect() != Effect::Speculatable || inst.ty.scalar().is_none() => None,
        Op::ExtractDynamic | Op::InsertDynamic => None,
        _ => Some(rough_cost(module, body, value)),
    }
}

fn copy_flattened(out: &mut Copier, chosen: &[bool]) {
    let old = out.old;
    // The exits of the chosen regions that are open.
    let mut exits: Vec<Value> = Vec::new();
    let mut values = old.values();
    while let Some(value) = values.next() {
        let inst = old[value];
        if !chosen[if inst.op.names_region() { inst.region() } else { value }.index()] {
            out.copy(value);
        } else if inst.op == Op::Exit {
            exits.push(value);
        } else if inst.op == Op::End {
            let (yes, no) = (old.args(exits[exits.len() - 2]), old.args(exits[exits.len() - 1]));
            exits.truncate(exits.len() - 2);
            let condition = out.get(old.args(inst.region())[0]);
            for ((&yes, &no), result) in yes.iter().zip(no).zip(&mut values) {
                out.stand_in_for(inst.region());
                let mask = out.splat(old[result].ty.with_scalar(Scalar::Bool), condition);
                let (yes, no) = (out.get(yes), out.get(no));
                out.flags = old[result].flags;
                let select = out.op(Op::Select, &[mask, yes, no]);
                out.set(result, select);
            }
        }
    }
}
