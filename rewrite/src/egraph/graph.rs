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
use super::node::{Head, Node, class_of, handle};
use crate::rule::{CONSTANT_SHAPE, Shapes, shape};
use crate::{Candidate, CandidateArg, Cost, Facts, Freedoms, UNAVAILABLE};

/// How deeply rules may fire on the results of rules.
const MAX_DEPTH: u32 = 8;
/// How many alternatives a class may have besides its first node.
const MAX_ALTERNATIVES: usize = 8;

/// What is known of a class. egg keeps an `Analysis`'s data in a hash map; this table is dense.
#[derive(Clone, Debug)]
pub(super) struct Class {
    pub ty: Type,
    pub facts: Facts,
    pub shapes: Shapes,
    /// The price of its first node.
    pub price: Cost,
    /// The position of the instruction that brought it into the graph.
    pub home: u32,
    /// The position before which it is best computed. It dominates `home`.
    pub slot: u32,
    /// The position of the last pinned or guarded value that it depends on. It is available wherever that is.
    pub ready: u32,
    /// How often the input uses it, as far as the input has been read.
    pub uses: u32,
    pub uniform: bool,
    /// Whether it is a vector of length one, up to rounding.
    pub is_unit: bool,
    /// How many lanes are the float constant 0 or 1.
    trivial_lanes: u8,
    /// Whether it is a scalar, vector or matrix whose every lane is known.
    pub is_number: bool,
    alternatives: Range<u32>,
}

/// Another way to get a class's value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Alternative {
    /// A node of the class, or if `is_alias`, an older class with the same value. That class does not get this one's
    /// nodes in return, since they may be unavailable where it is used.
    pub id: Id,
    pub is_alias: bool,
    pub rule: &'static str,
}

