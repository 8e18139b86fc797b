//! Reading a function into the graph. Speculatable and guarded ops float; everything else stays as a skeleton.

use bumpalo::Bump;
use egg::Id;
use hashbrown::HashMap;
use shirr_ir::{Algebra, Body, Effect, Flags, Op, Traits, Type, Value};

use super::assumptions::Assumptions;
use super::graph::Graph;
use super::node::{Args, Node, args_from, class_of};
use super::pointers::History;
use super::survey::Survey;
use crate::Facts;
use crate::memory::Target;

/// After this many instructions, each adds only a quarter as much to the budget for exploring, to bound memory.
const FULL_BUDGET: usize = 1 << 15;

/// The instructions that stay where they are, and the classes that they use.
#[derive(Default)]
pub(super) struct Skeleton<'b> {
    pub insts: Vec<(Value, &'b [Id])>,
    /// The instructions that floated and had a name, with their classes.
    pub named: Vec<(Id, Value)>,
    /// The classes whose first two operands the input had the other way round, in order.
    pub swapped: Vec<Id>,
}

/// A region that is being read.
struct Open {
    region: Value,
    /// The condition of an `if`.
    condition: Option<Id>,
    assumptions: usize,
    /// Whether an exit in the first arm, and one in a later arm, leads to the region's end.
    reached: [bool; 2],
    in_first_arm: bool,
    /// What holds of each result, over the exits so far.
    results: Vec<Facts>,
}

struct Importer<'i, 'a, 'b> {
    scratch: &'b Bump,
    graph: &'i mut Graph<'a>,
    body: &'i Body,
    survey: &'i Survey,
    classes: Vec<Id>,
    skeleton: Skeleton<'b>,
    history: History,
    assumptions: Assumptions,
    quad_ops: HashMap<Node, Id>,
    open: Vec<Open>,
    /// What holds of the results that come next, last first.
    results: Vec<Facts>,
}

pub(super) fn import<'b>(graph: &mut Graph, body: &Body, survey: &Survey, scratch: &'b Bump) -> Skeleton<'b> {
    let mut importer = Importer {
        scratch,
        graph,
        body,
        survey,
        classes: vec![Id::default(); body.len()],
        skeleton: Skeleton::default(),
        history: History::new(),
        assumptions: Assumptions::default(),
        quad_ops: HashMap::new(),
        open: Vec::new(),
        results: Vec::new(),
    };
    body.values().for_each(|value| importer.read(value));
    importer.skeleton
}

