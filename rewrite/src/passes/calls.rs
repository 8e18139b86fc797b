//! Which function calls which.

use hashbrown::HashSet;
use shirr_ir::spirv::Decoration;
use shirr_ir::{Body, Constant, Func, Global, Module, Op, Operand, SecondaryMap, Value};

/// One call.
#[derive(Clone, Copy)]
pub struct Site {
    pub call: Value,
    pub callee: Func,
    /// How many regions lie around it.
    pub depth: usize,
}

/// What is known of one function.
#[derive(Clone, Default)]
pub struct Summary {
    pub sites: Vec<Site>,
    /// How many calls name it.
    pub callers: usize,
    /// How deeply its regions nest.
    pub depth: usize,
    /// Whether its only `return` is its last instruction.
    pub returns_at_end: bool,
    /// Whether something other than a call names it, so that it stays as it is declared.
    pub is_root: bool,
    is_reached: bool,
}

/// The functions that can run.
pub struct CallGraph {
    pub functions: SecondaryMap<Func, Summary>,
    /// Callees before their callers.
    pub order: Vec<Func>,
}

impl CallGraph {
    pub fn new(module: &Module) -> Self {
        let mut graph = Self { functions: SecondaryMap::new(), order: Vec::new() };
        let mut roots = roots(module);
        // Each function with the number of its calls that have been followed.
        let mut stack: Vec<(Func, usize)> = Vec::new();
        while let Some(root) = roots.pop() {
            graph.functions[root].is_root = true;
            let mut next = Some(root);
            loop {
                if let Some(function) = next.filter(|&function| !graph.functions[function].is_reached) {
                    graph.summarize(module, function, &mut roots);
                    stack.push((function, 0));
                }
                let Some((function, followed)) = stack.last_mut() else { break };
                next = graph.functions[*function].sites.get(*followed).map(|site| site.callee);
                *followed += 1;
                if next.is_none() {
                    graph.order.extend(stack.pop().map(|(function, _)| function));
                }
            }
        }
        graph
    }

    fn summarize(&mut self, module: &Module, function: Func, roots: &mut Vec<Func>) {
        let body = &module.functions[function].body;
        let (mut sites, mut depth, mut deepest, mut returns) = (Vec::new(), 0, 0, 0);
        for (value, inst) in body.values().zip(body.insts()) {
            match inst.op {
                Op::Block | Op::If | Op::Switch | Op::Loop => {
                    depth += 1;
                    deepest = deepest.max(depth);
                }
                Op::End => depth -= 1,
                Op::Return => returns += 1,
                Op::Call => sites.push(Site { call: value, callee: Func::from_u32(inst.imm), depth }),
                Op::Opaque | Op::OpaqueExit => roots.extend(named_by_opaque(module, body, value)),
                _ => {}
            }
        }
        sites.iter().for_each(|site| self.functions[site.callee].callers += 1);
        let returns_at_end = returns == 1 && body.insts().last().is_some_and(|inst| inst.op == Op::Return);
        let summary = &mut self.functions[function];
        *summary = Summary { sites, depth: deepest, returns_at_end, is_reached: true, ..*summary };
    }
}

/// Entry points, exports, and functions that something at module level names, other than their own debug information.
/// A module without entry points keeps every function.
fn roots(module: &Module) -> Vec<Func> {
    if module.entry_points.is_empty() {
        return module.live_functions();
    }
    let named = module.constants.iter().filter_map(|(_, constant)| match *constant {
        Constant::Function(function) if module.functions[function].definition.is_none() => Some(function),
        _ => None,
    });
    let exported = module.functions.iter().filter(|(_, f)| f.decorations.has(Decoration::LinkageAttributes));
    module.entry_points.iter().map(|entry| entry.function).chain(named).chain(exported.map(|(id, _)| id)).collect()
}

fn named_by_opaque(module: &Module, body: &Body, value: Value) -> impl Iterator<Item = Func> {
    let operands = module.opaques[shirr_ir::Opaque::from_u32(body[value].imm)].operands.iter();
    let fixed = operands.filter_map(|operand| if let Operand::Const(id, _) = operand { Some(*id) } else { None });
    (body.args(value).iter().filter_map(|arg| arg.as_const()).chain(fixed))
        .filter_map(|id| if let Constant::Function(function) = module.constants[id] { Some(function) } else { None })
}

/// Removes every entry point but one, and the functions that only the others need.
///
/// # Panics
/// If the module has no entry point with this index.
pub fn keep_entry_point(module: &mut Module, index: usize) {
    let before = mentioned_globals(module);
    module.entry_points = vec![module.entry_points.swap_remove(index)];
    remove_unreachable_functions(module);
    // Another entry point may have had something else at one of this one's bindings. That is no alias.
    let after = mentioned_globals(module);
    let bindings: HashSet<_> =
        after.iter().filter_map(|&global| module.globals[global].decorations.binding()).collect();
    for &global in before.difference(&after) {
        let decorations = &mut module.globals[global].decorations;
        if decorations.binding().is_some_and(|binding| bindings.contains(&binding)) {
            decorations.0.retain(|(kind, _)| !matches!(kind, Decoration::Binding | Decoration::DescriptorSet));
        }
    }
}

fn mentioned_globals(module: &Module) -> HashSet<Global> {
    let bodies = module.functions.values().map(|function| &function.body);
    let used = bodies
        .flat_map(|body| body.values().flat_map(|value| body.args(value)))
        .filter_map(|&arg| module.as_global(arg));
    used.chain(module.entry_points.iter().flat_map(|entry| entry.interface.iter().copied())).collect()
}

/// Removes the functions that nothing can call.
pub fn remove_unreachable_functions(module: &mut Module) {
    if module.functions.len() > 1 {
        let graph = CallGraph::new(module);
        for (_, function) in module.functions.iter_mut().filter(|(id, _)| !graph.functions[*id].is_reached) {
            function.body = Body::default();
        }
    }
}
