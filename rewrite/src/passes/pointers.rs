//! Moving a variable's contents to a better home, and dropping the variables that nothing uses.

use hashbrown::HashMap;
use shirr_ir::spirv::{Decoration, ExecutionModel, StorageClass};
use shirr_ir::{
    Algebra, Body, Const, Constant, Copier, Flags, Func, Global, GlobalVariable, MemoryFields, Module, Op, Regions,
    SecondaryMap, Value,
};

use super::calls::CallGraph;
use super::inspect::contains;
use crate::Settings;

bitflags::bitflags! {
    /// What is done with a variable.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    struct Uses: u8 {
        const READ = 1;
        const WRITTEN = 1 << 1;
        /// Some index into it is not a constant.
        const INDEXED = 1 << 2;
        /// Its address goes to something other than an `access` or a plain load or store.
        const ESCAPES = 1 << 3;
    }
}

/// Calls `visit` with each variable that `is_wanted`, each instruction that is given a pointer into it, and what that
/// instruction does.
fn trace(body: &Body, is_wanted: impl Fn(Value) -> bool, mut visit: impl FnMut(Value, Value, Uses)) {
    let mut variables = vec![Value::NONE; body.len()];
    for (value, inst) in body.values().zip(body.insts()) {
        let args = body.args(value);
        if inst.op == Op::Variable && is_wanted(value) {
            variables[value.index()] = value;
        }
        for (position, &arg) in args.iter().enumerate() {
            let variable = match variables.get(arg.index()) {
                Some(&variable) if variable != Value::NONE => variable,
                None if is_wanted(arg) => arg,
                _ => continue,
            };
            let uses = match (inst.op, position) {
                (Op::Note, _) => continue,
                (Op::Access, 0) => {
                    variables[value.index()] = variable;
                    if args[1..].iter().any(|index| index.is_local()) { Uses::INDEXED } else { Uses::empty() }
                }
                (Op::Load, 0) if !MemoryFields(inst.imm).must_be_performed() => Uses::READ,
                (Op::Store, 0) if !MemoryFields(inst.imm).must_be_performed() => Uses::WRITTEN,
                _ => Uses::ESCAPES,
            };
            visit(variable, value, uses);
        }
    }
}

/// Copies an instruction with `moved` applied to its pointer. An `access` follows its base into another address space.
fn copy_moved(copier: &mut Copier, value: Value, moved: impl Fn(Value) -> Option<Value>) {
    let op = copier.old[value].op;
    if op == Op::Note {
        return;
    }
    let new = copier.copy(value);
    if let Op::Access | Op::Load | Op::Store = op {
        let pointer = moved(copier.old.args(value)[0]).unwrap_or(copier.body.args(new)[0]);
        copier.body.args_mut(new)[0] = pointer;
        if op == Op::Access {
            let ((space, _), (old_space, part)) = (copier.pointee(pointer), copier.pointee(new));
            if space != old_space {
                copier.body[new].ty = copier.module.types.pointer(space, part);
            }
        }
    }
}

