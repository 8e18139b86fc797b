//! What a module does with each of its variables, found before any of them is lowered.

use shirr_ir::spirv::{Decoration, MemoryAccess, StorageClass};
use shirr_ir::{
    Body, Const, Constant, Decorations, Func, Global, GlobalVariable, MemoryFields, Module, Op, SecondaryMap, Value,
};
use shirr_rewrite::Memory;

/// How a variable is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Writes {
    #[default]
    Never,
    /// By one store of a whole constant aggregate. An earlier read is undefined, so it may as well see that constant.
    Once(Const),
    Freely,
}

#[derive(Debug, Default)]
pub(super) struct Survey {
    pub writes: SecondaryMap<Global, Writes>,
    /// For each function, the local variables that only ever hold one constant aggregate, in order.
    pub tables: SecondaryMap<Func, Vec<(Value, Const)>>,
    /// The volatile and coherent bits of every variable whose address goes where it cannot be followed.
    pub escaped_qualifiers: u32,
}

impl Survey {
    pub fn new(module: &Module) -> Self {
        let mut survey = Self::default();
        for (id, function) in &module.functions {
            survey.read(module, id, &function.body);
        }
        survey
    }

    fn read(&mut self, module: &Module, id: Func, body: &Body) {
        let mut roots = vec![Value::NONE; body.len()];
        let mut locals: Vec<(Value, Writes)> = Vec::new();
        for (value, inst) in body.values().zip(body.insts()) {
            if inst.op == Op::Variable {
                roots[value.index()] = value;
                locals.push((value, Writes::Never));
            }
            for (position, &arg) in body.args(value).iter().enumerate() {
                let root = roots.get(arg.index()).copied().unwrap_or(arg);
                let global = module.as_global(root);
                let writes = match global {
                    Some(global) => &mut self.writes[global],
                    None if root == Value::NONE || !root.is_local() => continue,
                    None => {
                        let index = locals.partition_point(|&(local, _)| local < root);
                        &mut locals[index].1
                    }
                };
                match (inst.op, position) {
                    (Op::Access | Op::PointerAccess | Op::Copy, 0) => roots[value.index()] = root,
                    (Op::Load | Op::ArrayLength | Op::Note, _) => {}
                    (Op::Store | Op::Atomic, 0) => {
                        let whole = inst.op == Op::Store && arg == root && *writes == Writes::Never;
                        let table = body.args(value)[1].as_const().filter(|&id| whole && is_table(module, id));
                        *writes = table.map_or(Writes::Freely, Writes::Once);
                    }
                    _ => {
                        *writes = Writes::Freely;
                        self.escaped_qualifiers |= global.map_or(0, |id| deep_qualifiers(module, &module.globals[id]));
                    }
                }
            }
        }
        let table = |(local, writes)| if let Writes::Once(table) = writes { Some((local, table)) } else { None };
        self.tables[id] = locals.into_iter().filter_map(table).collect();
    }
}

/// The bits of [`MemoryFields`] that every access to each global gets, once initializers are only on tables.
pub(super) fn global_qualifiers(module: &mut Module, memory: &Memory) -> SecondaryMap<Global, u32> {
    let mut all = SecondaryMap::new();
    for id in module.globals.keys() {
        let (address, global) = (module.address(id), &module.globals[id]);
        let is_read_only = match global.space {
            StorageClass::Private => global.initializer.is_some(),
            StorageClass::Uniform | StorageClass::PushConstant | StorageClass::StorageBuffer => {
                memory.target(module, &Body::default(), address.into()).footprint == 0
            }
            _ => false,
        };
        all[id] = qualifiers(&global.decorations) | if is_read_only { MemoryFields::READ_ONLY } else { 0 };
    }
    all
}

fn is_table(module: &Module, id: Const) -> bool {
    matches!(module.constants[id], Constant::Composite(_)) && !module.constants.type_of(id).is_numeric()
}

/// The struct that a variable holds, or each element of its descriptor array.
pub(crate) fn block<'m>(module: &'m Module, global: &GlobalVariable) -> Option<&'m shirr_ir::StructData> {
    module.types.as_struct(module.types.innermost(global.ty))
}

/// Whether a variable is a storage buffer, in the old spelling or the new.
pub(crate) fn is_storage_buffer(module: &Module, global: &GlobalVariable) -> bool {
    global.space == StorageClass::StorageBuffer
        || block(module, global).is_some_and(|block| block.decorations.has(Decoration::BufferBlock))
}

/// The bits of [`MemoryFields`] that these decorations ask for.
pub(super) fn qualifiers(decorations: &Decorations) -> u32 {
    decorations.0.iter().fold(0, |bits, (kind, _)| match kind {
        Decoration::Volatile => bits | MemoryAccess::VOLATILE.bits(),
        Decoration::Coherent => bits | MemoryFields::COHERENT,
        _ => bits,
    })
}

fn deep_qualifiers(module: &Module, global: &GlobalVariable) -> u32 {
    let members = block(module, global).into_iter().flat_map(|block| &block.members);
    members.fold(qualifiers(&global.decorations), |bits, member| bits | qualifiers(&member.decorations))
}