pub(super) type Offers = SmallVec<[(Id, &'static str); 4]>;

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
    /// How many rules are being applied, one inside the other.
    depth: u32,
    /// How many of those only explore.
    exploring: u32,
    /// The number of nodes at which exploring stops.
    pub budget: usize,
    /// Whether the replacement being built has an op that the target lacks, or a constant that left the normal range.
    spoiled: bool,
    /// The simplifying rules that fired, with their results and savings, if someone watches.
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
            depth: 0,
            exploring: 0,
            budget: 0,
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
        let (ty, number) = (self.module.constants.type_of(id), self.module.constants.as_number(id));
        let lanes =
            number.as_ref().and_then(|number| number.lanes().iter().copied().map(Facts::exactly).reduce(Facts::either));
        let class = self.leaf(Node::leaf(Head::Constant, ty, id.as_u32()), lanes);
        let is_number = number.is_some();
        let is_trivial = |&&bits: &&u64| {
            ty.scalar().is_some_and(|lane| lane.is_float() && [0.0, 1.0].contains(&lane.decode(bits).abs()))
        };
        let trivial_lanes = number.map_or(0, |number| number.lanes().iter().filter(is_trivial).count() as u8);
        let shapes = if is_number { CONSTANT_SHAPE } else { 0 };
        self[class] = Class { shapes, ready: 0, uniform: true, is_number, trivial_lanes, ..self[class].clone() };
        self.constants.insert(id, class);
        class
    }

    /// A new class for the value of the instruction being read, which stays where it is.
    pub fn pin(&mut self, ty: Type, facts: Option<Facts>) -> Id {
        self.leaf(Node::leaf(Head::Pinned, ty, self.here), facts)
    }

    fn leaf(&mut self, node: Node, facts: Option<Facts>) -> Id {
        let facts = facts.unwrap_or(Facts::any(node.ty.scalar().unwrap_or(Scalar::U64)));
        self.classes.push(Class { ready: self.here, ..self.blank(node.ty, facts) });
        self.egg.add_uncanonical(node)
    }

    fn blank(&self, ty: Type, facts: Facts) -> Class {
        Class {
            ty,
            facts,
            shapes: 0,
            price: 0,
            home: self.here,
            slot: self.here,
            ready: 0,
            uses: 0,
            uniform: false,
            is_unit: false,
            trivial_lanes: 0,
            is_number: false,
            alternatives: 0..0,
        }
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
        let facts = self.facts_of(op, &node, |id| self[id].facts);
        let (start, mut offers) = (self.len(), Offers::new());
        if may_rewrite {
            if let Some(bits) = facts.known().filter(|_| node.ty.is_int() || node.ty.is_bool()) {
                return class_of(self.bits(node.ty, bits));
            }
            let outer_flags = std::mem::replace(&mut self.flags, node.flags);
            let simpler = self.rewrite(op, &node, &mut offers);
            if simpler.is_none() && self.regroups && self.exploring == 0 && self.may_explore() {
                self.regroup(op, &node, &mut offers);
            }
            self.flags = outer_flags;
            // A replacement may have contained the node itself.
            let added = || (self.len() > start).then(|| self.existing(&mut node, is_guarded)).flatten();
            if let Some(id) = simpler.or_else(added) {
                return id;
            }
        }
        let id = self.add(op, node, facts, is_guarded);
        self.spoiled |= self[id].price >= UNAVAILABLE;
        self.merge(id, &offers, start);
        id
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
        let numbers = node.args.iter().map(|&arg| self.number(arg)).collect::<Option<SmallVec<[_; 4]>>>()?;
        let result = evaluate(op, node.ty, node.imm, &numbers.iter().collect::<SmallVec<[_; 4]>>())?;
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

    /// What holds of a node, given what holds of its operands.
    pub fn facts_of(&self, op: Op, node: &Node, facts: impl Fn(Id) -> Facts) -> Facts {
        let to = node.ty.scalar().unwrap_or(Scalar::U64);
        if to.is_float() || !node.ty.is_numeric() {
            return Facts::any(to);
        }
        let found = match op {
            Op::Load | Op::Extract if let Some(facts) = self.built_in_facts(op, node) => Some(facts),
            Op::Construct | Op::Shuffle | Op::Insert => node.args.iter().map(|&arg| facts(arg)).reduce(Facts::either),
            _ if node.args.len() > 4 => None,
            _ => (node.args.iter())
                .map(|&arg| Some((self[arg].ty.scalar()?, facts(arg))))
                .collect::<Option<SmallVec<[_; 4]>>>()
                .map(|operands| Facts::of(op, to, node.imm, &operands)),
        };
        found.unwrap_or(Facts::any(to))
    }

    /// The target's price for a node.
    pub fn price(&self, op: Op, node: &Node, uniform: bool) -> Cost {
        let describe = |&id: &Id| {
            let (class, node) = (&self[id], self.node(id));
            let splat = class.facts.known().filter(|_| class.is_number);
            CandidateArg {
                ty: class.ty,
                splat,
                constant: node.head == Head::Constant,
                op: node.op(),
                shared: class.uses > 1,
                trivial_lanes: class.trivial_lanes.into(),
            }
        };
        let args: SmallVec<[_; 4]> = node.args.iter().map(describe).collect();
        self.context.model.price(&Candidate { op, ty: node.ty, imm: node.imm, args: &args, uniform })
    }

    fn add(&mut self, op: Op, mut node: Node, facts: Facts, is_guarded: bool) -> Id {
        let uniform =
            node.args.iter().all(|&arg| self[arg].uniform) && (op != Op::Load || self.is_shared_by_all(node.args[0]));
        let mut ready = node.args.iter().map(|&arg| self[arg].ready).max().unwrap_or(0);
        if is_guarded {
            self.guarded.insert(node.clone(), self.len().into());
            (node.guard, ready) = (self.here + 1, self.here);
        }
        let price = self.price(op, &node, uniform);
        let slot = if self.exploring > 0 && !is_guarded { self.slot_after_operands(&node) } else { self.here };
        let (trivial_lanes, is_unit) = (self.trivial_lanes(op, &node), self.is_unit(op, &node));
        self.classes.push(Class {
            shapes: shape(op),
            price,
            ready,
            uniform,
            is_unit,
            trivial_lanes,
            slot,
            ..self.blank(node.ty, facts)
        });
        self.egg.add_uncanonical(node)
    }

    /// Where a node that a rule made ends the life of its last operand soonest. If all of a regrouped sum were computed
    /// at its root, every term would be alive at once.
    fn slot_after_operands(&self, node: &Node) -> u32 {
        let computed = node.args.iter().filter(|&&arg| self.node(arg).head != Head::Constant);
        let after =
            computed.map(|&arg| (self[arg].slot + u32::from(self.node(arg).head == Head::Pinned), self[arg].uses));
        after.max().filter(|&(_, uses)| uses <= 1).map_or(self.here, |(slot, _)| slot.clamp(self.stretch, self.here))
    }

    fn trivial_lanes(&self, op: Op, node: &Node) -> u8 {
        match op {
            Op::Construct if node.ty.is_vector() => node.args.iter().map(|&part| self[part].trivial_lanes).sum(),
            // The product stays for the sake of NaNs, but drivers drop it.
            Op::FMul if self[node.args[1]].facts.known() == Some(0) => node.ty.lanes() as u8,
            _ => 0,
        }
    }

    fn is_unit(&self, op: Op, node: &Node) -> bool {
        let all_are = |args: &[Id]| args.iter().all(|&arg| self[arg].is_unit);
        match op {
            Op::Normalize => !node.flags.contains(Flags::RELAXED),
            Op::FNeg | Op::Reflect => all_are(&node.args),
            Op::Select => self.first_as(node.args[0], Op::Splat).is_some() && all_are(&node.args[1..]),
            _ => false,
        }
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

    /// Applies an op whose result type follows from its operands.
    pub fn make(&mut self, op: Op, args: &[Id]) -> Id {
        let ty = op.result_type(|index| Some(self[args[index]].ty)).expect("an op that implies its type");
        self.make_as(op, ty, 0, args)
    }

    /// Applies any op.
    pub fn make_as(&mut self, op: Op, ty: Type, imm: u32, args: &[Id]) -> Id {
        self.insert(Node::new(op, ty, imm, self.flags, args.into()))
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
