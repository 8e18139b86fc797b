//! Reshapes the regions whose meaning would be lost once they are only basic blocks.
//!
//! - There a loop is the blocks that can reach its back edge. A wave operation on the way out is not among them, and a
//!   driver would run it once for the lanes of all trips together. So a branch back follows it, on a condition that is
//!   never true and that only the driver can fold.
//! - The validator refuses a loop with no way out, so such a loop is given one that is never taken.
//! - Drivers must find a structure in the blocks again, and a `switch` that is left in several directions (by falling
//!   through, a `continue` or a `return`) is where they fail. Such a one becomes tests: see [`Tests`].

use shirr_ir::spirv::StorageClass;
use shirr_ir::{Algebra, Body, Constant, Effect, Func, GlobalVariable, Module, Op, Regions, Type, TypeData, Value};

use super::calls::{Values, build};
use super::switches::Tests;
use super::{Attribute, Call};

pub(super) fn reshape(module: &mut Module, function: Func) {
    let body = &module.functions[function].body;
    if !body.insts().iter().any(|inst| matches!(inst.op, Op::Loop | Op::Switch)) {
        return;
    }
    let mut strays = stray_waves(body);
    let marked = marked_regions(body, &strays);
    if marked.is_empty() && strays.is_empty() {
        return;
    }
    let (zero, regions) =
        ((!strays.is_empty()).then(|| table_of_zero(module)), Regions::new(&module.functions[function].body));
    module.rebuild(function, |copier| {
        let never = zero.map(|table| {
            let first = copier.u32(0);
            let pointer = copier.access(table, &[first]);
            build!(copier, (INe a 0), copier.load(pointer))
        });
        let (old, is_marked) = (copier.old, |region| marked.binary_search(&region).is_ok());
        let (mut needs_exit, mut switches) = (false, Vec::new());
        for value in old.values() {
            if old[value].op != Op::Param && std::mem::take(&mut needs_exit) {
                let no = copier.bits(Type::BOOL, 0);
                copier.when(no, |builder| _ = builder.statement(Op::Return, 0, &[]));
            }
            match old[value].op {
                Op::Switch if is_marked(value) => switches.push(Tests::open(copier, &regions, value)),
                Op::Case | Op::Default if is_marked(old[value].region()) => {
                    switches.last_mut().expect("an open switch").start_arm(copier);
                    switches.pop_if(|tests| tests.are_done());
                }
                op => {
                    copier.copy(value);
                    needs_exit |= op == Op::Loop && is_marked(value);
                }
            }
            if let Some(((_, region), never)) = strays.pop_if(|(wave, _)| *wave == value).zip(never) {
                let params: Values = old.outputs(region).map(|param| copier.get(param)).collect();
                let region = copier.get(region);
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

/// What is known of a loop or switch that is still open.
struct Open {
    region: Value,
    /// Twice the position of the outermost region that something in it exits, or one more for a `continue`.
    earliest: usize,
    returns: bool,
}

/// The loops that nothing leaves and the switches that become tests, in order. Each stray wave will continue its loop.
fn marked_regions(body: &Body, strays: &[(Value, Value)]) -> Vec<Value> {
    let (mut open, mut marked) = (Vec::<Open>::new(), Vec::new());
    for (value, inst) in body.values().zip(body.insts()) {
        let (earliest, returns) = match inst.op {
            Op::Loop | Op::Switch => {
                open.push(Open { region: value, earliest: usize::MAX, returns: false });
                continue;
            }
            Op::Exit => (2 * inst.region().index(), false),
            Op::Continue => (2 * inst.region().index() + 1, false),
            Op::Return | Op::Unreachable => (usize::MAX, true),
            Op::End
                if let Some(Open { region, earliest, returns }) = open.pop_if(|last| last.region == inst.region()) =>
            {
                let is_endless = body[region].op == Op::Loop && earliest > 2 * region.index() && !returns;
                let is_tangled = body[region].op == Op::Switch && (earliest < 2 * region.index() || returns);
                marked.extend((is_endless || is_tangled).then_some(region));
                (earliest, returns)
            }
            _ if let Ok(at) = strays.binary_search_by(|(wave, _)| value.cmp(wave)) => {
                (2 * strays[at].1.index() + 1, false)
            }
            _ => continue,
        };
        if let Some(last) = open.last_mut() {
            (last.earliest, last.returns) = (last.earliest.min(earliest), last.returns || returns);
        }
    }
    marked.sort_unstable();
    marked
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
