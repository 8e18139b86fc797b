//! Which parts each region must carry as results, and each loop as parameters.
//!
//! A region carries a part that it stores to and that may be read later. "Later" is one position for each part: that of
//! its last load, or the end of a loop around which a stored value may travel to a load.

use shirr_ir::{Body, MAX_ARGS, Op, Regions, Value};

use super::parts::{PartId, Parts, Pointer};
use super::scoped::Scoped;
use crate::passes::inspect::Mergeable;
use crate::passes::lists::Lists;

/// Exits and continues may have this many operands, and [`OPERANDS_PER_INSTRUCTION`] for each instruction. The parts
/// that would need more stay in memory.
const FREE_OPERANDS: usize = 1 << 16;
const OPERANDS_PER_INSTRUCTION: usize = 16;

/// What each region carries.
pub struct Carried {
    regions: Regions,
    lists: Lists<PartId>,
    read_until: Vec<Value>,
}

/// How many exits and continues a region has, and how many operands the longest has.
#[derive(Clone, Copy, Default)]
struct Traffic {
    edges: u32,
    operands: u32,
}

impl Carried {
    /// Also sends back to memory the parts that cannot be carried.
    pub fn new(body: &Body, parts: &mut Parts, mergeable: &Mergeable) -> Self {
        let read_until = vec![Value::local(0); parts.count()];
        let mut this = Self { regions: Regions::new(body), lists: Lists::new(body), read_until };
        let (stores, mut traffic) = this.follow_loads(body, parts);
        // The pass runs several times, so what they have already counts too.
        let spent = traffic.iter().map(|region| region.edges as usize * region.operands as usize).sum();
        let mut budget = (FREE_OPERANDS + OPERANDS_PER_INSTRUCTION * body.len()).saturating_sub(spent);
        let mut last_store: Vec<Value> = (0..parts.count()).map(|part| parts[part as PartId].variable).collect();
        for (store, leaf) in stores {
            // A region that also holds the previous store has been seen to, and so have those around it.
            let previous = std::mem::replace(&mut last_store[leaf as usize], store);
            let around = |&inner: &Value| this.regions.arm(inner).map(|arm| body.region_of(arm));
            for region in std::iter::successors(around(&store), around) {
                if region < previous
                    || this.read_until[leaf as usize] < this.regions.end(region)
                    || parts[leaf].in_memory
                {
                    break;
                }
                let Traffic { edges, operands } = &mut traffic[region.index()];
                if *edges as usize >= budget || *operands as usize == MAX_ARGS || !mergeable.allows(parts[leaf].ty) {
                    parts[leaf].in_memory = true;
                    break;
                }
                budget -= *edges as usize + 1;
                *operands += 1;
                this.lists.push(region, leaf);
            }
        }
        this
    }

    /// Finds how long each leaf is read. Returns the stores to leaves in order, and each region's traffic.
    fn follow_loads(&mut self, body: &Body, parts: &Parts) -> (Vec<(Value, PartId)>, Vec<Traffic>) {
        let (mut stores, mut traffic) = (Vec::new(), vec![Traffic::default(); body.len()]);
        let mut dominating_store = Scoped::new((0..parts.count()).map(|part| parts[part as PartId].variable).collect());
        let mut loops: Vec<Value> = Vec::new();
        for (value, inst) in body.values().zip(body.insts()) {
            match inst.op {
                Op::Load | Op::Store => {
                    let pointer = body.args(value)[0];
                    let Some(part) = parts.promoted(pointer) else { continue };
                    let reads = inst.op == Op::Load || matches!(parts.pointer(pointer), Pointer::Lane(..));
                    parts.for_each_leaf(part, &mut |leaf| {
                        if reads {
                            let outermost = loops.get(loops.partition_point(|&open| open < dominating_store.get(leaf)));
                            let until = &mut self.read_until[leaf as usize];
                            *until = outermost.map_or(value, |&open| self.regions.end(open)).max(*until);
                        }
                        if inst.op == Op::Store {
                            dominating_store.set(leaf, value);
                            stores.push((value, leaf));
                        }
                    });
                }
                Op::Exit | Op::Continue => {
                    let Traffic { edges, operands } = &mut traffic[inst.region().index()];
                    (*edges, *operands) = (*edges + 1, (body.args(value).len() as u32).max(*operands));
                }
                Op::Loop => {
                    traffic[value.index()].operands = body.args(value).len() as u32;
                    loops.push(value);
                }
                Op::End => _ = loops.pop_if(|open| *open == inst.region()),
                _ => {}
            }
            dominating_store.pass(inst.op);
        }
        (stores, traffic)
    }

    /// The leaves that a loop carries from trip to trip.
    pub fn params(&self, parts: &Parts, region: Value) -> impl Iterator<Item = PartId> {
        self.lists.of(region).filter(|&leaf| !parts[leaf].in_memory)
    }

    /// The leaves that a region carries past its end.
    pub fn results(&self, parts: &Parts, region: Value) -> impl Iterator<Item = PartId> {
        self.params(parts, region).filter(move |&leaf| self.read_until[leaf as usize] > self.regions.end(region))
    }
}
