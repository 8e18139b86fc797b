//! Initializers: a variable that never changes stays as data, and any other is written when its entry point starts.

use shirr_ir::spirv::{BuiltIn, Decoration, MemorySemantics, Scope, StorageClass};
use shirr_ir::{
    Algebra, Builder, Const, Constant, Decorations, EntryPoint, Global, GlobalVariable, Layout, Module, Op, Result,
    Scalar, SecondaryMap, Stored, Type, TypeData, Value, bail, error,
};
use smallvec::SmallVec;

use super::survey::{Survey, Writes, block};

/// The most stores that clearing workgroup memory may take, each for a member or a whole array.
const MAX_CLEARS: usize = 1 << 16;

/// Leaves initializers only on read-only tables, and moves storage buffers out of the `Uniform` space.
pub(super) fn initialize(module: &mut Module, survey: &mut Survey) -> Result<()> {
    let mut initializers: SecondaryMap<Global, Option<Const>> = SecondaryMap::new();
    for id in module.globals.keys() {
        let is_storage = block(module, &module.globals[id]).is_some_and(|b| b.decorations.has(Decoration::BufferBlock));
        let global = &mut module.globals[id];
        match (global.space, global.initializer, survey.writes[id]) {
            (StorageClass::Uniform, ..) if is_storage => global.space = StorageClass::StorageBuffer,
            (StorageClass::Private, None, Writes::Once(table)) => global.initializer = Some(table),
            (StorageClass::Private, _, Writes::Never) | (_, None, _) => {}
            _ => initializers[id] = global.initializer.take(),
        }
    }
    if initializers.is_empty() {
        return Ok(());
    }
    for index in 0..module.entry_points.len() {
        let used = reachable_globals(module, survey, &module.entry_points[index]).into_iter();
        let stores: Vec<_> = used.filter_map(|global| Some((global, initializers[global]?))).collect();
        if !stores.is_empty() {
            let shift = prepend_stores(module, index, &stores)?;
            let tables = &mut survey.mentions[module.entry_points[index].function].tables;
            tables.iter_mut().for_each(|(variable, _)| *variable = variable.offset(shift));
        }
    }
    Ok(())
}

fn reachable_globals(module: &Module, survey: &Survey, entry: &EntryPoint) -> Vec<Global> {
    let outputs = entry.interface.iter().filter(|&&global| module.globals[global].space == StorageClass::Output);
    let mut globals: Vec<Global> = outputs.copied().collect();
    let (mut pending, mut seen) = (vec![entry.function], SecondaryMap::new());
    while let Some(function) = pending.pop() {
        if !std::mem::replace(&mut seen[function], true) {
            globals.extend(&survey.mentions[function].globals);
            pending.extend(&survey.mentions[function].callees);
        }
    }
    globals.sort_unstable();
    globals.dedup();
    globals
}

/// Puts the stores before an entry point's body, and returns how many instructions that took.
fn prepend_stores(module: &mut Module, entry: usize, stores: &[(Global, Const)]) -> Result<usize> {
    let (shared, own): (Vec<_>, Vec<_>) =
        stores.iter().partition(|&&(global, _)| module.globals[global].space == StorageClass::Workgroup);
    module.rebuild(module.entry_points[entry].function, |copier| {
        for (global, initializer) in own {
            let pointer = copier.module.address(global);
            copier.store(pointer.into(), Value::from(initializer));
        }
        if !shared.is_empty() {
            clear_workgroup(copier, entry, &shared)?;
        }
        let shift = copier.body.len();
        copier.old.values().for_each(|value| _ = copier.copy(value));
        Ok(shift)
    })
}

