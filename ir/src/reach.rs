//! The functions and variables that running a function may reach.

use crate::{Const, Constant, EntityRef, Func, Global, Module, Op, Opaque, Operand, SecondaryMap};

/// What one function names.
#[derive(Clone, Debug, Default)]
struct Mentions {
    functions: Vec<Func>,
    globals: Vec<Global>,
}

/// Answers for any number of roots, and reads each function only once.
#[derive(Debug)]
pub struct Reach {
    mentions: SecondaryMap<Func, Option<Mentions>>,
    /// Each walk stamps what it has seen with its own number, so that nothing is cleared between walks.
    walks: usize,
    functions: Vec<usize>,
    globals: Vec<usize>,
    /// For each constant, the last function that was seen to name it.
    constants: Vec<Option<Func>>,
}

impl Reach {
    /// Serves while the module's functions, variables and constants stay as they are.
    pub fn new(module: &Module) -> Self {
        Self {
            mentions: SecondaryMap::new(),
            walks: 0,
            functions: vec![0; module.functions.len()],
            globals: vec![0; module.globals.len()],
            constants: vec![None; module.constants.count()],
        }
    }

    /// The variables in `listed`, and then those that `root` and its callees name, each once.
    pub fn globals(&mut self, module: &Module, root: Func, listed: &[Global]) -> Vec<Global> {
        self.walks += 1;
        let is_new = |stamp: &mut usize| std::mem::replace(stamp, self.walks) != self.walks;
        let (mut globals, mut pending) = (listed.to_vec(), vec![root]);
        while let Some(function) = pending.pop() {
            if is_new(&mut self.functions[function.index()]) {
                let found = self.mentions[function].get_or_insert_with(|| scan(module, function, &mut self.constants));
                pending.extend(&found.functions);
                globals.extend(&found.globals);
            }
        }
        globals.retain(|global| is_new(&mut self.globals[global.index()]));
        globals
    }

    /// Whether any root so far has reached a function.
    pub fn includes(&self, function: Func) -> bool {
        self.functions[function.index()] != 0
    }
}

fn scan(module: &Module, function: Func, seen: &mut [Option<Func>]) -> Mentions {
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
            if seen[id.index()].replace(function) == Some(function) {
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