/// Makes locals of the `Private` variables that only entry points use, and of constant ones with constant indices.
pub fn localize_privates(module: &mut Module) {
    if !module.globals.values().any(|global| global.space == StorageClass::Private) {
        return;
    }
    let private = |value| module.as_global(value).filter(|&id| module.globals[id].space == StorageClass::Private);
    let graph = CallGraph::new(module);
    let mut uses: SecondaryMap<Global, Uses> = SecondaryMap::new();
    let mut is_shared: SecondaryMap<Global, bool> = SecondaryMap::new();
    let mut last_user: SecondaryMap<Global, Option<Func>> = SecondaryMap::new();
    let mut users: SecondaryMap<Func, Vec<Global>> = SecondaryMap::new();
    let mut runs_once: SecondaryMap<Func, bool> = SecondaryMap::new();
    module
        .entry_points
        .iter()
        .for_each(|entry| runs_once[entry.function] = graph.functions[entry.function].callers == 0);
    for &function in &graph.order {
        trace(
            &module.functions[function].body,
            |value| private(value).is_some(),
            |address, _, used| {
                let Some(global) = module.as_global(address) else { return };
                uses[global] |= used;
                is_shared[global] |= !runs_once[function];
                if last_user[global].replace(function) != Some(function) {
                    users[function].push(global);
                }
            },
        );
    }
    for global in module.globals.values().filter_map(|global| private(global.initializer?.into())) {
        uses[global] |= Uses::ESCAPES;
    }
    let moves = |global: Global| {
        let stays =
            if uses[global].contains(Uses::WRITTEN) { is_shared[global] } else { uses[global].contains(Uses::INDEXED) };
        !stays && !uses[global].contains(Uses::ESCAPES)
    };
    for &function in &graph.order {
        users[function].retain(|&global| moves(global));
        if !users[function].is_empty() {
            declare_locally(module, function, &users[function]);
        }
    }
    for entry in &mut module.entry_points {
        entry.interface.retain(|&global| last_user[global].is_none() || !moves(global));
    }
}

/// Gives a fragment shader's outputs a local each, stored once at the end, if they are read back or written again.
pub fn localize_outputs(module: &mut Module) {
    let ([entry], [function]) = (&module.entry_points[..], &module.live_functions()[..]) else { return };
    if entry.stage != ExecutionModel::Fragment {
        return;
    }
    let is_plain = |it: &GlobalVariable| {
        it.space == StorageClass::Output && it.ty.is_numeric() && it.decorations.built_in().is_none()
    };
    let body = &module.functions[*function].body;
    let mut accesses: SecondaryMap<Global, (usize, Uses)> = SecondaryMap::new();
    let output = |value| module.as_global(value).filter(|&id| is_plain(&module.globals[id]));
    trace(
        body,
        |value| output(value).is_some(),
        |address, _, used| {
            let Some(global) = output(address) else { return };
            accesses[global] = (
                accesses[global].0 + usize::from(used.intersects(Uses::READ | Uses::WRITTEN)),
                accesses[global].1 | used,
            );
        },
    );
    let returns = body.insts().iter().filter(|inst| inst.op == Op::Return).count();
    let gains = |&(_, &(count, uses)): &(Global, &(usize, Uses))| {
        count > returns && !uses.intersects(Uses::ESCAPES | Uses::INDEXED)
    };
    let moved: Vec<Global> = accesses.iter().filter(gains).map(|(global, _)| global).collect();
    if !moved.is_empty() {
        declare_locally(module, *function, &moved);
    }
}

/// Has a function use locals in the place of global variables. An output gets its local's contents at each `return`.
fn declare_locally(module: &mut Module, function: Func, globals: &[Global]) {
    let params = module.functions[function].params.len();
    module.rebuild(function, |copier| {
        copier.old.values().take(params).for_each(|param| _ = copier.copy(param));
        let mut locals: SecondaryMap<Const, Option<Value>> = SecondaryMap::new();
        for &global in globals {
            let GlobalVariable { name, ty, initializer, ref decorations, .. } = copier.module.globals[global];
            let is_relaxed = decorations.has(Decoration::RelaxedPrecision);
            let local = copier.variable(ty);
            copier.body[local].flags.set(Flags::RELAXED, is_relaxed);
            copier.body.origin_mut(local).name = name.into();
            initializer.inspect(|&first| copier.store(local, first.into()));
            locals[copier.module.address(global)] = Some(local);
        }
        let outputs: Vec<_> =
            globals.iter().filter(|&&id| copier.module.globals[id].space == StorageClass::Output).collect();
        for value in copier.old.values().skip(params) {
            for &&output in outputs.iter().take_while(|_| copier.old[value].op == Op::Return) {
                let address = copier.module.address(output);
                let contents = copier.load(locals[address].unwrap_or(address.into()));
                copier.store(address.into(), contents);
            }
            copy_moved(copier, value, |pointer| locals[pointer.as_const()?]);
        }
    });
}

