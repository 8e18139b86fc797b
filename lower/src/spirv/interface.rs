//! Finds the functions that can run, and the variables that each entry point must list.

use shirr_ir::spirv::{Decoration, StorageClass};
use shirr_ir::{Const, Constant, EntityRef, Func, Global, Module, Op, Opaque, Operand, SecondaryMap};

/// What one function names.
#[derive(Clone, Default)]
struct Mentions {
    functions: Vec<Func>,
    globals: Vec<Global>,
}

/// Makes each entry point's interface what its version asks for. Returns the functions to write, in order.
pub fn complete(module: &mut Module) -> Vec<Func> {
    let mut mentions: SecondaryMap<Func, Option<Mentions>> = SecondaryMap::new();
    // Each walk stamps what it has seen with its own number, so that nothing is cleared between walks.
    let (mut visited, mut listed) = (vec![0; module.functions.len()], vec![0; module.globals.len()]);
    let mut seen_constants = vec![0; module.constants.count()];
    let is_exported = |&id: &Func| module.functions[id].decorations.has(Decoration::LinkageAttributes);
    let exported = module.live_functions().into_iter().filter(is_exported);
    let roots: Vec<Func> = module.entry_points.iter().map(|entry| entry.function).chain(exported).collect();

    for (index, root) in roots.into_iter().enumerate() {
        let stamp = index + 1;
        let mut globals = module.entry_points.get(index).map_or(Vec::new(), |entry| entry.interface.clone());
        let mut pending = vec![root];
        while let Some(function) = pending.pop() {
            if std::mem::replace(&mut visited[function.index()], stamp) != stamp {
                let found = mentions[function].get_or_insert_with(|| scan(module, function, &mut seen_constants));
                pending.extend(&found.functions);
                globals.extend(&found.globals);
            }
        }
        let lists_all = module.header.version >= (1, 4);
        globals.retain(|&global| {
            let is_stage = matches!(module.globals[global].space, StorageClass::Input | StorageClass::Output);
            (lists_all || is_stage) && std::mem::replace(&mut listed[global.index()], stamp) != stamp
        });
        if let Some(entry) = module.entry_points.get_mut(index) {
            entry.interface = globals;
        }
    }
    module.functions.keys().filter(|function| visited[function.index()] != 0).collect()
}

fn scan(module: &Module, function: Func, seen: &mut [usize]) -> Mentions {
    let (body, mut found) = (&module.functions[function].body, Mentions::default());
    let mut pending: Vec<Const> = Vec::new();
    for (value, inst) in body.values().zip(body.insts()) {
        pending.extend(body.args(value).iter().filter_map(|arg| arg.as_const()));
        match inst.op {
            Op::Call => found.functions.push(Func::from_u32(inst.imm)),
            Op::Opaque | Op::OpaqueExit | Op::Note => {
                let operands = module.opaques[Opaque::from_u32(inst.imm)].operands.iter();
                pending.extend(
                    operands.filter_map(|operand| if let Operand::Const(id, _) = operand { Some(id) } else { None }),
                );
            }
            _ => {}
        }
        while let Some(id) = pending.pop() {
            if std::mem::replace(&mut seen[id.index()], function.index() + 1) == function.index() + 1 {
                continue;
            }
            match module.constants[id] {
                Constant::Global(global) => {
                    found.globals.push(global);
                    pending.extend(module.globals[global].initializer);
                }
                Constant::Function(callee) if !module.functions[callee].body.is_empty() => found.functions.push(callee),
                _ => {}
            }
        }
    }
    found
}
