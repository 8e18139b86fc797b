//! Putting the chosen nodes back between the instructions of the skeleton.
//!
//! A *slot* is the gap before an instruction of the old body. A value stays in the slot where the input computed it,
//! which keeps the author's order and register pressure, unless it must rise to reach all its users, can leave a loop,
//! or is needed in only one branch. A cheap value that several branches need is computed in each.

use bumpalo::Bump;
use egg::Id;
use shirr_ir::{Body, Copier, Effect, Flags, Module, Op, Origin, Regions, Type, Value};
use smallvec::SmallVec;

use super::extract::Selection;
use super::graph::Graph;
use super::import::Skeleton;
use super::survey::Survey;
use crate::{Cost, UNIT};

/// The most that is spent on computing a value again, rather than keeping it alive across a branch.
const RECOMPUTED: Cost = 5 * UNIT / 2;
/// The least price at which a value sinks into a branch or leaves a loop. Moving cheaper ones costs more in registers
/// than it saves, and drivers do it where it pays.
const WORTH_MOVING: Cost = 4 * UNIT;

/// The last slot from which both `a` and `b` can be reached.
fn common_slot(body: &Body, regions: &Regions, a: Value, b: Value) -> Value {
    let (mut first, last) = (a.min(b), a.max(b));
    while let Some(arm) = regions.arm(first).filter(|&arm| regions.next(arm) <= last) {
        first = body.region_of(arm);
    }
    first
}

/// A user of a class.
#[derive(Clone, Copy)]
struct Use {
    slot: Value,
    /// A derivative reads its operand in neighbouring invocations, which may not take the same branch.
    feeds_convergent: bool,
    /// The index of the class's previous use.
    previous: u32,
}

struct Placer<'p, 'a> {
    graph: &'p Graph<'a>,
    selection: &'p Selection<'p>,
    body: &'p Body,
    survey: &'p Survey,
    uses: Vec<Use>,
    /// For each class, the index of its last use.
    last_uses: &'p mut [u32],
}

impl Placer<'_, '_> {
    fn demand(&mut self, operands: &[Id], slot: Value, feeds_convergent: bool) {
        for &operand in operands.iter().filter(|&&id| self.graph.node(id).op().is_some()) {
            let previous = std::mem::replace(&mut self.last_uses[usize::from(operand)], self.uses.len() as u32);
            self.uses.push(Use { slot, feeds_convergent, previous });
        }
    }

    fn uses(&self, id: Id) -> impl Iterator<Item = &Use> {
        let at = |index: u32| self.uses.get(index as usize);
        std::iter::successors(at(self.last_uses[usize::from(id)]), move |user| at(user.previous))
    }

    fn reaches(&self, from: Value, to: Value) -> bool {
        from == to || self.survey.regions.is_visible(from, to)
    }

    /// What is left of `allowance` after paying for a class and for those of its operands that `slot` lacks.
    fn afford(&self, id: Id, slot: Value, allowance: Cost) -> Option<Cost> {
        let class = &self.graph[id];
        if self.graph.node(id).op().is_none() || self.reaches(Value::local(class.home as usize), slot) {
            return Some(allowance);
        }
        let left = allowance.checked_sub(class.price.max(1))?;
        self.graph
            .way(id, self.selection.pick(id))
            .1
            .iter()
            .try_fold(left, |left, &operand| self.afford(operand, slot, left))
    }

    /// Where a class is computed, given that all its users have been placed.
    fn slots(&self, id: Id, feeds_convergent: bool) -> SmallVec<Value, 2> {
        let (regions, home) = (&self.survey.regions, Value::local(self.graph[id].slot as usize));
        let users = || self.uses(id).map(|user| user.slot);
        let Some(latest) = users().reduce(|a, b| common_slot(self.body, regions, a, b)) else { return SmallVec::new() };
        if self.reaches(home, latest) {
            return [self.refine(id, home, latest, feeds_convergent)].into();
        }
        let is_needed_anyway = users().any(|slot| regions.arm(slot) == regions.arm(latest));
        // A condition that is kept across a branch takes a lane mask and a spill.
        let is_cheap = || self.graph[id].ty.is_bool() || self.afford(id, latest, RECOMPUTED).is_some();
        if is_needed_anyway || !self.graph.context.is_for_speed || !is_cheap() {
            return [self.refine(id, latest, latest, feeds_convergent)].into();
        }
        let mut slots: SmallVec<_, 2> =
            users().map(|slot| if self.reaches(home, slot) { home } else { slot }).collect();
        slots.sort_unstable();
        slots.dedup_by(|later, earlier| self.reaches(*earlier, *later));
        slots
    }

