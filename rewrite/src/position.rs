//! Keeps depth pre-passes working: how `Position` rounds depends only on its own expression.
//!
//! Everything that `Position` or an `Invariant` output is computed from is marked [`Flags::FROZEN`], so that no later
//! rule changes its rounding. Before that, matrix chains are applied to the vector first, unless the output is
//! `Invariant` or floats are strict.

use shirr_ir::spirv::{BuiltIn, Decoration, ExecutionModel, StorageClass};
use shirr_ir::{
    Algebra, Body, Copier, Decorations, EntryPoint, Flags, GlobalVariable, Inst, Line, Meaning, Module, Op, Regions,
    Value,
};

use crate::{Freedoms, Settings, float_freedoms};

/// The most matrices that one vector is taken through.
const MAX_CHAIN: u32 = 16;

/// The multiplications that applying a 4x4 matrix to a vector saves over applying it to another matrix.
pub(crate) const SAVED_PER_MATRIX: f32 = 48.0;

/// What is asked of a value's rounding. Each asks more than the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Demand {
    Free,
    Canonical,
    AsWritten,
}

fn demand_of(decorations: &Decorations) -> Demand {
    match decorations.built_in() {
        _ if decorations.has(Decoration::Invariant) => Demand::AsWritten,
        Some(BuiltIn::Position) => Demand::Canonical,
        _ => Demand::Free,
    }
}

/// What is asked of a value that is stored through `pointer`.
fn demand_at(module: &Module, body: &Body, pointer: Value) -> Demand {
    let base = body.base_pointer(pointer);
    let Some(global) = module.as_global(base).map(|global| &module.globals[global]) else {
        let space = module.types.pointee(module.type_of(body, base)).map(|(space, _)| space);
        return if space == Some(StorageClass::Output) { Demand::AsWritten } else { Demand::Free };
    };
    let (ty, depth) = (module.types.innermost(global.ty), module.types.dimensions(global.ty).count() - 1);
    let path = body.matches(pointer, Op::Access).filter(|args| args[0] == base);
    let chosen = path.and_then(|args| module.known(*args.get(1 + depth)?));
    let members = module.types.as_struct(ty).map_or(&[][..], |block| &block.members).iter().zip(0..);
    let stored = members.filter(|&(_, index)| chosen.is_none_or(|chosen| chosen == index));
    stored.map(|(member, _)| demand_of(&member.decorations)).fold(demand_of(&global.decorations), Demand::max)
}

/// Spreads demands backwards through operands, regions and memory. Conditions count: they choose between values.
struct Slice<'s> {
    module: &'s Module,
    body: &'s Body,
    regions: Regions,
    /// Each exit or `continue` under its region, and each store under the base of its pointer; sorted.
    feeders: Vec<(Value, Value)>,
    demands: Vec<Demand>,
    pending: Vec<Value>,
}

impl<'s> Slice<'s> {
    fn new(module: &'s Module, body: &'s Body) -> Self {
        let feeder = |value: Value| match body[value].op {
            Op::Exit | Op::Continue => Some((body[value].region(), value)),
            Op::Store => Some((body.base_pointer(body.args(value)[0]), value)),
            _ => None,
        };
        let mut feeders: Vec<_> = body.values().filter_map(feeder).collect();
        feeders.sort_unstable();
        Self {
            module,
            body,
            regions: Regions::new(body),
            feeders,
            demands: vec![Demand::Free; body.len()],
            pending: Vec::new(),
        }
    }

    fn raise(&mut self, value: Value, demand: Demand) {
        if value.is_local() && self.demands[value.index()] < demand {
            self.demands[value.index()] = demand;
            self.pending.push(value);
        }
    }

    /// Raises the feeders under `key`: each as a whole, or only its operand `index` and the branches that lead to it.
    fn raise_feeders(&mut self, key: Value, only: Option<(Op, usize)>, demand: Demand) {
        let from = self.feeders.partition_point(|&(other, _)| other < key);
        for at in from..self.feeders.partition_point(|&(other, _)| other <= key) {
            let feeder = self.feeders[at].1;
            match only {
                Some((op, index)) if self.body[feeder].op == op => {
                    self.raise(self.body.args(feeder)[index], demand);
                    self.raise_branch(feeder, demand);
                }
                Some(_) => self.raise_branch(feeder, demand),
                None => self.raise(feeder, demand),
            }
        }
    }

    fn raise_branch(&mut self, value: Value, demand: Demand) {
        if let Some(arm) = self.regions.arm(value) {
            self.raise(if self.body[arm].op.opens_region() { arm } else { self.body[arm].region() }, demand);
        }
    }

