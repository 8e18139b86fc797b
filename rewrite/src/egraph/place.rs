//! Putting the chosen nodes back between the instructions of the skeleton.
//!
//! A *slot* is the gap before an instruction of the old body. A value stays in the slot where the input computed it,
//! which keeps the author's order and register pressure, unless it must rise to reach all its users, can leave a loop,
//! or is needed in only one branch.

use egg::Id;
use shirr_ir::{Body, Copier, Effect, Module, Op, Origin, Regions, Value};
use smallvec::SmallVec;

use super::extract::Selection;
use super::graph::Graph;
use super::import::Skeleton;
use super::node::{Head, Node};
use super::survey::Survey;
use crate::UNIT;

/// The opening marker of the region that an arm belongs to.
fn region_of(body: &Body, arm: Value) -> Value {
    if body[arm].op.opens_region() { arm } else { body[arm].region() }
}

/// The last slot from which both `a` and `b` can be reached.
fn common_slot(body: &Body, regions: &Regions, a: Value, b: Value) -> Value {
    let (mut first, last) = (a.min(b), a.max(b));
    while let Some(arm) = regions.arm(first).filter(|&arm| regions.next(arm) <= last) {
        first = region_of(body, arm);
    }
    first
}

/// What a class's users demand of its place.
#[derive(Clone, Copy)]
struct Demand {
    /// The last slot that reaches them all.
    latest: Value,
    /// A derivative reads its operand in neighbouring invocations, which may not take the same branch.
    feeds_convergent: bool,
}

struct Placer<'p, 'a> {
    graph: &'p Graph<'a>,
    body: &'p Body,
    survey: &'p Survey,
    demands: Vec<Option<Demand>>,
}

impl Placer<'_, '_> {
    fn demand(&mut self, operands: &[Id], slot: Value, feeds_convergent: bool) {
        for &operand in operands.iter().filter(|&&id| self.graph.node(id).op().is_some()) {
            let demand = self.demands[usize::from(operand)].get_or_insert(Demand { latest: slot, feeds_convergent });
            demand.latest = common_slot(self.body, &self.survey.regions, demand.latest, slot);
            demand.feeds_convergent |= feeds_convergent;
        }
    }

    fn slot(&self, id: Id, demand: Demand) -> Value {
        let (class, context, regions, loops) =
            (&self.graph[id], self.graph.context, &self.survey.regions, &self.survey.loops);
        let home = Value::local(class.home as usize);
        let is_home_fit = home == demand.latest || regions.is_visible(home, demand.latest);
        let mut slot = if is_home_fit { home } else { demand.latest };
        let is_conditional = regions.arm(demand.latest).is_some_and(|arm| arm > slot && self.body[arm].op != Op::Block);
        if context.sinks
            && is_conditional
            && !demand.feeds_convergent
            && loops[demand.latest.index()] == loops[slot.index()]
        {
            slot = demand.latest;
        }
        while context.hoists
            && class.price >= UNIT
            && loops[slot.index()] != Value::NONE
            && loops[slot.index()].index() > class.ready as usize
        {
            slot = loops[slot.index()];
        }
        slot
    }
}

/// A chosen node, with its place in the new body.
pub(super) struct Placed {
    slot: Value,
    class: Id,
    /// `None` where the class is an alias of `alias`.
    node: Option<Node>,
    alias: Id,
    origin: Origin,
}

/// Everything that writing the new body needs from the graph.
pub(super) struct Schedule {
    placed: Vec<Placed>,
    /// For each class, a constant, an instruction of the skeleton, or [`Value::NONE`].
    leaves: Vec<Value>,
}

impl Schedule {
    pub fn new(graph: &Graph, selection: &Selection, skeleton: &Skeleton, body: &Body, survey: &Survey) -> Self {
        let mut placer = Placer { graph, body, survey, demands: vec![None; graph.len()] };
        for (value, operands) in skeleton.iter() {
            placer.demand(
                operands,
                value,
                matches!(body[value].op.effect(), Effect::Convergent) || body[value].op == Op::Opaque,
            );
        }
        let (mut placed, mut leaves) = (Vec::with_capacity(body.len()), vec![Value::NONE; graph.len()]);
        for class in (0..graph.len()).rev().map(Id::from) {
            let (first, home) = (graph.node(class), Value::local(graph[class].home as usize));
            match (first.head, placer.demands[usize::from(class)]) {
                (Head::Op(_), Some(demand)) => {
                    let slot = placer.slot(class, demand);
                    placer.demand(selection.operands(class), slot, demand.feeds_convergent);
                    let (alias, is_alias) =
                        selection.alternative(class).map_or((class, false), |other| (other.id, other.is_alias));
                    let node = (!is_alias).then(|| graph.node(alias).clone());
                    placed.push(Placed {
                        slot,
                        class,
                        node,
                        alias,
                        origin: Origin { name: None.into(), ..body.origin(home) },
                    });
                }
                (Head::Op(_), None) => {}
                _ => leaves[usize::from(class)] = first.as_const().map_or(home, Value::from),
            }
        }
        placed.reverse();
        for &(class, value) in skeleton.named.iter().rev() {
            if let Ok(at) = placed.binary_search_by_key(&class, |placed| placed.class) {
                placed[at].origin.name = body.origin(value).name;
            }
        }
        placed.sort_by_key(|placed| placed.slot);
        Self { placed, leaves }
    }

    /// The new body.
    pub fn write(self, module: &mut Module, skeleton: &Skeleton, old: &Body) -> Body {
        let mut copier = Copier::new(module, old);
        let mut written = vec![Value::NONE; self.leaves.len()];
        let value_of = |copier: &Copier, written: &[Value], id: Id| match self.leaves[usize::from(id)] {
            Value::NONE => written[usize::from(id)],
            leaf => copier.get(leaf),
        };
        let mut placed = self.placed.iter().peekable();
        for (value, operands) in skeleton.iter() {
            while let Some(Placed { class, node, alias, origin, .. }) = placed.next_if(|placed| placed.slot <= value) {
                written[usize::from(*class)] = match node {
                    Some(node @ Node { head: Head::Op(op), .. }) => {
                        let args: SmallVec<[Value; 8]> =
                            node.args.iter().map(|&id| value_of(&copier, &written, id)).collect();
                        let new = copier.body.push(*op, node.ty, node.imm, node.flags, args);
                        *copier.body.origin_mut(new) = *origin;
                        new
                    }
                    _ => value_of(&copier, &written, *alias),
                };
            }
            let args: SmallVec<[Value; 8]> = operands.iter().map(|&id| value_of(&copier, &written, id)).collect();
            copier.copy_with(value, &args);
        }
        copier.builder.body
    }
}
