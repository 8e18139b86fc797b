//! The e-graph pass: read a function in, rewriting on the way; choose the cheapest nodes; put them back.

mod assumptions;
mod choices;
mod class;
mod directions;
mod explain;
mod extract;
mod graph;
mod import;
mod linear;
mod matcher;
mod moves;
mod node;
mod patches;
mod place;
mod pointers;
mod polynomial;
mod regroup;
mod sums;
mod survey;

use std::cell::OnceCell;

use bumpalo::Bump;
use shirr_ir::spirv::Capability;
use shirr_ir::{Body, Module, Op, Scalar, Type, Watcher};

use self::choices::Choices;
use self::explain::Explanation;
use self::extract::Selection;
use self::graph::Graph;
use self::place::Schedule;
pub(crate) use self::polynomial::LARGEST_COEFFICIENT;
use self::survey::Survey;
use crate::memory::Memory;
use crate::rule::Shapes;
use crate::{CostModel, Freedoms, Level, Rule, Settings, float_freedoms, floats_are_ordinary, rules};

/// What stays the same for every function of a module.
struct Context<'a> {
    model: &'a dyn CostModel,
    /// For each op that has been met, what [`Self::rules_for`] gives.
    rules: [OnceCell<Vec<(&'static Rule, Shapes)>>; Op::ALL.len()],
    /// Only a watcher that watches rules.
    watcher: Option<&'a dyn Watcher>,
    memory: Memory,
    freedoms: Freedoms,
    floats_are_ordinary: bool,
    /// For each [`Scalar`], whether the module may only load, store and convert it.
    off_limits: [bool; Scalar::ALL.len()],
    /// The largest workgroup of any entry point, along each axis.
    workgroup_size: Option<[u32; 3]>,
    keeps_vectors: bool,
    /// How many exploring rules may build on one another.
    rounds: u32,
    /// Whether the parts of a regrouped polynomial are regrouped in their turn.
    regroups_parts: bool,
    /// How many nodes each instruction adds to the budget for exploring.
    nodes_per_instruction: usize,
    /// Whether it matters how often an instruction runs, and not only that it is there.
    is_for_speed: bool,
}

impl Context<'_> {
    /// The rules that the module allows and that start with `op`: those that simplify, then those that explore.
    #[inline]
    fn rules_for(&self, op: Op) -> &[(&'static Rule, Shapes)] {
        self.rules[op as usize].get_or_init(|| {
            let all = self.model.rules().iter().chain(rules::ALL).flat_map(|set| set.starting_with(op));
            let mut rules: Vec<_> = all.filter(|(rule, _)| self.freedoms.contains(rule.needs)).collect();
            rules.sort_by_key(|(rule, _)| !rule.simplifies);
            rules
        })
    }

    fn may_compute(&self, ty: Type) -> bool {
        ty.scalar().is_some_and(|scalar| !self.off_limits[scalar as usize])
    }
}

/// Whether the module is still made of vectors and matrices, or has been legalized for a scalar target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Vectors,
    Scalars,
}

/// Runs the pass on every function.
pub(crate) fn run(
    module: &mut Module,
    settings: &Settings,
    model: &dyn CostModel,
    phase: Phase,
    watcher: &mut dyn Watcher,
) {
    let lacks = |capability| phase == Phase::Vectors && !module.header.capabilities.contains(&capability);
    let sizes = module.entry_points.iter().map(|entry| module.known_workgroup_size(entry));
    let (rounds, nodes_per_instruction) = match settings.level {
        _ if watcher.skips("explore") => (0, 0),
        Level::Full => (4, 32),
        _ => (2, 8),
    };
    let context = Context {
        model,
        rules: [const { OnceCell::new() }; _],
        watcher: watcher.watches_rules().then_some(watcher),
        memory: Memory::new(module),
        freedoms: float_freedoms(module, settings.float),
        floats_are_ordinary: floats_are_ordinary(module),
        off_limits: Scalar::ALL.map(|scalar| match scalar {
            Scalar::U8 => lacks(Capability::Int8),
            Scalar::U16 => lacks(Capability::Int16),
            Scalar::F16 => lacks(Capability::Float16),
            _ => false,
        }),
        workgroup_size: sizes
            .reduce(|a, b| a.zip(b).map(|(a, b)| [0, 1, 2].map(|axis| a[axis].max(b[axis]))))
            .flatten(),
        keeps_vectors: phase == Phase::Vectors,
        rounds,
        regroups_parts: settings.level == Level::Full,
        nodes_per_instruction,
        is_for_speed: settings.level != Level::Size,
    };
    let (mut explanations, mut scratch) = (Vec::new(), Bump::new());
    for function in module.live_functions() {
        let old = std::mem::take(&mut module.functions[function].body);
        module.functions[function].body = rewrite(module, &context, &old, &scratch, &mut explanations);
        scratch.reset();
    }
    for Explanation { choices, drawing } in explanations {
        choices.into_iter().for_each(|(rule, line, saved)| watcher.chose(module, rule, line, saved));
        drawing.into_iter().for_each(|drawing| watcher.drew(drawing));
    }
}

fn rewrite(
    module: &mut Module,
    context: &Context,
    old: &Body,
    scratch: &Bump,
    explanations: &mut Vec<Explanation>,
) -> Body {
    let survey = Survey::new(module, &context.memory, old);
    let mut graph = Graph::new(module, context, &survey.regions, old.len());
    let skeleton = import::import(&mut graph, old, &survey, scratch);
    let choices = Choices::new(&graph, &survey, skeleton.insts.iter().flat_map(|(_, operands)| *operands).copied());
    let selection = Selection::best(&choices);
    if let Some(watcher) = context.watcher {
        explanations.push(Explanation::new(&graph, &selection, &survey, old, watcher.line_to_draw()));
    }
    let schedule = Schedule::new(&graph, &selection, &skeleton, old, &survey, scratch);
    schedule.write(graph.module, &skeleton, old)
}