    fn spread(&mut self) {
        let (body, mut loaded) = (self.body, hashbrown::HashSet::new());
        while let Some(value) = self.pending.pop() {
            let (op, demand) = (body[value].op, self.demands[value.index()]);
            if op != Op::Loop {
                body.args(value).iter().for_each(|&arg| self.raise(arg, demand));
            }
            self.raise_branch(value, demand);
            let marker = || body.values().take(value.index()).rev().find(|&earlier| body[earlier].op != op);
            match op {
                Op::Load if loaded.insert((body.base_pointer(body.args(value)[0]), demand as u8)) => {
                    self.raise_feeders(body.base_pointer(body.args(value)[0]), None, demand);
                }
                Op::Result if let Some(end) = marker() => {
                    self.raise_feeders(body[end].region(), Some((Op::Exit, value.index() - end.index() - 1)), demand);
                }
                Op::Param if let Some(region) = marker() => {
                    let index = value.index() - region.index() - 1;
                    self.raise(body.args(region)[index], demand);
                    self.raise_feeders(region, Some((Op::Continue, index)), demand);
                }
                _ => {}
            }
        }
    }

    /// What is asked of each instruction. Values are not followed through calls, so if any is left, all are frozen.
    fn demands(mut self, has_calls: bool) -> Vec<Demand> {
        let (module, body) = (self.module, self.body);
        for value in body.values().filter(|&value| body[value].op == Op::Store) {
            self.raise(value, demand_at(module, body, body.args(value)[0]));
        }
        self.spread();
        if has_calls {
            self.demands
                .iter_mut()
                .filter(|demand| **demand == Demand::Free)
                .for_each(|demand| *demand = Demand::AsWritten);
        }
        self.demands
    }
}

/// Appends the factors of a product of matrices, from left to right.
fn push_factors(body: &Body, matrix: Value, budget: &mut u32, factors: &mut Vec<Value>) {
    match body.matches(matrix, Op::MatrixTimesMatrix) {
        Some(halves) if *budget > 1 && may_regroup(body[matrix]) => {
            *budget -= 1;
            halves.iter().for_each(|&half| push_factors(body, half, budget, factors));
        }
        _ => factors.push(matrix),
    }
}

fn may_regroup(inst: Inst) -> bool {
    inst.imm == 0 && !inst.flags.contains(Flags::PRECISE)
}

/// Copies a product of a matrix and a vector, one factor of the matrix at a time. Returns how many there were.
fn apply_chain(copier: &mut Copier, value: Value) -> usize {
    let (op, mut args, mut factors) = (copier.old[value].op, copier.args(value), Vec::new());
    let matrix_at = usize::from(op == Op::VectorTimesMatrix);
    push_factors(&copier.body, args[matrix_at], &mut { MAX_CHAIN }, &mut factors);
    if op == Op::MatrixTimesVector {
        factors.reverse();
    }
    copier.stand_in_for(value);
    copier.flags |= Flags::FROZEN;
    for &factor in &factors {
        args[matrix_at] = factor;
        args[1 - matrix_at] = copier.op(op, &args);
    }
    copier.set(value, args[1 - matrix_at]);
    factors.len()
}

/// Whether an op rounds.
fn rounds(inst: Inst) -> bool {
    inst.op.has_float_controls()
        || (inst.ty.element().is_float() && matches!(inst.op.info().meaning, Meaning::Built(_)))
}

/// Freezes what positions and invariant outputs are computed from. Returns the line of each matrix product saved.
pub(crate) fn freeze(module: &mut Module, settings: &Settings) -> Vec<Option<Line>> {
    let mut saved = Vec::new();
    let is_invariant = |global: &GlobalVariable| global.decorations.has(Decoration::Invariant);
    if !module.entry_points.iter().any(makes_positions) && !module.globals.values().any(is_invariant) {
        return saved;
    }
    let is_relaxed = float_freedoms(module, settings.float).contains(Freedoms::ROUNDING);
    let has_calls =
        module.functions.values().flat_map(|function| function.body.insts()).any(|inst| inst.op == Op::Call);
    for function in module.live_functions() {
        let demands = Slice::new(module, &module.functions[function].body).demands(has_calls);
        module.rebuild(function, |copier| {
            for (value, demand) in copier.old.values().zip(demands) {
                let inst = copier.old[value];
                let is_chain = matches!(inst.op, Op::MatrixTimesVector | Op::VectorTimesMatrix) && may_regroup(inst);
                if is_relaxed && demand == Demand::Canonical && is_chain {
                    let count = apply_chain(copier, value);
                    saved.extend(std::iter::repeat_n(copier.line, count - 1));
                    continue;
                }
                let copy = copier.copy(value);
                if demand != Demand::Free && rounds(inst) {
                    copier.body[copy].flags |= Flags::FROZEN;
                }
            }
        });
    }
    saved
}

/// Whether an entry point's stage may write `Position`.
pub(crate) fn makes_positions(entry: &EntryPoint) -> bool {
    !matches!(entry.stage, ExecutionModel::Fragment | ExecutionModel::GLCompute)
}
