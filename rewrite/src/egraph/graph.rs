//! The graph, and what happens to a node on its way in.
//!
//! A node's alternatives are built *before* the node is added, and merged into its class before that has any parent.
//! So congruence holds without `rebuild`, every operand has a smaller id than its user's class, and no choice of
//! alternatives can form a cycle.

use std::ops::{Index, IndexMut, Range};

use egg::{EGraph, Id};
use hashbrown::HashMap;
use shirr_ir::{Algebra, Const, Effect, Flags, Module, Number, Op, Regions, Scalar, Traits, Type, Value, evaluate};
use smallvec::SmallVec;

use super::Context;
use super::class::Class;
use super::node::{Head, Node, args_from, class_of, handle};
use super::polynomial::Monomial;
use crate::rule::CONSTANT_SHAPE;
use crate::{Cost, Facts, Freedoms, UNAVAILABLE};

/// How deeply rules may fire on the results of rules.
const MAX_DEPTH: u32 = 8;
/// How many nodes exploring may make in even the shortest function.
const FIRST_BUDGET: usize = 128;
/// How many alternatives a class may have besides its first node.
const MAX_ALTERNATIVES: usize = 16;

/// Another way to get a class's value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Alternative {
    /// A node of the class, or if `is_alias`, an older class with the same value. That class does not get this one's
    /// nodes in return, since they may be unavailable where it is used.
    pub id: Id,
    pub is_alias: bool,
    pub rule: &'static str,
}

