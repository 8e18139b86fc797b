//! Matching rules against a node, proving their guards, and building their replacements.

use egg::Id;
use shirr_ir::{Algebra, Flags, Kind, Meaning, Number, Op, Scalar, Term, Traits, Type, VARIABLES, Value};
use smallvec::SmallVec;

use super::graph::{Graph, Offers};
use super::node::{Head, Node, args_from, class_of, handle};
use crate::rule::shape;
use crate::{FIRST_CONSTANT_SLOT, Facts, Rule};

/// How many ways one exploring rule may match one node.
const MAX_MATCHES: usize = 4;

type Bindings = [Value; VARIABLES.len()];

type Matches = SmallVec<Bindings, MAX_MATCHES>;

/// Patterns that have yet to match their classes.
#[derive(Clone, Copy)]
struct Goals<'g> {
    patterns: &'static [Term],
    classes: &'g [Id],
    then: Option<&'g Goals<'g>>,
}

/// A backtracking search for the ways in which one rule matches one node.
struct Search<'g, 'a> {
    graph: &'g Graph<'a>,
    rule: &'static Rule,
    root: &'g Node,
    bindings: Bindings,
    found: &'g mut Matches,
}

impl Search<'_, '_> {
    fn is_done(&self) -> bool {
        self.found.len() >= if self.rule.simplifies { 1 } else { MAX_MATCHES }
    }

    fn solve(&mut self, goals: Goals) {
        let (Some((pattern, patterns)), Some((&id, classes))) =
            (goals.patterns.split_first(), goals.classes.split_first())
        else {
            return match goals.then {
                Some(then) => self.solve(*then),
                None => self.accept(),
            };
        };
        self.solve_one(pattern, id, Goals { patterns, classes, ..goals });
    }

    fn solve_one(&mut self, pattern: &'static Term, id: Id, rest: Goals) {
        let class = &self.graph[id];
        let is = |bits: fn(Scalar, f64) -> u64, number| {
            class.is_number && class.ty.scalar().is_some_and(|scalar| class.facts.known() == Some(bits(scalar, number)))
        };
        match *pattern {
            Term::Variable(slot) if slot >= FIRST_CONSTANT_SLOT && !class.is_number => {}
            Term::Variable(slot) if self.bindings[usize::from(slot)] == Value::NONE => {
                self.bindings[usize::from(slot)] = handle(id);
                self.solve(rest);
                self.bindings[usize::from(slot)] = Value::NONE;
            }
            Term::Variable(slot) if self.bindings[usize::from(slot)] == handle(id) => self.solve(rest),
            Term::Literal(number) if is(Scalar::encode, number) => self.solve(rest),
            Term::Width if is(|scalar, _| scalar.bits().into(), 0.0) => self.solve(rest),
            Term::Typed(scalar, inner) if class.ty.scalar() == Some(scalar) => self.solve_one(inner, id, rest),
            Term::Apply(op, imm, operands) if class.shapes & shape(op) != 0 => {
                let graph = self.graph;
                for member in [id].into_iter().chain(graph.alternatives(id).iter().map(|alternative| alternative.id)) {
                    let node = graph.node(member);
                    if node.head == Head::Op(op) && self.may_look_inside(op, node) {
                        self.solve_node(op, imm, operands, node, Some(&rest));
                    }
                }
            }
            _ => {}
        }
    }

    /// New nodes get the root's flags, so those that they replace must have had the same.
    fn may_look_inside(&self, op: Op, node: &Node) -> bool {
        let only_moves =
            matches!(op, Op::Splat | Op::Extract | Op::Transpose) && !node.flags.contains(Flags::NON_UNIFORM);
        node.flags == self.root.flags || only_moves
    }

    fn solve_node(&mut self, op: Op, imm: u32, patterns: &'static [Term], node: &Node, then: Option<&Goals>) {
        // A rule is written for one width, but a shift's amount may have another.
        let mixes_widths = || op.info().operands == [Kind::Int; 2] && self.graph[node.args[1]].ty != node.ty;
        if node.imm != imm || node.args.len() != patterns.len() || self.is_done() || mixes_widths() {
            return;
        }
        self.solve(Goals { patterns, classes: &node.args, then });
        if op.is(Traits::COMMUTES) && !self.is_done() && node.args[0] != node.args[1] {
            let mut swapped = args_from(&node.args);
            swapped.swap(0, 1);
            self.solve(Goals { patterns, classes: &swapped, then });
        }
    }