/// Zeroes workgroup variables, with the elements of each array spread over the invocations.
fn clear_workgroup(builder: &mut Builder, entry: usize, variables: &[(Global, Const)]) -> Result<()> {
    let size = builder.module.known_workgroup_size(&builder.module.entry_points[entry]);
    let size = size.ok_or_else(|| error!(Invalid, "workgroup memory in an entry point with no workgroup size"))?;
    let invocations = size.into_iter().fold(1, u32::saturating_mul);
    let index = invocation_index(builder.module, entry);
    let index = builder.load(index);
    let mut pending = Vec::new();
    for &(global, initializer) in variables.iter().rev() {
        let constants = &builder.module.constants;
        let lanes_are_zero = constants.as_number(initializer).is_some_and(|n| n.lanes().iter().all(|&bits| bits == 0));
        if constants[initializer] != Constant::Zero && !lanes_are_zero {
            bail!(Invalid, "a workgroup variable whose initializer is not null");
        }
        pending.push(builder.module.address(global).into());
    }
    for _ in 0..MAX_CLEARS {
        let Some(pointer) = pending.pop() else {
            let semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
            let args = [Scope::Workgroup as u32, Scope::Workgroup as u32, semantics.bits()].map(|x| builder.u32(x));
            builder.statement(Op::Barrier, 0, &args);
            return Ok(());
        };
        let Some(members) = builder.module.types.as_struct(builder.pointee(pointer).1).map(|s| s.members.len()) else {
            clear_elements(builder, pointer, index, invocations);
            continue;
        };
        for member in (0..members as u32).rev() {
            let member = builder.u32(member);
            pending.push(builder.access(pointer, &[member]));
        }
    }
    bail!(Limit, "workgroup memory with more than {MAX_CLEARS} members")
}

/// Invocation `index` zeroes every `invocations`-th element of an array of any number of dimensions, none included.
fn clear_elements(builder: &mut Builder, pointer: Value, index: Value, invocations: u32) {
    let (mut ty, mut lengths) = (builder.pointee(pointer).1, SmallVec::<[u32; 4]>::new());
    while let TypeData::Array { element, .. } = builder.module.types[ty] {
        lengths.push(builder.module.part_count(ty).unwrap_or(1).max(1));
        ty = element;
    }
    let total = lengths.iter().copied().fold(1, u32::saturating_mul);
    let clear = |builder: &mut Builder, mut rest: Value| {
        let mut indices = SmallVec::<[Value; 4]>::from_elem(rest, lengths.len());
        for level in (1..lengths.len()).rev() {
            let length = builder.u32(lengths[level]);
            indices[level] = builder.op(Op::URem, &[rest, length]);
            rest = builder.op(Op::UDiv, &[rest, length]);
            indices[0] = rest;
        }
        let element = if indices.is_empty() { pointer } else { builder.access(pointer, &indices) };
        let zero = builder.module.constants.zero(ty);
        builder.store(element, zero.into());
    };
    if total == invocations {
        clear(builder, index);
    } else if total < invocations {
        let total = builder.u32(total);
        let is_inside = builder.op(Op::ULt, &[index, total]);
        builder.when(is_inside, |builder| clear(builder, index));
    } else {
        repeat(builder, |builder| builder, (index, total, invocations), clear);
    }
}

/// Emits a loop that runs `body` on `first`, and on every `step`-th number after it that is below `end`.
pub(super) fn repeat<'m, T>(
    context: &mut T,
    builder: for<'a> fn(&'a mut T) -> &'a mut Builder<'m>,
    (first, end, step): (Value, u32, u32),
    body: impl FnOnce(&mut T, Value),
) {
    let region = builder(context).open(Op::Loop, 0, &[first]);
    body(context, region.offset(1));
    let builder = builder(context);
    let (end, step) = (builder.u32(end), builder.u32(step));
    let next = builder.op(Op::IAdd, &[region.offset(1), step]);
    let is_done = builder.op(Op::ULe, &[end, next]);
    builder.when(is_done, |builder| builder.exit(region, &[]));
    builder.mark(Op::Continue, region, &[next]);
    builder.end(region, &[]);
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
