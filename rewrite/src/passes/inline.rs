//! Replacing calls with the bodies of their callees.
//!
//! Sizes are added up from the leaves of the call graph, so what would explode is known before anything is copied.
//! Each function that remains is then written once, from the top.

use shirr_ir::spirv::FunctionControl;
use shirr_ir::{Body, Builder, Func, MAX_REGION_DEPTH, Module, Op, Result, SecondaryMap, Type, Value, bail};
use smallvec::SmallVec;

use super::calls::{CallGraph, Site};
use super::inspect::{Mergeable, substitute};
use super::pointers::localize_privates;

/// The most instructions that inlining may add to a module whose target cannot do without it.
pub const MAX_INLINED_GROWTH: usize = 1 << 21;

/// Inlining by choice may add this many instructions, and [`GROWTH_FACTOR`] times the module's size.
const FREE_GROWTH: usize = 20_000;
const GROWTH_FACTOR: usize = 8;

/// Which calls to inline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inlining {
    /// All that a budget allows, unless the callee says `DontInline`.
    Speed,
    /// Those that leave the module no larger, unless the callee says `DontInline`.
    Size,
    /// Exactly those that pass or give a pointer or a handle.
    Pointers,
    /// All.
    Everything,
}

/// Inlines calls, removes the functions that are left uncalled, and makes locals of `Private` variables where it can.
///
/// With [`Inlining::Pointers`] and [`Inlining::Everything`], passing [`MAX_INLINED_GROWTH`] or
/// [`MAX_REGION_DEPTH`] is an error, and leaves the module as it was.
pub fn inline(module: &mut Module, which: Inlining) -> Result<()> {
    if module.functions.len() > 1 {
        let graph = CallGraph::new(module);
        let plans = plan(module, &graph, which)?;
        let mut bodies: SecondaryMap<Func, Body> = SecondaryMap::new();
        module.functions.iter_mut().for_each(|(id, function)| bodies[id] = std::mem::take(&mut function.body));
        // Callers first: by its turn, a function has been copied wherever it is inlined.
        for &function in graph.order.iter().rev() {
            let Plan { is_called, inlined, .. } = &plans[function];
            if graph.functions[function].is_root || *is_called {
                module.functions[function].body = match inlined.contains(&true) {
                    true => splice(module, &graph, &plans, &bodies, function),
                    false => std::mem::take(&mut bodies[function]),
                };
            }
        }
    }
    localize_privates(module);
    Ok(())
}

/// What a function is like once its chosen calls are inlined.
#[derive(Clone, Default)]
struct Plan {
    /// For each of its calls, whether it is inlined.
    inlined: Vec<bool>,
    size: usize,
    depth: usize,
    /// Whether a call to it remains.
    is_called: bool,
}

fn plan(module: &Module, graph: &CallGraph, which: Inlining) -> Result<SecondaryMap<Func, Plan>> {
    let is_required = matches!(which, Inlining::Pointers | Inlining::Everything);
    let total: usize = graph.order.iter().map(|&function| module.functions[function].body.len()).sum();
    let mut budget = if is_required { MAX_INLINED_GROWTH } else { FREE_GROWTH + GROWTH_FACTOR * total };
    let mergeable = Mergeable::new(module);
    let mut plans: SecondaryMap<Func, Plan> = SecondaryMap::new();
    for &function in &graph.order {
        let (body, summary) = (&module.functions[function].body, &graph.functions[function]);
        let mut plan = Plan { size: body.len(), depth: summary.depth, ..Plan::default() };
        for site in &summary.sites {
            let (callee, Plan { size, depth, .. }) = (&graph.functions[site.callee], &plans[site.callee]);
            let growth = if callee.callers == 1 && !callee.is_root { 0 } else { *size };
            let depth = site.depth + depth + usize::from(!callee.returns_at_end);
            let is_wanted = *size > 0 && wants(module, graph, &mergeable, site, *size, which);
            let fits = growth <= budget && depth <= MAX_REGION_DEPTH;
            if is_wanted && fits {
                budget -= growth;
                (plan.size, plan.depth) = (plan.size + size, plan.depth.max(depth));
            } else if is_wanted && is_required {
                let name = module.name(module.functions[site.callee].name);
                let error = match growth <= budget {
                    true => too_much(name, format_args!("nest regions more than {MAX_REGION_DEPTH} deep")),
                    false => too_much(name, format_args!("add more than {MAX_INLINED_GROWTH} instructions")),
                };
                return error.map_err(|error| error.at(module.place(body.origin(site.call).line.expand())));
            } else {
                plans[site.callee].is_called = true;
            }
            plan.inlined.push(is_wanted && fits);
        }
        plans[function] = plan;
    }
    Ok(plans)
}

