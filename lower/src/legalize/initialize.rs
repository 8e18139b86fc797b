//! Initializers: a variable that never changes stays as data, and any other is written when its entry point starts.

use shirr_ir::spirv::{BuiltIn, Decoration, MemorySemantics, Scope, StorageClass};
use shirr_ir::{
    Algebra, Builder, Const, Constant, Decorations, Func, Global, GlobalVariable, Layout, Module, Op, Reach, Result,
    Scalar, SecondaryMap, Stored, Type, Value, bail,
};
use shirr_rewrite::passes;

use super::survey::{Survey, Writes, is_storage_buffer};

type Initializers = SecondaryMap<Global, Option<Const>>;

/// Replaces the initializers of workgroup variables by stores that the invocations share, and a barrier.
///
/// The stores read `LocalInvocationIndex`, so a target that lowers its inputs before [`legalize`](super::legalize)
/// calls this before that.
pub(crate) fn zero_workgroups(module: &mut Module) -> Result<()> {
    let mut initializers = Initializers::new();
    for (id, global) in module.globals.iter_mut().filter(|(_, global)| global.space == StorageClass::Workgroup) {
        match global.initializer.take() {
            Some(null) if module.constants.is_zero(null) => initializers[id] = Some(null),
            Some(_) => bail!(Invalid, "a workgroup variable whose initializer is not null"),
            None => {}
        }
    }
    if initializers.is_empty() {
        return Ok(());
    }
    module.separate_entry_points(|_, _| false);
    for (entry, (function, stores)) in used_initializers(module, &initializers).into_iter().enumerate() {
        if !stores.is_empty() {
            let index = invocation_index(module, entry);
            prepend(module, function, |builder| store_by_first_invocation(builder, index, &stores));
            passes::share_zeroing(module, function);
        }
    }
    Ok(())
}

fn store_by_first_invocation(builder: &mut Builder, index: Value, stores: &[(Global, Const)]) {
    let args = [builder.load(index), builder.u32(0)];
    let is_first = builder.op(Op::IEq, &args);
    builder.when(is_first, |builder| store_all(builder, stores));
    let semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
    let args = [Scope::Workgroup as u32, Scope::Workgroup as u32, semantics.bits()].map(|word| builder.u32(word));
    builder.statement(Op::Barrier, 0, &args);
}

/// Leaves private variables an initializer only if they are read-only tables, and moves storage buffers out of the
/// `Uniform` space.
pub(super) fn initialize(module: &mut Module, survey: &mut Survey) {
    let mut initializers = Initializers::new();
    for id in module.globals.keys() {
        let is_storage = is_storage_buffer(module, &module.globals[id]);
        let global = &mut module.globals[id];
        match (global.space, global.initializer, survey.writes[id]) {
            (StorageClass::Uniform, ..) if is_storage => global.space = StorageClass::StorageBuffer,
            (StorageClass::Private, None, Writes::Once(table)) => global.initializer = Some(table),
            (StorageClass::Private, Some(_), Writes::Once(_) | Writes::Freely) => {
                initializers[id] = global.initializer.take();
            }
            _ => {}
        }
    }
    if initializers.is_empty() {
        return;
    }
    for (function, stores) in used_initializers(module, &initializers) {
        let shift = prepend(module, function, |builder| store_all(builder, &stores));
        survey.tables[function].iter_mut().for_each(|(variable, _)| *variable = variable.offset(shift));
    }
}

/// Each entry point's function, with the initializers of the variables that it reaches.
fn used_initializers(module: &Module, initializers: &Initializers) -> Vec<(Func, Vec<(Global, Const)>)> {
    let mut reach = Reach::new(module);
    let used = |function: Func| {
        let mut globals = reach.globals(module, function, &[]);
        globals.sort_unstable();
        (function, globals.into_iter().filter_map(|global| Some((global, initializers[global]?))).collect())
    };
    module.entry_points.iter().map(|entry| entry.function).map(used).collect()
}

/// Puts what `write` writes before a function's body, and returns how many instructions that is.
fn prepend(module: &mut Module, function: Func, write: impl FnOnce(&mut Builder)) -> usize {
    module.rebuild(function, |copier| {
        write(copier);
        let count = copier.body.len();
        copier.old.values().for_each(|value| _ = copier.copy(value));
        count
    })
}

fn store_all(builder: &mut Builder, stores: &[(Global, Const)]) {
    for &(global, contents) in stores {
        let pointer = builder.module.address(global);
        builder.store(pointer.into(), contents.into());
    }
}

/// The address of the `LocalInvocationIndex` input, which is added if need be.
fn invocation_index(module: &mut Module, entry: usize) -> Value {
    let is_index = |global: &GlobalVariable| global.decorations.built_in() == Some(BuiltIn::LocalInvocationIndex);
    let declared = module.entry_points[entry].interface.iter().copied().find(|&id| is_index(&module.globals[id]));
    let global = declared.unwrap_or_else(|| {
        let mut decorations = Decorations::default();
        decorations.add(Decoration::BuiltIn, &[BuiltIn::LocalInvocationIndex as u32]);
        let input =
            GlobalVariable { name: None, space: StorageClass::Input, ty: Type::U32, initializer: None, decorations };
        let global = module.globals.push(input);
        module.entry_points[entry].interface.push(global);
        global
    });
    module.address(global).into()
}

/// The byte offset, type and bits of each lane of a read-only table. What is not listed is zero, and a boolean is a `u32`.
pub fn table_lanes(module: &Module, layout: &Layout, table: Global) -> Vec<(u64, Scalar, u64)> {
    let GlobalVariable { ty, initializer, .. } = module.globals[table];
    let mut pending: Vec<(Const, Stored, u64)> = initializer.map(|id| (id, ty.into(), 0)).into_iter().collect();
    let mut lanes = Vec::new();
    while let Some((id, stored, offset)) = pending.pop() {
        match (&module.constants[id], stored.ty.signless().scalar()) {
            (&Constant::Scalar(bits), Some(Scalar::Bool)) => lanes.push((offset, Scalar::U32, bits)),
            (&Constant::Scalar(bits), Some(scalar)) => lanes.push((offset, scalar, bits)),
            (Constant::Composite(parts), _) => pending.extend(parts.iter().enumerate().rev().map(|(index, &id)| {
                let (start, part) = layout.part(module, stored, index as u32);
                (id, part, offset.saturating_add(start))
            })),
            _ => {}
        }
    }
    lanes
}