    fn accept(&mut self) {
        if !self.is_done() && self.rule.guards.iter().all(|guard| self.proves(guard)) {
            self.found.push(self.bindings);
        }
    }

    fn proves(&self, guard: &Term) -> bool {
        let mut prover = Prover { graph: self.graph, steps: SmallVec::new() };
        let verdict = prover.term(guard, self.root.ty.with_scalar(Scalar::Bool), &self.bindings);
        prover.describe(verdict).1.known() == Some(1)
    }
}

/// The [`Algebra`] of facts. Its values are the graph's classes, and after those its own steps.
struct Prover<'g, 'a> {
    graph: &'g Graph<'a>,
    steps: SmallVec<(Type, Facts), 8>,
}

impl Prover<'_, '_> {
    fn describe(&self, value: Value) -> (Type, Facts) {
        match value.index().checked_sub(self.graph.len()) {
            Some(step) => self.steps[step],
            None => (self.graph[class_of(value)].ty, self.graph[class_of(value)].facts),
        }
    }

    fn record(&mut self, ty: Type, facts: Facts) -> Value {
        self.steps.push((ty, facts));
        Value::local(self.graph.len() + self.steps.len() - 1)
    }
}

impl Algebra for Prover<'_, '_> {
    fn apply(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Value {
        if let Meaning::Term(definition) = op.info().meaning {
            return self.term(definition, ty, args);
        }
        let lane = |ty: Type| ty.scalar().unwrap_or(Scalar::U64);
        let operands: SmallVec<_, 4> =
            args.iter().map(|&arg| self.describe(arg)).map(|(ty, facts)| (lane(ty), facts)).collect();
        self.record(ty, Facts::of(op, lane(ty), imm, &operands))
    }

    fn constant(&mut self, number: &Number) -> Value {
        self.record(number.ty, Facts::exactly(number.bits[0]))
    }

    fn type_of(&self, value: Value) -> Type {
        self.describe(value).0
    }
}

impl Graph<'_> {
    /// The class that replaces a new node, if a simplifying rule fires. If none does, exploring rules add to `offers`.
    pub(super) fn rewrite(&mut self, op: Op, node: &Node, offers: &mut Offers) -> Option<Id> {
        if !self.may_simplify() {
            return None;
        }
        if let Some(simpler) = self.attempt("move_lanes", false, |graph| graph.simplify_moves(op, node)) {
            return Some(simpler);
        }
        if op == Op::Normalize
            && let Some(simpler) = self.simplify_direction(node)
        {
            return Some(simpler);
        }
        let (shapes, freedoms) =
            (node.args.iter().fold(0, |shapes, &arg| shapes | self[arg].shapes), self.freedoms(node.flags));
        let mut found = Matches::new();
        for &(rule, wanted) in self.context.rules_for(op) {
            if wanted & !shapes != 0 || !freedoms.contains(rule.needs) {
                continue;
            }
            if !rule.simplifies && !self.may_explore() {
                break;
            }
            self.search(rule, node, &mut found);
            for bindings in &found {
                match self.replace(rule, node, bindings) {
                    Some(simpler) if rule.simplifies => {
                        self.note_fired(rule.name, op, node, simpler);
                        return Some(simpler);
                    }
                    other => offers.extend(other.map(|id| (id, rule.name))),
                }
            }
        }
        None
    }

    /// Replaces `found` with the ways in which a rule matches a node.
    #[inline]
    fn search(&self, rule: &'static Rule, root: &Node, found: &mut Matches) {
        found.clear();
        if let Term::Apply(op, imm, patterns) = rule.from {
            Search { graph: self, rule, root, bindings: [Value::NONE; _], found }
                .solve_node(op, imm, patterns, root, None);
        }
    }

    fn replace(&mut self, rule: &Rule, node: &Node, bindings: &Bindings) -> Option<Id> {
        self.attempt(rule.name, !rule.simplifies, |graph| {
            Some(class_of(graph.term(&rule.to, node.ty, bindings))).filter(|&id| graph[id].ty == node.ty)
        })
    }

    fn note_fired(&mut self, rule: &'static str, op: Op, node: &Node, simpler: Id) {
        if self.context.watcher.is_some() {
            let spent = if self[simpler].home == self.here { self[simpler].price } else { 0 };
            self.fired.push((rule, self.here, self.price(op, node, false).saturating_sub(spent)));
        }
    }
}
