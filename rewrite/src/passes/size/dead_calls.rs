//! Dropping the calls that only compute a result which nothing needs.

use shirr_ir::{Body, Effect, Func, Module, Op, SecondaryMap, Value};

use crate::Memory;
use crate::passes::calls::CallGraph;

/// Returns whether anything changed. What the calls alone used is left for `clean`.
pub fn drop_unused_calls(module: &mut Module) -> bool {
    let (graph, memory) = (CallGraph::new(module), Memory::new(module));
    let (mut is_pure, mut changed) = (SecondaryMap::<Func, bool>::new(), false);
    for &function in &graph.order {
        let body = &module.functions[function].body;
        let matters = |value: Value| match body[value].op {
            Op::Call => !is_pure[Func::from_u32(body[value].imm)],
            Op::Load | Op::ImageRead => memory.source(module, body, value).is_volatile,
            Op::Store => body.op_of(body.base_pointer(body.args(value)[0])) != Some(Op::Variable),
            // A loop might never end.
            Op::Loop | Op::Kill | Op::Terminate | Op::OpaqueExit => true,
            op => op.effect() == Effect::Effect,
        };
        let (is_needed, has_effect) = (needed(body, &is_pure), body.values().any(matters));
        is_pure[function] = !has_effect;
        if graph.functions[function].sites.iter().any(|site| !is_needed[site.call.index()]) {
            changed = true;
            module.rebuild(function, |out| {
                for value in out.old.values() {
                    let inst = out.old[value];
                    let is_dropped = inst.op == Op::Call && !is_needed[value.index()];
                    let new = if is_dropped { out.undef(inst.ty) } else { out.copy(value) };
                    out.set(value, new);
                }
            });
        }
    }
    changed
}

/// By instruction, whether it is more than arithmetic or a pure call that leads nowhere.
fn needed(body: &Body, is_pure: &SecondaryMap<Func, bool>) -> Vec<bool> {
    let mut is_needed = vec![false; body.len()];
    for (value, inst) in body.values().zip(body.insts()).rev() {
        let may_go =
            inst.op.effect() == Effect::Speculatable || (inst.op == Op::Call && is_pure[Func::from_u32(inst.imm)]);
        if is_needed[value.index()] || !may_go {
            is_needed[value.index()] = true;
            body.args(value).iter().filter(|arg| arg.is_local()).for_each(|arg| is_needed[arg.index()] = true);
        }
    }
    is_needed
}
