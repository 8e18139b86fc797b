//! Loading a vector or matrix once, where its parts were loaded one by one.

use hashbrown::HashMap;
use shirr_ir::spirv::StorageClass;
use shirr_ir::{Algebra, Body, Flags, Func, Module, Op, Regions, Type, Value};

use crate::Memory;
use crate::passes::is_storage_only;

/// A load of a vector or matrix, or of a known part of one.
struct Load<'b> {
    /// The base pointer and the indices that lead to the whole.
    path: &'b [Value],
    part: Option<u32>,
}

/// Turns loads of parts into extracts from a load of the whole, which value numbering then shares. Only inputs and
/// constants are read that way: there the other parts exist and do not change. Returns whether the function changed.
pub fn load_whole_vectors(module: &mut Module, memory: &Memory, function: Func) -> bool {
    let is_widened = choose(module, memory, &module.functions[function].body);
    if !is_widened.contains(&true) {
        return false;
    }
    module.rebuild(function, |out| {
        for value in out.old.values() {
            let Some(Load { path, part: Some(part) }) =
                is_widened[value.index()].then(|| describe(out.module, out.old, value)).flatten()
            else {
                out.copy(value);
                continue;
            };
            out.stand_in_for(value);
            let path: Vec<Value> = path.iter().map(|&step| out.get(step)).collect();
            let pointer = if path.len() == 1 { path[0] } else { out.access(path[0], &path[1..]) };
            let whole = out.load(pointer);
            let part = out.lane(whole, part);
            *out.body.origin_mut(part) = out.old.origin(value);
            out.set(value, part);
        }
    });
    true
}

/// By instruction, whether it loads a part of something that a load before or after it reads too.
fn choose(module: &Module, memory: &Memory, body: &Body) -> Vec<bool> {
    let (regions, mut is_widened) = (Regions::new(body), vec![false; body.len()]);
    let mut earlier: HashMap<&[Value], Value> = HashMap::new();
    for value in body.values() {
        let Some(Load { path, part }) = describe(module, body, value) else { continue };
        let source = memory.source(module, body, value);
        if source.footprint != 0 || source.is_volatile {
            continue;
        }
        // A whole variable needs no access, so that even one extract costs nothing more.
        is_widened[value.index()] = part.is_some() && path.len() == 1;
        let first = earlier.entry(path).or_insert(value);
        if regions.is_visible(*first, value) {
            is_widened[first.index()] |= describe(module, body, *first).is_some_and(|load| load.part.is_some());
            is_widened[value.index()] = part.is_some();
        } else {
            *first = value;
        }
    }
    is_widened
}

fn describe<'b>(module: &Module, body: &'b Body, load: Value) -> Option<Load<'b>> {
    let pointer = body.matches(load, Op::Load).filter(|_| body[load].imm == 0)?;
    let path = body.matches(pointer[0], Op::Access).unwrap_or(pointer);
    let (space, base) = module.types.pointee(module.type_of(body, path[0]))?;
    let is_marked = |value: Value| value.is_local() && body[value].flags.contains(Flags::NON_UNIFORM);
    let is_plain = !is_storage_only(module, body[load].ty) && !is_marked(load) && !is_marked(pointer[0]);
    if !is_plain || !matches!(space, StorageClass::Input | StorageClass::Uniform | StorageClass::PushConstant) {
        return None;
    }
    let step = |ty: Type, &index: &Value| module.types.part(ty, module.known(index).unwrap_or(0) as u32);
    let (&last, outer) = path.split_last()?;
    let whole =
        outer.get(1..).and_then(|indices| indices.iter().try_fold(base, step)).filter(|ty| ty.scalar().is_some());
    Some(match whole.zip(module.known(last)) {
        Some((whole, part)) if part < module.part_count(whole)?.into() => Load { path: outer, part: Some(part as u32) },
        _ => Load { path, part: None },
    })
}