/// Where a local that is stored only once can be read instead.
#[derive(Clone, Copy)]
enum Source {
    Table(Const),
    Memory(Value),
}

/// Removes the locals that only ever hold a copy of a constant or of a uniform. Reads go to the original, which
/// for a constant is a `Private` variable with an initializer.
pub fn forward_copies(module: &mut Module) {
    let mut tables: HashMap<Const, Value> = HashMap::new();
    for function in module.live_functions() {
        let sources = copied_locals(module, &module.functions[function].body);
        if sources.is_empty() {
            continue;
        }
        module.rebuild(function, |copier| {
            for value in copier.old.values() {
                match (copier.old[value].op, copier.old.args(value)) {
                    (Op::Variable, _) if sources.contains_key(&value) => {}
                    (Op::Store, &[variable, _]) if sources.contains_key(&variable) => {
                        let pointer = match sources[&variable] {
                            Source::Memory(pointer) => copier.get(pointer),
                            Source::Table(contents) => {
                                *tables.entry(contents).or_insert_with(|| table(copier, variable, contents))
                            }
                        };
                        copier.set(variable, pointer);
                    }
                    _ => copy_moved(copier, value, |_| None),
                }
            }
        });
    }
}

/// The address of a new `Private` variable that holds `contents`, in place of an old local.
fn table(copier: &mut Copier, local: Value, contents: Const) -> Value {
    let global = copier.builder.module.globals.push(GlobalVariable {
        name: copier.old.origin(local).name.expand(),
        space: StorageClass::Private,
        ty: copier.type_of(contents.into()),
        initializer: Some(contents),
        decorations: Default::default(),
    });
    copier.module.address(global).into()
}

fn copied_locals(module: &Module, body: &Body) -> HashMap<Value, Source> {
    let mut sources = HashMap::new();
    if !contains(body, Op::Variable) {
        return sources;
    }
    let regions = Regions::new(body);
    // The first use of each variable, which must be a whole store that dominates every other use.
    let mut stores = vec![Value::NONE; body.len()];
    trace(body, Value::is_local, |variable, user, uses| {
        let store = &mut stores[variable.index()];
        if *store == Value::NONE {
            *store = user;
            if uses == Uses::WRITTEN {
                sources.extend(source_of(module, body, body.args(user)[1]).map(|source| (variable, source)));
            }
        } else if uses.intersects(Uses::WRITTEN | Uses::ESCAPES) || !regions.is_visible(*store, user) {
            sources.remove(&variable);
        }
    });
    sources
}

fn source_of(module: &Module, body: &Body, stored: Value) -> Option<Source> {
    if module.type_of(body, stored).is_numeric() {
        return None;
    }
    if let Some(contents) = stored.as_const() {
        let is_known = matches!(module.constants[contents], Constant::Composite(_) | Constant::Zero);
        return is_known.then_some(Source::Table(contents));
    }
    let &[pointer] = body.matches(stored, Op::Load)? else { return None };
    let global = &module.globals[module.as_global(body.base_pointer(pointer))?];
    let is_block = |ty| module.types.as_struct(ty).is_some_and(|data| data.decorations.has(Decoration::Block));
    // Not push constants, whose indices must be uniform.
    let is_constant = global.space == StorageClass::Uniform && is_block(global.ty);
    (is_constant && body[stored].imm == 0).then_some(Source::Memory(pointer))
}

/// Takes the variables that no instruction uses out of every entry point's interface. Stage inputs and outputs stay,
/// and so do resources if the settings preserve bindings.
pub fn remove_unused_globals(module: &mut Module, settings: &Settings) {
    let may_go = |global: &GlobalVariable| match global.space {
        StorageClass::Private | StorageClass::Workgroup => true,
        StorageClass::UniformConstant
        | StorageClass::Uniform
        | StorageClass::StorageBuffer
        | StorageClass::PushConstant => !settings.preserve_bindings,
        _ => false,
    };
    // The writers put back whatever is used.
    for entry in &mut module.entry_points {
        entry.interface.retain(|&global| !may_go(&module.globals[global]));
    }
}
