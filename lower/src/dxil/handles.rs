//! Gives handles and raw buffer accesses the form that the shader model has for them.

use std::collections::BTreeMap;

use shirr_ir::{Algebra, Body, Copier, Flags, Func, Global, Module, Type, Value};

use super::calls::{Build, Values};
use super::{Call, DxOp, Metadata};

/// How the handles of a container are made.
pub(super) struct Handles<'a> {
    pub metadata: &'a Metadata,
    /// For each resource that lowering met, its index in the metadata.
    pub renumbered: &'a [usize],
    /// A library's variable for each resource in the metadata.
    pub symbols: &'a [Global],
}

impl Handles<'_> {
    /// Handles with a constant index are made once, at the start.
    pub fn lower(&self, module: &mut Module, function: Func) {
        module.rebuild(function, |copier| {
            let (old, mut fixed) = (copier.old, BTreeMap::new());
            let is_handle =
                |body: &Body, value| Call::of(&body[value]).is_some_and(|call| call.op == DxOp::CreateHandle);
            for value in old.values().filter(|&value| is_handle(old, value) && !old.args(value)[2].is_local()) {
                let args = old.args(value);
                let handle =
                    *fixed.entry([args[1], args[2]]).or_insert_with(|| self.create(copier, args[1], args[2], false));
                copier.set(value, handle);
            }
            for value in old.values() {
                match Call::of(&old[value]) {
                    Some(Call { op: DxOp::CreateHandle, .. }) if old.args(value)[2].is_local() => {
                        let args = copier.args(value);
                        let handle = self.create(copier, args[1], args[2], copier.module.known(args[3]) == Some(1));
                        copier.set(value, handle);
                    }
                    Some(Call { op: DxOp::CreateHandle, .. }) => {}
                    Some(call) if call.op.info().since > self.metadata.shader_model => {
                        let op = if call.op == DxOp::RawBufferLoad { DxOp::BufferLoad } else { DxOp::BufferStore };
                        let new = copier.copy_with(value, &copier.args(value)[..op.info().params.len()]);
                        copier.body[new].imm = Call { op, ..call }.pack();
                    }
                    _ => _ = copier.copy(value),
                }
            }
        });
    }

    fn create(&self, copier: &mut Copier, resource: Value, element: Value, non_uniform: bool) -> Value {
        let index = self.renumbered[copier.module.known(resource).unwrap_or(0) as usize];
        let (register, model) = (self.metadata.resources[index].register, self.metadata.shader_model);
        let [class, id, first, resource] =
            [register.class as u32, self.metadata.resource_id(index), register.index, index as u32]
                .map(|number| copier.u32(number));
        let annotates = model >= DxOp::AnnotateHandle.info().since;
        let handle = if let Some(&symbol) = self.symbols.get(index) {
            let mut pointer = copier.module.address(symbol).into();
            if self.metadata.resources[index].count != Some(1) {
                pointer = copier.access(pointer, &[element]);
                copier.body[pointer].flags.set(Flags::NON_UNIFORM, non_uniform);
            }
            let loaded = copier.load(pointer);
            copier.call(DxOp::CreateHandleForLib, Type::VOID, &[loaded])
        } else {
            let rest = [copier.scaled_sum(element, 1, first), copier.bits(Type::BOOL, non_uniform.into())];
            let (op, start): (_, &[Value]) = if annotates {
                (DxOp::CreateHandleFromBinding, &[resource])
            } else {
                (DxOp::CreateHandle, &[class, id])
            };
            copier.call(op, Type::VOID, &start.iter().copied().chain(rest).collect::<Values>())
        };
        if annotates { copier.call(DxOp::AnnotateHandle, Type::VOID, &[handle, resource]) } else { handle }
    }
}