pub(super) type Offers = SmallVec<(Id, &'static str), 4>;

pub(super) struct Graph<'a> {
    pub module: &'a mut Module,
    pub context: &'a Context<'a>,
    pub regions: &'a Regions,
    egg: EGraph<Node, ()>,
    classes: Vec<Class>,
    alternatives: Vec<Alternative>,
    constants: HashMap<Const, Id>,
    /// The latest copy of each guarded node.
    guarded: HashMap<Node, Id>,
    /// The position of the instruction being read.
    pub here: u32,
    /// Where the stretch of code around `here` starts in which the set of running invocations cannot change.
    pub stretch: u32,
    /// Whether the instruction being read is the root of its sum or product.
    pub regroups: bool,
    /// Whether it is better left to round as written.
    pub is_sensitive: bool,
    /// The flags that new nodes get.
    pub flags: Flags,
    /// The nodes that are being rewritten and have yet to be added, outermost first.
    pending: Vec<Node>,
    /// Room for a polynomial.
    pub spare_terms: Vec<Monomial>,
    /// How many rules are being applied, one inside the other.
    depth: u32,
    /// How many of those only explore.
    exploring: u32,
    /// The number of nodes at which exploring stops.
    pub budget: usize,
    /// Whether the replacement being built has an op that the target lacks, or a constant that left the normal range.
    spoiled: bool,
    /// The simplifying rules that fired, with their positions and savings, if someone watches.
    pub fired: Vec<(&'static str, u32, Cost)>,
}

impl<'a> Graph<'a> {
    pub fn new(module: &'a mut Module, context: &'a Context<'a>, regions: &'a Regions, size: usize) -> Self {
        Self {
            module,
            context,
            regions,
            egg: EGraph::new(()),
            classes: Vec::with_capacity(2 * size),
            alternatives: Vec::new(),
            constants: HashMap::with_capacity(size / 4),
            guarded: HashMap::with_capacity(size / 8),
            here: 0,
            is_sensitive: false,
            regroups: false,
            stretch: 0,
            flags: Flags::empty(),
            pending: Vec::new(),
            spare_terms: Vec::new(),
            depth: 0,
            exploring: 0,
            budget: FIRST_BUDGET,
            spoiled: false,
            fired: Vec::new(),
        }
    }

    /// How many nodes there are.
    pub fn len(&self) -> usize {
        self.classes.len()
    }

    /// A node by its id. A class has the id of its first node.
    #[inline]
    pub fn node(&self, id: Id) -> &Node {
        self.egg.id_to_node(id)
    }

    /// The operands of a class's first node, if that is `op`.
    #[inline]
    pub fn first_as(&self, id: Id, op: Op) -> Option<&[Id]> {
        let node = self.node(id);
        (node.head == Head::Op(op) && !node.flags.contains(Flags::NON_UNIFORM)).then_some(&node.args)
    }

    #[inline]
    pub fn alternatives(&self, id: Id) -> &[Alternative] {
        let range = &self[id].alternatives;
        &self.alternatives[range.start as usize..range.end as usize]
    }

    /// The alternative that a pick stands for; 0 is a class's first node.
    #[inline]
    pub fn picked(&self, id: Id, pick: u8) -> Option<&Alternative> {
        Some(&self.alternatives(id)[usize::from(pick.checked_sub(1)?)])
    }

    /// The price and the operands of one way to get a class's value.
    #[inline]
    pub fn way(&self, id: Id, pick: u8) -> (Cost, &[Id]) {
        match self.picked(id, pick) {
            Some(Alternative { id, is_alias: true, .. }) => (0, std::slice::from_ref(id)),
            other => {
                let node = other.map_or(id, |other| other.id);
                (self[node].price, &self.node(node).args)
            }
        }
    }

    /// The value of a class that is a known number.
    pub fn number(&self, id: Id) -> Option<Number> {
        let class = Some(&self[id]).filter(|class| class.is_number)?;
        match class.facts.known() {
            Some(bits) => Some(Number::splat(class.ty, bits)),
            None => self.module.constants.as_number(self.node(id).as_const()?),
        }
    }

    /// The class of a module-level value.
    pub fn constant_class(&mut self, id: Const) -> Id {
        if let Some(&class) = self.constants.get(&id) {
            return class;
        }
        let class = self.describe_constant(id);
        let class = self.add(Node::leaf(Head::Constant, class.ty, id.as_u32()), class);
        self.constants.insert(id, class);
        class
    }

    /// The class of an undefined value.
    pub fn undefined(&mut self, ty: Type) -> Id {
        let id = self.module.constants.undef(ty);
        self.constant_class(id)
    }

    /// A new class for the value of the instruction being read, which stays where it is.
    pub fn pin(&mut self, ty: Type, facts: Option<Facts>) -> Id {
        self.add(
            Node::leaf(Head::Pinned, ty, self.here),
            Class { ready: self.here, ..Class::new(ty, facts, self.here) },
        )
    }

    fn add(&mut self, node: Node, class: Class) -> Id {
        self.classes.push(class);
        self.egg.add_uncanonical(node)
    }

    /// The class of a node, after folding and rewriting it.
    pub fn insert(&mut self, mut node: Node) -> Id {
        let Some(op) = node.op() else { unreachable!("leaves have constructors of their own") };
        let may_rewrite = self.may_rewrite(op, &node);
        if may_rewrite && let Some(folded) = self.fold(op, &node) {
            return folded;
        }
        self.sort_operands(op, &mut node);
        let is_guarded = op.effect() == Effect::Guarded && !self.cannot_fault(op, &node);
        if let Some(id) = self.existing(&mut node, is_guarded) {
            self.spoiled |= self[id].price >= UNAVAILABLE;
            return id;
        }
        if self.exploring > 0 && self.pending.contains(&node) {
            // An alternative that holds its own node is no use, and adding the node now would shut out the others.
            self.spoiled = true;
            return self.undefined(node.ty);
        }
        let facts = self.facts_of(op, &node, |id| self[id].facts);
        let (start, mut offers) = (self.len(), Offers::new());
        if may_rewrite {
            if let Some(bits) = facts.known().filter(|_| node.ty.is_int() || node.ty.is_bool()) {
                return class_of(self.bits(node.ty, bits));
            }
            let outer_flags = std::mem::replace(&mut self.flags, node.flags);
            self.pending.push(node.clone());
            let simpler = self.rewrite(op, &node, &mut offers);
            if simpler.is_none() && node.ty.is_float() && self.may_explore() {
                self.offer_floats(op, &node, &mut offers);
            }
            self.pending.pop();
            self.flags = outer_flags;
            // A replacement may have contained the node itself.
            let added = || (self.len() > start).then(|| self.existing(&mut node, is_guarded)).flatten();
            if let Some(id) = simpler.or_else(added) {
                return id;
            }
        }
        let mut class = self.describe(op, &node, facts);
        if is_guarded {
            self.guarded.insert(node.clone(), self.len().into());
            (node.guard, class.ready) = (self.here + 1, self.here);
        } else if self.exploring > 0 {
            class.slot = self.slot_after_operands(&node);
        }
        let id = self.add(node, class);
        self.spoiled |= self[id].price >= UNAVAILABLE;
        self.merge(id, &offers, start);
        id
    }

    /// Adds the alternatives that code finds, and not rules.
    fn offer_floats(&mut self, op: Op, node: &Node, offers: &mut Offers) {
        if matches!(op, Op::Normalize | Op::Dot) {
            self.offer_directions(op, node, offers);
        }
        // Regrouping a dot product lane by lane finds nearly all that regrouping its alternatives would.
        let is_of_dot = || self.pending.iter().any(|node| node.op() == Some(Op::Dot));
        if self.regroups && (self.exploring == 0 || (self.exploring == 1 && !is_of_dot())) {
            self.regroups = self.context.regroups_parts;
            self.regroup(op, node, offers);
            self.regroups = true;
        }
    }

    fn may_rewrite(&self, op: Op, node: &Node) -> bool {
        let is_off_limits = |ty: Type| ty.scalar().is_some_and(|scalar| self.context.off_limits[scalar as usize]);
        !node.flags.contains(Flags::NON_UNIFORM)
            && !is_off_limits(node.ty)
            && (self.context.floats_are_ordinary || !op.has_float_controls())
    }

    fn fold(&mut self, op: Op, node: &Node) -> Option<Id> {
        if node.args.is_empty() || !node.args.iter().all(|&arg| self[arg].is_number) {
            return None;
        }
        let numbers = node.args.iter().map(|&arg| self.number(arg)).collect::<Option<SmallVec<_, 4>>>()?;
        let result = evaluate(op, node.ty, node.imm, &numbers.iter().collect::<SmallVec<_, 4>>())?;
        self.spoiled |= self.depth > 0 && op.has_float_controls() && leaves_normal_range(op, &numbers, &result);
        Some(class_of(self.constant(&result)))
    }

    /// Puts a constant second. Other operands go by age, unless their order could decide what the driver fuses.
    fn sort_operands(&self, op: Op, node: &mut Node) {
        if op.is(Traits::COMMUTES) {
            let keeps_order = node.flags.intersects(Flags::FROZEN | Flags::PRECISE);
            let key = |id: Id| (self[id].is_number, (!keeps_order).then_some(id));
            if key(node.args[0]) > key(node.args[1]) {
                node.args.swap(0, 1);
            }
        }
    }

    /// Whether a guarded op is safe anywhere, given its operands.
    fn cannot_fault(&self, op: Op, node: &Node) -> bool {
        match op {
            Op::UDiv | Op::URem => self[node.args[1]].facts.min > 0,
            Op::SDiv | Op::SRem | Op::SMod => {
                let divisor = self[node.args[1]].facts;
                divisor.min > 0 && node.ty.scalar().is_some_and(|scalar| divisor.max < scalar.mask())
            }
            Op::Load => self.is_always_readable(node.args[0]),
            _ => false,
        }
    }

    fn existing(&self, node: &mut Node, is_guarded: bool) -> Option<Id> {
        if !is_guarded {
            return self.egg.lookup(node);
        }
        self.guarded.get(node).copied().filter(|&id| self.dominates_here(self[id].home))
    }

    /// Whether the graph has `op` on the operands of `node`.
    pub fn has(&self, op: Op, node: &Node) -> bool {
        let mut other = Node { head: Head::Op(op), ..node.clone() };
        self.sort_operands(op, &mut other);
        self.existing(&mut other, false).is_some()
    }

    /// Whether what was read at `position` is visible at the instruction being read.
    pub fn dominates_here(&self, position: u32) -> bool {
        position == self.here
            || self.regions.is_visible(Value::local(position as usize), Value::local(self.here as usize))
    }

    /// Makes each offer an alternative of `id`. Nodes from `start` on were built for the purpose.
    fn merge(&mut self, id: Id, offers: &[(Id, &'static str)], start: usize) {
        let first = self.alternatives.len();
        for (index, &(offer, rule)) in offers.iter().enumerate() {
            let is_repeat = offers[..index].iter().any(|earlier| earlier.0 == offer);
            if is_repeat || self.alternatives.len() - first >= MAX_ALTERNATIVES {
                continue;
            }
            let is_alias = usize::from(offer) < start
                || self[offer].ready != self[id].ready
                || self.node(offer).op().is_none_or(|op| op.effect() == Effect::Guarded)
                || self.egg[offer].parents().len() > 0;
            self.alternatives.push(Alternative { id: offer, is_alias, rule });
            if !is_alias {
                self.egg.union(id, offer);
                let Range { start, end } = self[offer].alternatives;
                self.alternatives.extend_from_within(start as usize..end as usize);
            }
            let Class { shapes, facts, .. } = self[offer];
            self[id].shapes |= shapes & !CONSTANT_SHAPE;
            if !self[id].ty.is_float() {
                self[id].facts = self[id].facts.both(facts);
            }
        }
        self[id].alternatives = first as u32..self.alternatives.len() as u32;
    }

    /// Whether rules may fire on the node being inserted.
    pub fn may_simplify(&self) -> bool {
        self.depth < MAX_DEPTH
    }

    /// Whether the node being inserted may get alternatives.
    pub fn may_explore(&self) -> bool {
        // Even an exact alternative changes what a driver fuses, and the choice depends on the rest of the shader.
        let is_frozen = self.flags.contains(Flags::FROZEN) || (self.is_sensitive && self.context.keeps_vectors);
        self.exploring < self.context.rounds && self.len() < self.budget && self.may_simplify() && !is_frozen
    }

    /// The freedoms that a node with these flags gives.
    pub fn freedoms(&self, flags: Flags) -> Freedoms {
        if flags.intersects(Flags::PRECISE | Flags::FROZEN) { Freedoms::empty() } else { self.context.freedoms }
    }

    /// Builds the replacement that `rule` makes, unless the rule is skipped or its result is unusable.
    pub fn attempt(&mut self, rule: &str, explores: bool, build: impl FnOnce(&mut Self) -> Option<Id>) -> Option<Id> {
        if self.context.watcher.is_some_and(|watcher| watcher.skips(rule)) {
            return None;
        }
        let outer = (self.depth, self.exploring, std::mem::take(&mut self.spoiled));
        self.depth += 1;
        self.exploring += u32::from(explores);
        let built = build(self).filter(|_| !self.spoiled);
        (self.depth, self.exploring, self.spoiled) = outer;
        built
    }

    /// Adds what `build` makes to `offers`.
    pub fn offer(&mut self, rule: &'static str, offers: &mut Offers, build: impl FnOnce(&mut Self) -> Option<Id>) {
        offers.extend(self.attempt(rule, true, build).map(|id| (id, rule)));
    }

    /// As [`Self::offer`], for a form so settled that it counts as two rounds of exploring.
    pub fn offer_settled(
        &mut self,
        rule: &'static str,
        offers: &mut Offers,
        build: impl FnOnce(&mut Self) -> Option<Id>,
    ) {
        self.exploring += 1;
        self.offer(rule, offers, build);
        self.exploring -= 1;
    }

    /// Applies an op whose result type follows from its operands.
    pub fn make(&mut self, op: Op, args: &[Id]) -> Id {
        let ty = op.result_type(|index| Some(self[args[index]].ty)).expect("an op that implies its type");
        self.make_as(op, ty, 0, args)
    }

    /// Applies any op.
    pub fn make_as(&mut self, op: Op, ty: Type, imm: u32, args: &[Id]) -> Id {
        self.insert(Node::new(op, ty, imm, self.flags, args_from(args)))
    }
}

/// Whether regrouping constants has overflowed, underflowed or cancelled.
fn leaves_normal_range(op: Op, operands: &[Number], result: &Number) -> bool {
    let Some(scalar) = result.ty.scalar().filter(|scalar| scalar.is_float()) else { return false };
    let least = match scalar {
        Scalar::F16 => 1.0 / 16384.0,
        Scalar::F32 => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    };
    let magnitude = |number: &Number, lane: usize| {
        number.ty.scalar().map_or(0.0, |scalar| scalar.decode(number.bits[lane % number.bits.len()]).abs())
    };
    (0..result.bits.len()).any(|lane| {
        let (size, mut inputs) = (magnitude(result, lane), operands.iter().map(|number| magnitude(number, lane)));
        match op {
            _ if !size.is_finite() => true,
            Op::FAdd | Op::FSub => inputs.any(|input| size < input / 64.0),
            Op::FMul | Op::FDiv | Op::Exp2 | Op::Exp if size == 0.0 => inputs.all(|input| input != 0.0),
            _ => size != 0.0 && size < least,
        }
    })
}

impl Index<Id> for Graph<'_> {
    type Output = Class;

    #[inline]
    fn index(&self, id: Id) -> &Class {
        &self.classes[usize::from(id)]
    }
}

impl IndexMut<Id> for Graph<'_> {
    #[inline]
    fn index_mut(&mut self, id: Id) -> &mut Class {
        &mut self.classes[usize::from(id)]
    }
}

impl Algebra for Graph<'_> {
    fn apply(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Value {
        handle(self.insert(Node::new(op, ty, imm, self.flags, args.iter().copied().map(class_of).collect())))
    }

    fn constant(&mut self, number: &Number) -> Value {
        let id = self.module.constants.number(number);
        handle(self.constant_class(id))
    }

    #[inline]
    fn type_of(&self, value: Value) -> Type {
        self[class_of(value)].ty
    }
}
