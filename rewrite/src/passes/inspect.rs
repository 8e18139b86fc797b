//! Small questions that several passes ask about bodies and types.

use shirr_ir::spirv::{Capability, StorageClass};
use shirr_ir::{Body, Builder, EntityRef, Flags, Module, Op, Type, TypeData, Value};

/// Whether a body has an instruction with this op.
pub fn contains(body: &Body, op: Op) -> bool {
    body.insts().iter().any(|inst| inst.op == op)
}

/// How deeply a body's regions nest.
pub fn depth(body: &Body) -> usize {
    let step = |depth: &mut usize, op: Op| {
        *depth = *depth + usize::from(op.opens_region()) - usize::from(op == Op::End);
        Some(*depth)
    };
    body.insts().iter().map(|inst| inst.op).scan(0, step).max().unwrap_or(0)
}

/// The first instruction after a `loop` and its parameters, or after an `end` and its results.
pub fn after_outputs(body: &Body, marker: Value) -> Value {
    marker.offset(1 + body.outputs(marker).len())
}

/// Whether a value with these flags would lose its `NonUniform` if `by` took its place.
pub fn loses_non_uniform(body: &Body, flags: Flags, by: Value) -> bool {
    flags.contains(Flags::NON_UNIFORM) && by.is_local() && !body[by].flags.contains(Flags::NON_UNIFORM)
}

/// `by`, fit to take the place of a value with these flags.
pub fn substitute(out: &mut Builder, flags: Flags, by: Value) -> Value {
    if loses_non_uniform(&out.body, flags, by) { out.body.push(Op::Copy, out.body[by].ty, 0, flags, [by]) } else { by }
}

/// Which types a region may give as a result: all but handles, logical pointers and what holds them.
pub struct Mergeable(Vec<bool>);

impl Mergeable {
    pub fn new(module: &Module) -> Self {
        let has = |capability| module.header.capabilities.contains(&capability);
        let pointer = |ty: Type| match module.types.pointee(ty) {
            Some((StorageClass::PhysicalStorageBuffer, _)) => true,
            Some((StorageClass::Workgroup, _)) => has(Capability::VariablePointers),
            Some((StorageClass::StorageBuffer, _)) => {
                has(Capability::VariablePointers) || has(Capability::VariablePointersStorageBuffer)
            }
            _ => false,
        };
        let mut table = vec![true; Type::VOID.index() + 1];
        for ty in (table.len()..module.types.count()).map(Type::new) {
            // Only a pointer is declared after the struct that holds it.
            let part = |part: Type| table.get(part.index()).copied().unwrap_or_else(|| pointer(part));
            table.push(match module.types[ty] {
                TypeData::Array { element, .. } => part(element),
                TypeData::Struct(id) => module.types.structs[id].members.iter().all(|member| part(member.ty)),
                _ => pointer(ty),
            });
        }
        Self(table)
    }

    pub fn allows(&self, ty: Type) -> bool {
        self.0.get(ty.index()) == Some(&true)
    }
}
