//! Where the lanes of a warp may part ways.
//!
//! A value is *varying* if lanes that compute it together may get different results. A region *splits* if lanes that
//! enter it together may leave by different terminators or on different trips.

use shirr_ir::spirv::{BuiltIn, GroupOperation, StorageClass};
use shirr_ir::{Body, Effect, MemoryFields, Module, Op, Reduction, Regions, Value};

/// After this many walks, every loop parameter is taken to vary, which ends the search.
const MAX_WALKS: usize = 6;

/// What a function's masks depend on. The default suits a function that needs no mask.
#[derive(Default)]
pub(super) struct Convergence {
    /// For a value, whether it varies; for a region, whether it splits.
    varying: Vec<bool>,
    /// For a region, whether something inside leaves more than the region.
    escapes: Vec<bool>,
    /// How many instructions before each position need a mask.
    masked_before: Vec<u32>,
}

impl Convergence {
    /// Analyses a body, unless none of its instructions needs a mask.
    pub(super) fn new(
        module: &Module,
        body: &Body,
        regions: &Regions,
        needs_mask: impl Fn(Value) -> bool,
    ) -> Option<Self> {
        body.values().find(|&value| needs_mask(value))?;
        let counts = body.values().scan(0, |count, value| {
            *count += u32::from(needs_mask(value));
            Some(*count)
        });
        let masked_before = [0].into_iter().chain(counts).collect();
        let mut facts = Self { varying: vec![false; body.len()], escapes: vec![false; body.len()], masked_before };
        if (0..MAX_WALKS).all(|_| facts.walk(module, body, regions)) {
            body.values().filter(|&value| body[value].op == Op::Param).for_each(|param| _ = facts.mark(param, true));
            facts.walk(module, body, regions);
        }
        Some(facts)
    }

    /// Whether a value varies, or a region splits.
    pub(super) fn varies(&self, value: Value) -> bool {
        self.varying.get(value.index()) == Some(&true)
    }

    /// Whether only some of the lanes that enter a region may come out at its end.
    pub(super) fn loses_lanes(&self, region: Value) -> bool {
        self.varies(region) && self.escapes[region.index()]
    }

    /// Whether an instruction from `start` up to `end` needs a mask.
    pub(super) fn needs_mask(&self, start: Value, end: Value) -> bool {
        self.masked_before.get(start.index()) != self.masked_before.get(end.index())
    }

    /// Returns whether this is news.
    fn mark(&mut self, value: Value, varies: bool) -> bool {
        varies && !std::mem::replace(&mut self.varying[value.index()], true)
    }

    /// Returns whether a loop parameter was found to vary after its uses had been visited.
    fn walk(&mut self, module: &Module, body: &Body, regions: &Regions) -> bool {
        // Each open region, with the outermost region that something inside it names. `None` is the function.
        let mut open: Vec<(Value, Option<Value>)> = Vec::new();
        let mut again = false;
        for value in body.values() {
            let (inst, args) = (body[value], body.args(value));
            match inst.op {
                Op::Block | Op::If | Op::Switch | Op::Loop => {
                    open.push((value, Some(value)));
                    let first = if inst.op == Op::Loop { value.offset(1) } else { value };
                    self.pass(args, first);
                }
                Op::Exit => _ = self.pass(args, regions.end(inst.region()).offset(1)),
                Op::Continue => again |= self.pass(args, inst.region().offset(1)),
                Op::End => {
                    let (region, outermost) = open.pop().expect("an end for each region");
                    let (splits, escapes) = (self.varies(region), outermost < Some(region));
                    self.escapes[region.index()] = escapes;
                    body.outputs(value).for_each(|result| _ = self.mark(result, splits));
                    body.outputs(region).for_each(|param| again |= self.mark(param, splits));
                    if let Some((parent, reach)) = open.last_mut() {
                        *reach = outermost.min(*reach);
                        self.mark(*parent, splits && escapes);
                    }
                }
                Op::Param => _ = self.mark(value, open.is_empty()),
                _ => _ = self.mark(value, self.result_varies(module, body, value)),
            }
            if let (Effect::Terminator, Some((_, reach))) = (inst.op.effect(), open.last_mut()) {
                *reach = inst.op.names_region().then(|| inst.region()).min(*reach);
            }
        }
        again
    }

    /// Hands values on to the instructions from `first` on. Returns whether that is news.
    fn pass(&mut self, values: &[Value], first: Value) -> bool {
        (values.iter().enumerate())
            .fold(false, |news, (index, &value)| self.mark(first.offset(index), self.varies(value)) | news)
    }

    fn result_varies(&self, module: &Module, body: &Body, value: Value) -> bool {
        let (inst, args) = (body[value], body.args(value));
        let an_operand_varies = args.iter().any(|&arg| self.varies(arg));
        match inst.op {
            Op::Ballot | Op::VoteAll | Op::VoteAny | Op::VoteEqual | Op::BroadcastFirst => false,
            Op::Broadcast | Op::ReadLane => self.varies(args[1]),
            Op::Reduce => Reduction::unpack(inst.imm).is_none_or(|reduction| reduction.group != GroupOperation::Reduce),
            Op::Load => {
                an_operand_varies || MemoryFields(inst.imm).must_be_performed() || is_per_lane(module, body, args[0])
            }
            Op::Result | Op::Variable => false,
            Op::ImageRead => true,
            op if matches!(op.effect(), Effect::Speculatable | Effect::Guarded) => an_operand_varies,
            _ => true,
        }
    }
}

/// Whether each lane has its own contents at a pointer.
fn is_per_lane(module: &Module, body: &Body, pointer: Value) -> bool {
    use BuiltIn::{NumSubgroups, NumWorkgroups, SubgroupId, SubgroupSize, WorkgroupId};
    let variable = module.as_global(body.base_pointer(pointer)).map(|global| &module.globals[global]);
    match module.types.pointee(module.type_of(body, pointer)) {
        Some((StorageClass::Input, _)) => !matches!(
            variable.and_then(|variable| variable.decorations.built_in()),
            Some(WorkgroupId | NumWorkgroups | SubgroupId | NumSubgroups | SubgroupSize)
        ),
        Some((StorageClass::Function | StorageClass::Private, _)) => {
            variable.is_none_or(|table| table.initializer.is_none())
        }
        _ => false,
    }
}
