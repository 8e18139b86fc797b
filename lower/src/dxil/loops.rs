//! Adds the edges, never taken, that loops need once they are only basic blocks.
//!
//! There a loop is the blocks that can reach its back edge. A wave operation on the way out is not among them, and a
//! driver would run it once for the lanes of all trips together; so a branch back follows it, on a condition that only
//! the driver's last compiler can fold. And the validator refuses a loop with no way out, so such a loop is given one.

use shirr_ir::spirv::StorageClass;
use shirr_ir::{Algebra, Body, Constant, Effect, Func, GlobalVariable, Module, Op, Type, TypeData, Value};

use super::calls::{Values, build};
use super::{Attribute, Call};

pub(super) fn complete(module: &mut Module, function: Func) {
    let body = &module.functions[function].body;
    if !body.insts().iter().any(|inst| inst.op == Op::Loop) {
        return;
    }
    let (mut endless, mut strays) = (endless_loops(body), stray_waves(body));
    if endless.is_empty() && strays.is_empty() {
        return;
    }
    endless.sort_unstable();
    let zero = (!strays.is_empty()).then(|| table_of_zero(module));
    module.rebuild(function, |copier| {
        let never = zero.map(|table| {
            let first = copier.u32(0);
            let pointer = copier.access(table, &[first]);
            build!(copier, (INe a 0), copier.load(pointer))
        });
        let mut needs_exit = false;
        for value in copier.old.values() {
            if copier.old[value].op != Op::Param && std::mem::take(&mut needs_exit) {
                let no = copier.bits(Type::BOOL, 0);
                copier.when(no, |builder| _ = builder.statement(Op::Return, 0, &[]));
            }
            copier.copy(value);
            needs_exit |= endless.binary_search(&value).is_ok();
            if let Some(((_, region), never)) = strays.pop_if(|(wave, _)| *wave == value).zip(never) {
                let (params, region): (Values, _) =
                    (copier.old.outputs(region).map(|param| copier.get(param)).collect(), copier.get(region));
                copier.when(never, |builder| _ = builder.mark(Op::Continue, region, &params));
            }
        }
    });
}

fn table_of_zero(module: &mut Module) -> Value {
    let length = Some(module.constants.u32(1));
    let ty = module.types.intern(TypeData::Array { element: Type::U32, length, stride: None });
    let initializer = Some(module.constants.intern(ty, Constant::Zero));
    let table =
        GlobalVariable { name: None, space: StorageClass::Private, ty, initializer, decorations: Default::default() };
    let table = module.globals.push(table);
    module.address(table).into()
}

/// The loops that no terminator leaves.
fn endless_loops(body: &Body) -> Vec<Value> {
    // Each open loop, with the earliest position that something in it goes to: that of a region for an exit, the next
    // for a `continue`.
    let (mut open, mut endless) = (Vec::new(), Vec::new());
    for (value, inst) in body.values().zip(body.insts()) {
        let earliest = match inst.op {
            Op::Loop => {
                open.push((value, usize::MAX));
                continue;
            }
            Op::Exit => inst.region().index(),
            Op::Continue => inst.region().index() + 1,
            Op::Return | Op::Unreachable => 0,
            Op::End if let Some((region, earliest)) = open.pop_if(|(region, _)| *region == inst.region()) => {
                endless.extend((earliest > region.index()).then_some(region));
                earliest
            }
            _ => continue,
        };
        if let Some((_, so_far)) = open.last_mut() {
            *so_far = earliest.min(*so_far);
        }
    }
    endless
}

/// The wave operations from which their innermost loop cannot continue, with that loop; the last comes first.
fn stray_waves(body: &Body) -> Vec<(Value, Value)> {
    let is_wave = |value: Value| Call::of(&body[value]).is_some_and(|call| call.op.info().attribute == Attribute::Wave);
    if !body.values().any(is_wave) {
        return Vec::new();
    }
    // Walking backwards: the innermost loop that can be continued from here, from after each region, and from any of
    // its arms.
    let (mut here, mut after, mut arms) = (None, vec![None; body.len()], vec![None; body.len()]);
    let (mut loops, mut strays) = (Vec::new(), Vec::new());
    for value in body.values().rev() {
        let inst = body[value];
        match inst.op {
            Op::End => {
                after[inst.region().index()] = here;
                loops.extend(Some(inst.region()).filter(|&region| body[region].op == Op::Loop));
            }
            Op::Exit => here = after[inst.region().index()],
            Op::Continue => here = Some(inst.region()),
            Op::Else | Op::Case | Op::Default => arms[inst.region().index()] = arms[inst.region().index()].max(here),
            Op::Loop => {
                loops.pop();
                here = after[value.index()];
            }
            Op::If | Op::Switch => here = here.max(arms[value.index()]),
            _ if inst.op.effect() == Effect::Terminator => here = None,
            _ if is_wave(value)
                && let Some(&innermost) = loops.last().filter(|&&innermost| here != Some(innermost)) =>
            {
                strays.push((value, innermost));
                here = Some(innermost);
            }
            _ => {}
        }
    }
    strays
}