impl Importer<'_, '_, '_> {
    fn read(&mut self, value: Value) {
        let (inst, graph) = (self.body[value], &mut *self.graph);
        graph.here = value.index() as u32;
        graph.budget += graph.context.nodes_per_instruction / if value.index() < FULL_BUDGET { 1 } else { 4 };
        let args: Args = match *self.body.args(value) {
            [a] => args_from(&[self.operand(a)]),
            [a, b] => args_from(&[self.operand(a), self.operand(b)]),
            ref args => args.iter().map(|&arg| self.operand(arg)).collect(),
        };
        let may_diverge = matches!(inst.op.effect(), Effect::Marker | Effect::Effect) && inst.op != Op::Store;
        if may_diverge || matches!(inst.op, Op::Param | Op::Result) {
            self.graph.stretch = self.graph.here + 1;
        }
        let class = match inst.op.effect() {
            _ if matches!(inst.op, Op::Load | Op::ImageRead) => self.read_load(value, args),
            Effect::Speculatable | Effect::Guarded => self.float(value, args),
            Effect::Marker | Effect::Terminator => {
                self.keep(value, &args);
                return self.read_control(value, &args);
            }
            _ if matches!(inst.op, Op::Sample | Op::Derivative) => self.read_quad_op(value, args),
            _ => self.read_effect(value, &args),
        };
        self.classes[value.index()] = class;
        let uses = self.survey.uses[value.index()];
        self.graph[class].uses += uses;
        // Whoever uses a splat uses its scalar.
        if let Some(&[scalar]) = self.graph.first_as(class, Op::Splat) {
            self.graph[scalar].uses = self.graph[scalar].uses.max(self.graph[class].uses);
        }
    }

    fn operand(&mut self, value: Value) -> Id {
        let Some(constant) = value.as_const() else {
            let id = self.classes[value.index()];
            let ty = self.graph[id].ty;
            return match self.assumptions.narrowed(id).and_then(|facts| facts.known()) {
                Some(bits) if self.graph.context.may_compute(ty) => class_of(self.graph.bits(ty, bits)),
                _ => id,
            };
        };
        self.graph.constant_class(constant)
    }

    fn keep(&mut self, value: Value, args: &[Id]) {
        self.skeleton.insts.push((value, self.scratch.alloc_slice_copy(args)));
    }

    fn float(&mut self, value: Value, args: Args) -> Id {
        let inst = self.body[value];
        let node = Node::new(inst.op, inst.ty, inst.imm, inst.flags, args);
        let is_narrowed = node.args.iter().any(|&arg| self.assumptions.narrowed(arg).is_some());
        let mut facts = None;
        if is_narrowed && (inst.ty.is_int() || inst.ty.is_bool()) && !inst.flags.contains(Flags::NON_UNIFORM) {
            if let Some(winner) = self.assumptions.winner(self.graph, inst.op, &node) {
                return winner;
            }
            facts = Some(self.graph.facts_of(inst.op, &node, |id| self.assumptions.facts(self.graph, id)));
        }
        let is_half_product = node.may_be_half() && matches!(inst.op, Op::FMul | Op::FDiv);
        // What a rule makes of an angle is for the driver to see.
        self.graph.is_sensitive =
            is_half_product || matches!(inst.op, Op::Sin | Op::Cos) || self.survey.sensitivity[value.index()] > 0;
        self.graph.regroups = !self.survey.is_inner[value.index()];
        let reversed = inst.op.is(Traits::COMMUTES).then(|| [node.args[1], node.args[0]]);
        let (operands, known) = (args_from(&node.args), self.graph.len());
        let class = self.graph.insert(node);
        if usize::from(class) < known && self.survey.uses[value.index()] > 0 {
            // What turns out to be in the graph already adds no use to its operands.
            operands.into_iter().for_each(|arg| self.graph[arg].uses = self.graph[arg].uses.saturating_sub(1));
        }
        if let Some(reversed) = reversed.filter(|&[a, b]| a < b && !self.graph[a].is_number && !self.graph[b].is_number)
            && self.graph[class].home == value.index() as u32
            && self.graph.node(class).op() == Some(inst.op)
            && self.graph.node(class).args.starts_with(&reversed)
        {
            self.skeleton.swapped.push(class);
        }
        if let Some(facts) = facts {
            self.assumptions.narrow(self.graph, class, facts);
        }
        if self.body.origin(value).name.is_some() {
            self.skeleton.named.push((class, value));
        }
        class
    }

    fn read_load(&mut self, value: Value, args: Args) -> Id {
        let inst = self.body[value];
        let Target { footprint, is_volatile } = self.graph.context.memory.source(self.graph.module, self.body, value);
        if footprint == 0 && !is_volatile {
            return self.float(value, args);
        }
        let is_plain = inst.op == Op::Load && !is_volatile && !inst.flags.contains(Flags::NON_UNIFORM);
        let recalled =
            self.history.recall(self.graph, args[0], footprint).filter(|&id| is_plain && self.graph[id].ty == inst.ty);
        recalled.unwrap_or_else(|| {
            self.keep(value, &args);
            let class = self.graph.pin(inst.ty, None);
            if is_plain {
                self.history.saw(self.graph, args[0], class);
            }
            class
        })
    }

    /// A sample or derivative is the same as an earlier one only if the same invocations run both.
    fn read_quad_op(&mut self, value: Value, args: Args) -> Id {
        let inst = self.body[value];
        let node = Node { guard: self.graph.stretch, ..Node::new(inst.op, inst.ty, inst.imm, inst.flags, args) };
        self.quad_ops.get(&node).copied().unwrap_or_else(|| {
            let class = self.read_effect(value, &node.args);
            self.quad_ops.insert(node, class);
            class
        })
    }

    fn read_effect(&mut self, value: Value, args: &[Id]) -> Id {
        let inst = self.body[value];
        self.keep(value, args);
        let pointer = (inst.op == Op::Store).then(|| args[0]);
        self.history.write(self.survey.clobbers[value.index()], pointer);
        if let Some(pointer) = pointer {
            self.history.saw(self.graph, pointer, args[1]);
        }
        // Nothing asks for the class of a statement, so it need not have one of its own.
        if inst.ty == Type::VOID
            && self.survey.uses[value.index()] == 0
            && let Some(&any) = args.first()
        {
            return any;
        }
        let facts = match inst.op {
            Op::Result => self.results.pop(),
            Op::Param => self.counter_facts(value),
            _ => None,
        };
        self.graph.pin(inst.ty, facts.filter(|_| inst.ty.is_int() || inst.ty.is_bool()))
    }

    /// The range of a loop parameter that counts up until a test stops it.
    fn counter_facts(&mut self, param: Value) -> Option<Facts> {
        let counter = self.survey.counter(self.body, self.graph.module, param)?;
        let scalar = self.body[param].ty.scalar()?;
        let ceiling = scalar.mask() >> u32::from(counter.is_signed);
        let mut facts = |value: Value| {
            let id = (!value.is_local() || value < param).then(|| self.operand(value));
            id.map_or(Facts::any(scalar), |id| self.assumptions.facts(self.graph, id))
        };
        let (first, limit) = (facts(counter.first), facts(counter.limit));
        let last = limit.max.min(ceiling).checked_add(counter.step - 1)?.max(first.max);
        (last <= ceiling).then(|| Facts::range(first.min, last))
    }

    fn read_control(&mut self, value: Value, args: &[Id]) {
        let inst = self.body[value];
        if inst.op.opens_region() {
            let (condition, assumptions) = ((inst.op == Op::If).then(|| args[0]), self.assumptions.mark());
            self.open.push(Open {
                region: value,
                condition,
                assumptions,
                reached: [false; 2],
                in_first_arm: true,
                results: Vec::new(),
            });
            self.history.write(self.survey.clobbers[value.index()], None);
            return self.assume(condition, true);
        }
        match inst.op {
            Op::Exit => self.read_exit(inst.region(), args),
            Op::Else | Op::Case | Op::Default if let Some(open) = self.open.last_mut() => {
                open.in_first_arm = false;
                let condition = open.condition;
                self.assumptions.forget_since(open.assumptions);
                self.assume(condition, false);
            }
            Op::End if let Some(open) = self.open.pop() => {
                self.assumptions.forget_since(open.assumptions);
                self.results.clear();
                self.results.extend(open.results.iter().rev());
                self.assume(open.condition.filter(|_| open.reached[0] != open.reached[1]), open.reached[0]);
            }
            _ => {}
        }
    }

    fn assume(&mut self, condition: Option<Id>, holds: bool) {
        if let Some(condition) = condition {
            self.assumptions.assume(self.graph, condition, holds);
        }
    }

    fn read_exit(&mut self, region: Value, args: &[Id]) {
        let at = self.open.partition_point(|open| open.region < region);
        let open = &mut self.open[at];
        let facts = args.iter().map(|&arg| self.assumptions.facts(self.graph, arg));
        if open.reached == [false; 2] {
            open.results.extend(facts);
        } else {
            open.results.iter_mut().zip(facts).for_each(|(so_far, facts)| *so_far = so_far.either(facts));
        }
        open.reached[usize::from(!open.in_first_arm)] = true;
    }
}
