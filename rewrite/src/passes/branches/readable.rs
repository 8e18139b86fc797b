//! Which loads cannot fault, even where their branch is not taken.
//!
//! The push constants and the stage's inputs are always there. A uniform buffer may be shorter than its block, but it
//! reaches as far as any load that is performed anyway.

use hashbrown::HashMap;
use shirr_ir::spirv::{Decoration, StorageClass};
use shirr_ir::{Body, Effect, Global, Layout, Module, Op, Stored, Value};
use smallvec::SmallVec;

/// How many accesses may lead from a variable to what is loaded.
const MAX_ACCESSES: usize = 8;

/// For each instruction, whether it loads from a fixed place that is sure to be there.
pub fn harmless_loads(module: &Module, body: &Body) -> Vec<bool> {
    let (layout, mut is_harmless) = (Layout::new(module), vec![false; body.len()]);
    // How many bytes of each buffer are read: by loads that dominate this place, and by those outside all regions.
    let (mut dominating, mut outside) = (HashMap::<Global, u64>::new(), HashMap::<Global, u64>::new());
    let (mut undo, mut arms) = (Vec::new(), Vec::new());
    // The loads that a later one may vouch for, unless the invocation can stop or go round a loop before it.
    let mut waiting: Vec<(Value, Global, u64)> = Vec::new();
    for (value, inst) in body.values().zip(body.insts()) {
        match (inst.op, inst.op.effect()) {
            (Op::Exit, _) => {}
            (Op::Call | Op::Opaque | Op::Demote, _) | (_, Effect::Terminator) => {
                for (load, buffer, end) in waiting.drain(..) {
                    is_harmless[load.index()] = outside.get(&buffer).is_some_and(|&read| end <= read);
                }
            }
            (op, Effect::Marker) => {
                let since = arms.pop_if(|_| !op.opens_region()).unwrap_or(undo.len());
                dominating.extend(undo.drain(since..).rev());
                arms.extend((op != Op::End).then_some(undo.len()));
            }
            _ => {}
        }
        let Some((global, end)) = fixed_load(module, &layout, body, value) else { continue };
        let variable = &module.globals[global];
        let is_block = || module.types.as_struct(variable.ty).is_some_and(|it| it.decorations.has(Decoration::Block));
        is_harmless[value.index()] = match variable.space {
            StorageClass::PushConstant => true,
            StorageClass::Input => variable.ty.is_numeric(),
            StorageClass::Uniform if is_block() => {
                let read = dominating.entry(global).or_default();
                let is_covered = end <= *read;
                if !is_covered {
                    undo.push((global, std::mem::replace(read, end)));
                    if arms.is_empty() { _ = outside.insert(global, end) } else { waiting.push((value, global, end)) }
                }
                is_covered
            }
            _ => false,
        };
    }
    is_harmless
}

/// The variable that a plain load reads a scalar or vector of by constant indices, and how many of its bytes that takes.
fn fixed_load(module: &Module, layout: &Layout, body: &Body, load: Value) -> Option<(Global, u64)> {
    let pointer = body.matches(load, Op::Load).filter(|_| body[load].imm == 0)?[0];
    let accesses = std::iter::successors(body.matches(pointer, Op::Access), |args| body.matches(args[0], Op::Access));
    let accesses: SmallVec<_, MAX_ACCESSES> = accesses.take(MAX_ACCESSES).collect();
    let global = module.as_global(accesses.last().map_or(pointer, |args| args[0]))?;
    let (mut start, mut stored) = (0u64, Stored::from(module.globals[global].ty));
    for &index in accesses.iter().rev().flat_map(|args| &args[1..]) {
        let index = module.known(index).filter(|&index| index < module.part_count(stored.ty).unwrap_or(0).into())?;
        let (offset, part) = layout.part(module, stored, index as u32);
        (start, stored) = (start.saturating_add(offset), part);
    }
    stored.ty.is_numeric().then(|| (global, start.saturating_add(layout.size(module, stored))))
}
