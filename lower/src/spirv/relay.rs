//! Keeps a switch whose cases leave many different regions from needing a flag for each.
//!
//! Cases that fall through are a tower of blocks around a switch. Flags would be merged again at every level of it, so
//! here an exit instead notes its target in a variable and leaves only the nearest block, whose end passes it on.

use hashbrown::HashMap;
use shirr_ir::{Algebra, Body, Copier, Module, Op, Regions, Type, Value};
use smallvec::SmallVec;

/// The most regions that the cases of one switch may leave with flags.
const MAX_FLAGGED: usize = 4;
/// What the variable holds while no exit is under way. Otherwise it holds the position of the target.
const NO_TARGET: u32 = u32::MAX;

/// Relays the exits of every tower.
pub fn relay_exits(module: &mut Module) {
    for function in module.live_functions() {
        let towers = towers(&module.functions[function].body);
        if !towers.is_empty() {
            let params = module.functions[function].params.len();
            module.rebuild(function, |out| relay(out, params, &towers));
        }
    }
}

/// The sorted blocks and `if`s that are left by a switch which leaves too many.
fn towers(body: &Body) -> Vec<Value> {
    if !body.insts().iter().any(|inst| inst.op == Op::Switch) {
        return Vec::new();
    }
    let (mut switches, mut crossings) = (Vec::new(), Vec::new());
    for (value, inst) in body.values().zip(body.insts()) {
        match (inst.op, switches.last()) {
            (Op::Switch, _) => switches.push(value),
            (Op::End, Some(&switch)) if inst.region() == switch => _ = switches.pop(),
            (Op::Exit, Some(&switch))
                if inst.region() < switch && matches!(body[inst.region()].op, Op::Block | Op::If) =>
            {
                crossings.push((switch, inst.region()));
            }
            _ => {}
        }
    }
    crossings.sort_unstable();
    crossings.dedup();
    let by_switch = crossings.chunk_by(|a, b| a.0 == b.0).filter(|targets| targets.len() > MAX_FLAGGED);
    let mut regions: Vec<Value> = by_switch.flatten().map(|&(_, region)| region).collect();
    regions.sort_unstable();
    regions.dedup();
    regions
}

fn relay(out: &mut Copier, params: usize, towers: &[Value]) {
    let (old, regions) = (out.old, Regions::new(out.old));
    old.values().take(params).for_each(|param| _ = out.copy(param));
    let (target, none) = (out.variable(Type::U32), out.u32(NO_TARGET));
    out.store(target, none);
    // The variable that carries each result of those regions.
    let results = towers.iter().flat_map(|&region| old.outputs(regions.end(region)));
    let carriers: HashMap<Value, Value> = results.map(|result| (result, out.variable(old[result].ty))).collect();

    let mut open: Vec<Value> = Vec::new();
    for value in old.values().skip(params) {
        let inst = old[value];
        let region = if inst.op.names_region() { inst.region() } else { value };
        let position = region.index() as u32;
        out.stand_in_for(value);
        match (inst.op, towers.binary_search(&region).is_ok()) {
            (Op::Exit, true) => {
                let args: SmallVec<Value, 8> = out.args(value);
                old.outputs(regions.end(region)).zip(args).for_each(|(result, arg)| out.store(carriers[&result], arg));
                let nearest = open.last().copied().unwrap_or(region);
                if nearest != region {
                    let position = out.u32(position);
                    out.store(target, position);
                }
                let nearest = out.get(nearest);
                out.exit(nearest, &[]);
            }
            (Op::End, true) => {
                out.copy(value);
                open.pop();
                if let Some(outer) = open.last().map(|&outer| out.get(outer)) {
                    let (noted, here) = (out.load(target), out.u32(position));
                    let goes_further = out.op(Op::ULt, &[noted, here]);
                    out.when(goes_further, |builder| builder.exit(outer, &[]));
                }
                out.store(target, none);
            }
            (Op::Result, _) if let Some(&carrier) = carriers.get(&value) => {
                let loaded = out.load(carrier);
                out.set(value, loaded);
            }
            (op, is_tower) => {
                out.copy(value);
                open.extend((is_tower && op.opens_region()).then_some(value));
            }
        }
    }
}
