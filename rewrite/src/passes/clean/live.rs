//! The backward step of cleaning: what the effects of a function depend on.

use std::cell::OnceCell;

use shirr_ir::{Body, Effect, MemoryFields, Module, Op, Value};

use super::flow::Flow;
use crate::Memory;
use crate::passes::lists::Lists;

/// Which instructions are needed. A region is if anything in it is, or one of its results.
///
/// `memory` is asked only what is volatile, which declarations alone decide.
pub fn find(module: &Module, memory: &OnceCell<Memory>, body: &Body, flow: &Flow) -> Vec<bool> {
    let mut marker = Marker {
        body,
        flow,
        live: vec![false; body.len()],
        pending: Vec::new(),
        stores: Lists::new(body),
        owners: Vec::with_capacity(body.len()),
    };
    let (mut reads, mut owner) = (Vec::new(), Value::NONE);
    for (value, inst) in body.values().zip(body.insts()) {
        if inst.op.effect() == Effect::Marker {
            owner = value;
        }
        marker.owners.push(owner);
        match (inst.op, inst.op.effect()) {
            _ if !flow.is_kept(value) => {}
            (Op::Store, _) if !MemoryFields(inst.imm).must_be_performed() => {
                match body.base_pointer(body.args(value)[0]) {
                    base if body.op_of(base) == Some(Op::Variable) => marker.stores.push(base, value),
                    _ => marker.mark(value),
                }
            }
            (Op::Load | Op::ImageRead, _) => reads.push(value),
            (Op::Param, _) if owner == Value::NONE => marker.mark(value),
            (Op::Exit | Op::Unreachable, _) => {}
            (_, Effect::Effect | Effect::Terminator) => marker.mark(value),
            _ => {}
        }
    }
    marker.spread();
    for read in reads {
        if !marker.live[read.index()]
            && memory.get_or_init(|| Memory::new(module)).source(module, body, read).is_volatile
        {
            marker.mark(read);
        }
    }
    marker.spread();
    marker.live
}

struct Marker<'a> {
    body: &'a Body,
    flow: &'a Flow,
    live: Vec<bool>,
    pending: Vec<Value>,
    /// The stores into each local variable, which matter only once something else needs the variable.
    stores: Lists<Value>,
    /// The last marker at or before each instruction.
    owners: Vec<Value>,
}

impl Marker<'_> {
    #[inline]
    fn mark(&mut self, value: Value) {
        if let Some(live @ false) = self.live.get_mut(value.index()) {
            *live = true;
            self.pending.push(value);
        }
    }

    fn spread(&mut self) {
        let Self { body, flow, .. } = *self;
        while let Some(value) = self.pending.pop() {
            if let Some(arm) = flow.regions.arm(value) {
                self.mark(body.region_of(arm));
            }
            let (op, owner) = (body[value].op, self.owners[value.index()]);
            match op {
                Op::Param if owner == Value::NONE => {}
                Op::Param | Op::Result => {
                    let (region, edge) = (body.region_of(owner), if op == Op::Param { Op::Continue } else { Op::Exit });
                    self.mark(region);
                    for edge in flow.edges(body, region, edge).chain((op == Op::Param).then_some(region)) {
                        self.mark(flow.resolve(body.args(edge)[value.index() - owner.index() - 1]));
                    }
                }
                Op::Variable => {
                    for store in
                        self.stores.of(value).filter(|store| !std::mem::replace(&mut self.live[store.index()], true))
                    {
                        self.pending.push(store);
                    }
                }
                Op::Loop | Op::Exit | Op::Continue => {}
                _ => body.args(value).iter().for_each(|&arg| self.mark(flow.resolve(arg))),
            }
            if op.opens_region() {
                flow.edges(body, value, Op::Exit).for_each(|exit| self.mark(exit));
            }
        }
    }
}