    /// Sinks a class from `slot` into the one branch that needs it, or lifts it out of loops.
    fn refine(&self, id: Id, mut slot: Value, latest: Value, feeds_convergent: bool) -> Value {
        let (class, loops) = (&self.graph[id], &self.survey.loops);
        if !self.graph.context.is_for_speed || class.price < WORTH_MOVING {
            return slot;
        }
        let is_conditional =
            self.survey.regions.arm(latest).is_some_and(|arm| arm > slot && self.body[arm].op != Op::Block);
        if is_conditional && !feeds_convergent && loops[latest.index()] == loops[slot.index()] {
            slot = latest;
        }
        // A driver shares such a value itself if it unrolls, and a shorter body might make it unroll a long loop.
        let is_counted = |region: Value| {
            let mut counters = self
                .body
                .outputs(region)
                .take(8)
                .filter_map(|param| self.survey.counter(self.body, self.graph.module, param));
            counters.any(|counter| !counter.limit.is_local())
        };
        let can_leave =
            |region: Value| region != Value::NONE && region.index() > class.ready as usize && !is_counted(region);
        while can_leave(loops[slot.index()]) {
            slot = loops[slot.index()];
        }
        slot
    }
}

/// A chosen node, with its place in the new body.
struct Placed<'b> {
    slot: Value,
    class: Id,
    /// The op, type, immediate and flags; `None` where the class is an alias of its one operand.
    inst: Option<(Op, Type, u32, Flags)>,
    operands: &'b [Id],
    origin: Origin,
}

/// Everything that writing the new body needs from the graph.
pub(super) struct Schedule<'b> {
    placed: Vec<Placed<'b>>,
    /// For each class, a constant, an instruction of the skeleton, or [`Value::NONE`].
    leaves: &'b [Value],
}

impl<'b> Schedule<'b> {
    pub fn new(
        graph: &Graph,
        selection: &Selection,
        skeleton: &Skeleton,
        body: &Body,
        survey: &Survey,
        scratch: &'b Bump,
    ) -> Self {
        let (uses, last_uses) =
            (Vec::with_capacity(2 * body.len()), scratch.alloc_slice_fill_copy(graph.len(), u32::MAX));
        let mut placer = Placer { graph, selection, body, survey, uses, last_uses };
        for &(value, operands) in &skeleton.insts {
            let op = body[value].op;
            placer.demand(operands, value, op.effect() == Effect::Convergent || op == Op::Opaque);
        }
        let (mut placed, leaves) =
            (Vec::with_capacity(body.len()), scratch.alloc_slice_fill_copy(graph.len(), Value::NONE));
        for class in (0..graph.len()).rev().map(Id::from).filter(|&class| selection.is_live(class)) {
            let (first, home) = (graph.node(class), Value::local(graph[class].home as usize));
            if first.op().is_none() {
                leaves[usize::from(class)] = first.as_const().map_or(home, Value::from);
                continue;
            }
            let chosen = graph
                .picked(class, selection.pick(class))
                .map_or(Some(class), |other| (!other.is_alias).then_some(other.id));
            let inst =
                chosen.map(|id| graph.node(id)).and_then(|node| Some((node.op()?, node.ty, node.imm, node.flags)));
            let operands = scratch.alloc_slice_copy(graph.way(class, selection.pick(class)).1);
            // The order of operands steers a driver's register allocation, so what is unchanged keeps it.
            if chosen.is_some_and(|id| skeleton.swapped.binary_search(&id).is_ok()) {
                operands.swap(0, 1);
            }
            let feeds_convergent = placer.uses(class).any(|user| user.feeds_convergent);
            let (operands, origin) = (&*operands, Origin { name: None.into(), ..body.origin(home) });
            for slot in placer.slots(class, feeds_convergent) {
                placer.demand(operands, slot, feeds_convergent);
                placed.push(Placed { slot, class, inst, operands, origin });
            }
        }
        placed.reverse();
        for &(class, value) in skeleton.named.iter().rev() {
            if let Ok(at) = placed.binary_search_by_key(&class, |placed| placed.class) {
                placed[at].origin.name = body.origin(value).name;
            }
        }
        placed.sort_by_cached_key(|placed| placed.slot);
        Self { placed, leaves }
    }

    /// The new body.
    pub fn write(self, module: &mut Module, skeleton: &Skeleton, old: &Body) -> Body {
        let (mut copier, mut written) = (Copier::new(module, old), vec![Value::NONE; self.leaves.len()]);
        let values = |copier: &Copier, written: &[Value], classes: &[Id]| -> SmallVec<Value, 8> {
            let value = |index: usize| {
                if self.leaves[index] == Value::NONE { written[index] } else { copier.get(self.leaves[index]) }
            };
            classes.iter().map(|&class| value(class.into())).collect()
        };
        let mut waiting = self.placed.iter().peekable();
        for &(value, operands) in &skeleton.insts {
            while let Some(placed) = waiting.next_if(|placed| placed.slot <= value) {
                let args = values(&copier, &written, placed.operands);
                written[usize::from(placed.class)] = match placed.inst {
                    Some((op, ty, imm, flags)) => {
                        let new = copier.body.push(op, ty, imm, flags, args);
                        *copier.body.origin_mut(new) = placed.origin;
                        new
                    }
                    None => args[0],
                };
            }
            let args = values(&copier, &written, operands);
            copier.copy_with(value, &args);
        }
        copier.builder.body
    }
}
