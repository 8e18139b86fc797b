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
    let (live, stores) = (vec![false; body.len()], Lists::new(body));
    let mut marker = Marker { body, flow, live, stores, cursor: body.next_value(), late: Vec::new() };
    let is_volatile = |read| memory.get_or_init(|| Memory::new(module)).source(module, body, read).is_volatile;
    for (value, inst) in body.values().zip(body.insts()).rev() {
        let is_needed = marker.live[value.index()]
            || match (inst.op, inst.op.effect()) {
                _ if !flow.is_kept(value) => false,
                (Op::Store, _) if !MemoryFields(inst.imm).must_be_performed() => {
                    let base = body.base_pointer(body.args(value)[0]);
                    let is_local = body.op_of(base) == Some(Op::Variable);
                    is_local.then(|| marker.stores.push(base, value)).is_none()
                }
                (Op::Load | Op::ImageRead, _) => is_volatile(value),
                (Op::Param, _) => flow.regions.arm(value).is_none(),
                (Op::Exit | Op::Unreachable, _) => false,
                (_, effect) => matches!(effect, Effect::Effect | Effect::Terminator),
            };
        if is_needed {
            (marker.live[value.index()], marker.cursor) = (true, value);
            let mut next = Some(value);
            while let Some(value) = next {
                marker.mark_needs(value);
                next = marker.late.pop();
            }
        }
    }
    marker.live
}

struct Marker<'a> {
    body: &'a Body,
    flow: &'a Flow,
    live: Vec<bool>,
    /// The stores into each local variable, which matter only once something else needs the variable.
    stores: Lists<Value>,
    /// How far back the walk has come.
    cursor: Value,
    /// What was found to be needed after the walk had passed it.
    late: Vec<Value>,
}

impl Marker<'_> {
    #[inline]
    fn mark(&mut self, value: Value) {
        if let Some(live @ false) = self.live.get_mut(value.index()) {
            *live = true;
            if value > self.cursor {
                self.late.push(value);
            }
        }
    }

    #[inline]
    fn mark_needs(&mut self, value: Value) {
        let Self { body, flow, .. } = *self;
        let arm = flow.regions.arm(value);
        arm.inspect(|&arm| self.mark(arm));
        match (body[value].op, arm) {
            (Op::Param, Some(region)) => self.mark_output(region, Op::Continue, value.index() - region.index() - 1),
            (Op::Result, _) => {
                let end = flow.end_before(value);
                self.mark_output(body[end].region(), Op::Exit, value.index() - end.index() - 1);
            }
            (Op::Variable, _) => {
                let unmarked = |store: &Value| !std::mem::replace(&mut self.live[store.index()], true);
                self.late.extend(self.stores.of(value).filter(unmarked));
            }
            (Op::Else | Op::Case | Op::Default, _) => self.mark(body[value].region()),
            (Op::Exit | Op::Continue, _) => {}
            (op @ (Op::Block | Op::If | Op::Switch | Op::Loop), _) => {
                body.args(value).iter().take(usize::from(op != Op::Loop)).for_each(|&arg| self.mark(flow.resolve(arg)));
                flow.edges(body, value, Op::Exit).for_each(|exit| self.mark(exit));
            }
            _ => body.args(value).iter().for_each(|&arg| self.mark(flow.resolve(arg))),
        }
    }

    /// Marks a region, and what its exits or continues give at one position.
    fn mark_output(&mut self, region: Value, edge: Op, position: usize) {
        let Self { body, flow, .. } = *self;
        self.mark(region);
        for edge in flow.edges(body, region, edge).chain((edge == Op::Continue).then_some(region)) {
            self.mark(flow.resolve(body.args(edge)[position]));
        }
    }
}
