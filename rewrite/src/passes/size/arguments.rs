//! Passing by value what GLSL passes through a temporary variable.

use shirr_ir::spirv::StorageClass;
use shirr_ir::{Body, Effect, Func, Module, Op, SecondaryMap, Value};

use crate::passes::calls::{CallGraph, remove_unreachable_functions};
use crate::passes::inspect::Mergeable;

/// Turns each pointer parameter into a value if every caller fills a variable just for the call. The variables that
/// are left on both sides are easy to promote. Returns whether anything changed.
pub fn pass_by_value(module: &mut Module) -> bool {
    // Their calls would keep the old signatures.
    remove_unreachable_functions(module);
    let (graph, mergeable) = (CallGraph::new(module), Mergeable::new(module));
    let mut by_value: SecondaryMap<Func, Vec<bool>> = SecondaryMap::new();
    for &function in graph.order.iter().filter(|&&function| !graph.functions[function].is_root) {
        let declared = &module.functions[function];
        let holds_value =
            |ty| matches!(module.types.pointee(ty), Some((StorageClass::Function, held)) if mergeable.allows(held));
        by_value[function] = declared.params.iter().map(|&(ty, _)| holds_value(ty)).collect();
    }
    for &function in graph.order.iter().filter(|&&function| !graph.functions[function].sites.is_empty()) {
        let body = &module.functions[function].body;
        let is_temporary = temporaries(body);
        for site in &graph.functions[function].sites {
            for (allowed, arg) in by_value[site.callee].iter_mut().zip(body.args(site.call)) {
                *allowed &= is_temporary.get(arg.index()) == Some(&true);
            }
        }
    }
    let changes = |function: Func| by_value[function].contains(&true);
    for &function in &graph.order {
        if changes(function) || graph.functions[function].sites.iter().any(|site| changes(site.callee)) {
            rewrite(module, function, &by_value);
        }
    }
    graph.order.iter().any(|&function| changes(function))
}

/// By instruction, whether it is a variable that is stored to once and then, with no branch between, passed to one
/// call. Nothing can see what that call leaves in it.
fn temporaries(body: &Body) -> Vec<bool> {
    let (mut stored_at, mut uses) = (vec![None; body.len()], vec![0u8; body.len()]);
    let (mut is_temporary, mut last_marker) = (vec![false; body.len()], Value::local(0));
    for (value, inst) in body.values().zip(body.insts()).filter(|(_, inst)| inst.op != Op::Note) {
        if inst.op.effect() == Effect::Marker {
            last_marker = value;
        }
        for (position, arg) in
            body.args(value).iter().enumerate().filter(|(_, arg)| body.op_of(**arg) == Some(Op::Variable))
        {
            let variable = arg.index();
            uses[variable] = uses[variable].saturating_add(1);
            is_temporary[variable] =
                inst.op == Op::Call && uses[variable] == 2 && stored_at[variable] > Some(last_marker);
            stored_at[variable] = (inst.op == Op::Store && position == 0).then_some(value);
        }
    }
    is_temporary
}

fn rewrite(module: &mut Module, function: Func, by_value: &SecondaryMap<Func, Vec<bool>>) {
    let count = module.functions[function].params.len();
    module.rebuild(function, |out| {
        let params: Vec<Value> = out.old.values().take(count).map(|param| out.copy(param)).collect();
        for (index, &param) in
            params.iter().enumerate().filter(|&(index, _)| by_value[function].get(index) == Some(&true))
        {
            let (_, held) = out.pointee(param);
            out.module.functions[function].params[index] = (held, Default::default());
            out.body[param].ty = held.signless();
            out.stand_in_for(param);
            let variable = out.variable(held);
            out.store(variable, param);
            out.set(param, variable);
        }
        for value in out.old.values().skip(count) {
            let mut args = out.args(value);
            if out.old[value].op == Op::Call {
                out.line = out.old.origin(value).line.expand();
                out.flags = Default::default();
                for (arg, _) in
                    args.iter_mut().zip(&by_value[Func::from_u32(out.old[value].imm)]).filter(|(_, is)| **is)
                {
                    *arg = out.load(*arg);
                }
            }
            out.copy_with(value, &args);
        }
    });
}
