//! Removing stores that are overwritten before anything can read them.

use shirr_ir::spirv::StorageClass;
use shirr_ir::{Body, Effect, MemoryFields, Module, Op, Value};
use smallvec::SmallVec;

use crate::Memory;

/// How many of the latest stores are remembered.
const WINDOW: usize = 16;

/// Removes each store that a later one in the same arm covers. Pointers are compared by identity, so this is for after
/// value numbering.
pub fn remove_overwritten_stores(module: &mut Module) {
    let mut memory = None;
    for function in module.live_functions() {
        let body = &module.functions[function].body;
        let mut dead = overwritten(module, body);
        dead.retain(|&store| {
            let memory = memory.get_or_insert_with(|| Memory::new(module));
            !memory.target(module, body, body.args(store)[0]).is_volatile
        });
        if !dead.is_empty() {
            dead.sort_unstable();
            module.rebuild(function, |out| {
                out.old
                    .values()
                    .filter(|value| dead.binary_search(value).is_err())
                    .for_each(|value| _ = out.copy(value));
            });
        }
    }
}

fn overwritten(module: &Module, body: &Body) -> Vec<Value> {
    let (mut dead, mut arms) = (Vec::new(), Vec::new());
    // The stores that nothing may have read yet.
    let mut unread: SmallVec<Value, WINDOW> = SmallVec::new();
    let pointer = |access: Value| body.args(access)[0];
    for (value, inst) in body.values().zip(body.insts()) {
        match (inst.op, inst.op.effect()) {
            (Op::Store, _) if !MemoryFields(inst.imm).must_be_performed() => {
                unread.retain(|&earlier| {
                    let is_dead = Some(&earlier) > arms.last() && covers(body, pointer(value), pointer(earlier));
                    dead.extend(is_dead.then_some(earlier));
                    !is_dead
                });
                if unread.len() == WINDOW {
                    unread.remove(0);
                }
                unread.push(value);
            }
            (Op::Load, _) => unread.retain(|&store| !may_overlap(module, body, pointer(store), pointer(value))),
            (_, Effect::Marker) => {
                if !inst.op.opens_region() {
                    let arm = arms.pop();
                    unread.retain(|store| Some(*store) < arm);
                }
                arms.extend((inst.op != Op::End).then_some(value));
            }
            (Op::Exit | Op::Continue, _) => unread.retain(|&store| store < inst.region()),
            (Op::ImageRead | Op::MachineConvergent, _) | (_, Effect::Effect | Effect::Terminator) => unread.clear(),
            _ => {}
        }
    }
    dead
}

/// Whether `whole` points to all that `part` does.
fn covers(body: &Body, whole: Value, part: Value) -> bool {
    whole == part
        || body.matches(part, Op::Access).is_some_and(|path| {
            path[0] == whole || body.matches(whole, Op::Access).is_some_and(|prefix| path.starts_with(prefix))
        })
}

fn may_overlap(module: &Module, body: &Body, stored: Value, loaded: Value) -> bool {
    use StorageClass::*;
    let space = |pointer| module.types.pointee(module.type_of(body, pointer)).map(|(space, _)| space);
    match [stored, loaded].map(space) {
        [_, Some(Input | UniformConstant | PushConstant)] => false,
        [a @ Some(Function | Private | Output | Workgroup), b]
        | [b, a @ Some(Function | Private | Output | Workgroup)] => a == b,
        _ => true,
    }
}