fn too_much<T>(name: &str, consequence: std::fmt::Arguments) -> Result<T> {
    bail!(Limit, "this target needs calls inlined, and inlining `{name}` would {consequence}")
}

/// Whether to inline a call, budgets aside. The callee would bring `size` instructions.
fn wants(module: &Module, graph: &CallGraph, mergeable: &Mergeable, site: &Site, size: usize, which: Inlining) -> bool {
    let (callee, summary) = (&module.functions[site.callee], &graph.functions[site.callee]);
    let is_plain = |ty: Type| mergeable.allows(ty) && module.types.pointee(ty).is_none();
    let pointers = callee.params.iter().filter(|(ty, _)| !is_plain(*ty)).count();
    match which {
        Inlining::Everything => true,
        Inlining::Pointers => pointers > 0 || !is_plain(callee.result),
        _ if callee.control.contains(FunctionControl::DONT_INLINE) => false,
        _ if !summary.returns_at_end && !mergeable.allows(callee.result) => false,
        Inlining::Speed => true,
        Inlining::Size => {
            // A pointer costs a variable, a store and a load, all of which inlining removes.
            let saved = 1 + 3 * pointers;
            let kept = size.saturating_sub(callee.params.len() + pointers + 1);
            (summary.callers - 1) * kept <= summary.callers * saved
        }
    }
}

/// A function that is being copied.
struct Frame {
    function: Func,
    /// The next instruction to copy, and how many calls lie before it.
    at: Value,
    calls: usize,
    /// Where its values start in the table of what they became.
    base: usize,
    /// The block that its returns leave, if it needs one.
    block: Option<Value>,
}

/// The body of `root` with its chosen calls inlined.
fn splice(
    module: &mut Module,
    graph: &CallGraph,
    plans: &SecondaryMap<Func, Plan>,
    bodies: &SecondaryMap<Func, Body>,
    root: Func,
) -> Body {
    let mut out = Builder { body: Body::with_capacity(plans[root].size), ..Builder::new(module) };
    let mut became = vec![Value::NONE; bodies[root].len()];
    let mut frame = Frame { function: root, at: Value::local(0), calls: 0, base: 0, block: None };
    let mut callers: Vec<Frame> = Vec::new();
    let mut returned = None;
    loop {
        let (old, value, base) = (&bodies[frame.function], frame.at, frame.base);
        if value == old.next_value() {
            let Some(caller) = callers.pop() else { return out.body };
            let call = Value::local(caller.at.index() - 1);
            let (inst, origin) = (bodies[caller.function][call], bodies[caller.function].origin(call));
            if let Some(block) = frame.block {
                out.line = origin.line.expand();
                returned = out.end(block, Some(inst.ty).filter(|&ty| ty != Type::VOID).as_slice()).pop();
            }
            became.truncate(base);
            if let Some(result) = returned.take() {
                became[caller.base + call.index()] = substitute(&mut out, inst.flags, result);
            }
            frame = caller;
            continue;
        }
        frame.at = value.offset(1);
        let inst = old[value];
        let get = |arg: Value| if arg.is_local() { became[base + arg.index()] } else { arg };
        let mut args = old.args(value).iter().map(|&arg| get(arg));
        frame.calls += usize::from(inst.op == Op::Call);
        let (op, imm) = match (inst.op, frame.block) {
            (Op::Note, _) => continue,
            (Op::Call, _) if plans[frame.function].inlined[frame.calls - 1] => {
                let (function, base) = (Func::from_u32(inst.imm), became.len());
                let args: SmallVec<Value, 8> = args.collect();
                let params = args.iter().zip(bodies[function].insts());
                became.extend(params.map(|(&arg, param)| substitute(&mut out, param.flags, arg)));
                became.resize(base + bodies[function].len(), Value::NONE);
                out.line = old.origin(value).line.expand();
                let block = (!graph.functions[function].returns_at_end).then(|| out.open(Op::Block, 0, &[]));
                let callee = Frame { function, at: Value::local(args.len()), calls: 0, base, block };
                callers.push(std::mem::replace(&mut frame, callee));
                continue;
            }
            (Op::Return, Some(block)) => (Op::Exit, block.index() as u32),
            (Op::Return, None) if !callers.is_empty() => {
                returned = args.next();
                continue;
            }
            (op, _) if op.names_region() => (op, get(inst.region()).index() as u32),
            (op, _) => (op, inst.imm),
        };
        let new = out.body.push(op, inst.ty, imm, inst.flags, args);
        *out.body.origin_mut(new) = old.origin(value);
        became[base + value.index()] = new;
    }
}
