//! Packing scalar arithmetic into vectors.
//!
//! The search starts at each vector that is constructed from alike scalars, and follows their operands for as long as
//! those are alike too. What it finds is kept if more scalar instructions die than vector ones appear. Every lane is
//! still computed by the same ops, so no rounding changes.

use hashbrown::HashMap;
use shirr_ir::{Algebra, Body, Copier, Effect, Func, Kind, Module, Op, Regions, Traits, Value};
use smallvec::SmallVec;

use crate::passes::is_storage_only;

/// How many vector instructions one search may find, and how long a chain of them may be.
const MAX_BUNDLES: usize = 256;
const MAX_DEPTH: usize = 48;
/// How many vector instructions may be tried in all, for each instruction of the function.
const FUEL_PER_INSTRUCTION: usize = 4;

type Lanes = SmallVec<Value, 4>;

/// Alike scalar instructions that become one.
struct Bundle {
    members: Lanes,
    operands: SmallVec<Lanes, 3>,
}

impl Bundle {
    /// Where all its operands exist.
    fn position(&self) -> Value {
        self.members.iter().copied().fold(Value::local(0), Value::max)
    }
}

/// What is to become of a scalar instruction.
#[derive(Clone, Copy)]
struct Fate {
    uses: u32,
    /// Whether a bundle computes it, so that it needs its operands no more.
    is_extracted: bool,
}

struct Packer<'a> {
    module: &'a Module,
    body: &'a Body,
    regions: Regions,
    /// Operands before their users.
    bundles: Vec<Bundle>,
    by_members: HashMap<Lanes, usize>,
    fates: Vec<Fate>,
    /// The fates from before the current search, and how many instructions it adds.
    undo: Vec<(Value, Fate)>,
    growth: isize,
    fuel: usize,
}

/// Returns whether the function changed. The scalar instructions that die are left for `clean`.
pub fn pack(module: &mut Module, function: Func) -> bool {
    let body = &module.functions[function].body;
    let fates = body.use_counts().into_iter().map(|uses| Fate { uses, is_extracted: false }).collect();
    let (regions, fuel) = (Regions::new(body), FUEL_PER_INSTRUCTION * body.len());
    let mut packer = Packer {
        module,
        body,
        regions,
        bundles: vec![],
        by_members: HashMap::new(),
        fates,
        undo: vec![],
        growth: 0,
        fuel,
    };
    for construct in body.values().filter(|&value| body[value].op == Op::Construct && body[value].ty.is_vector()) {
        let parts = body.args(construct);
        let runs: SmallVec<&[Value], 4> = parts.chunk_by(|&a, &b| packer.are_alike(a, b)).collect();
        runs.into_iter().filter(|run| run.len() > 1).for_each(|run| packer.attempt(run, run.len() == parts.len()));
    }
    let Packer { bundles, fates, .. } = packer;
    if !bundles.is_empty() {
        module.rebuild(function, |out| write(out, &bundles, &fates));
    }
    !bundles.is_empty()
}

impl Packer<'_> {
    fn are_alike(&self, a: Value, b: Value) -> bool {
        let (Some(op), body) = (self.body.op_of(a), self.body) else { return false };
        let types = |value: Value| {
            [value].into_iter().chain(body.args(value).iter().copied()).map(|it| self.module.type_of(body, it))
        };
        body.op_of(b) == Some(op)
            && a != b
            && op.effect() == Effect::Speculatable
            && op.is(Traits::LANEWISE)
            && !op.info().operands.contains(&Kind::Index)
            && (body[a].imm, body[a].flags, self.regions.arm(a)) == (body[b].imm, body[b].flags, self.regions.arm(b))
            && types(a).eq(types(b))
            && types(a).all(|ty| ty.is_scalar() && !is_storage_only(self.module, ty))
    }

    /// Packs `parts` of a construct, which goes if they are all of it, unless that saves nothing.
    fn attempt(&mut self, parts: &[Value], is_all: bool) {
        let first = self.bundles.len();
        self.growth = -isize::from(is_all);
        if !self.search(parts, first, 0) {
            return;
        }
        parts.iter().for_each(|&part| self.release(part));
        for index in (first..self.bundles.len()).rev() {
            for member in self.bundles[index].members.clone() {
                if self.fates[member.index()].uses > 0 && !std::mem::replace(&mut self.fate(member).is_extracted, true)
                {
                    self.body.args(member).iter().for_each(|&arg| self.release(arg));
                }
            }
        }
        if self.growth >= 0 {
            self.bundles.drain(first..).for_each(|bundle| _ = self.by_members.remove(&bundle.members));
            self.undo.iter().rev().for_each(|&(value, fate)| self.fates[value.index()] = fate);
        }
        self.undo.clear();
    }

    fn fate(&mut self, value: Value) -> &mut Fate {
        self.undo.push((value, self.fates[value.index()]));
        &mut self.fates[value.index()]
    }

    /// Takes one use from a value, and counts what dies of it.
    fn release(&mut self, value: Value) {
        let mut pending: SmallVec<Value, 16> = [value].into();
        while let Some(value) = pending.pop() {
            if self.body.op_of(value).is_none_or(|op| op.effect() != Effect::Speculatable)
                || self.fates[value.index()].uses == 0
            {
                continue;
            }
            self.fate(value).uses -= 1;
            if let Fate { uses: 0, is_extracted } = self.fates[value.index()] {
                self.growth -= 1;
                self.fuel = self.fuel.saturating_sub(1);
                pending.extend(self.body.args(value).iter().copied().filter(|_| !is_extracted));
            }
        }
    }

    /// Whether `lanes` are or become a bundle. It recurses at most [`MAX_DEPTH`] deep.
    fn search(&mut self, lanes: &[Value], first: usize, depth: usize) -> bool {
        if self.by_members.contains_key(lanes) {
            return true;
        }
        let fits = depth < MAX_DEPTH && self.bundles.len() - first < MAX_BUNDLES && self.fuel > 0;
        let is_new = |at: usize| !lanes[..at].contains(&lanes[at]) && self.are_alike(lanes[0], lanes[at]);
        if !fits || !(1..lanes.len()).all(is_new) || lanes.iter().any(|lane| self.fates[lane.index()].is_extracted) {
            return false;
        }
        self.fuel -= 1;
        let (op, operands) = (self.body[lanes[0]].op, self.operands(lanes));
        for (index, operand) in operands.iter().enumerate() {
            if !self.search(operand, first, depth + 1) {
                self.gather(operand, op == Op::FMul || (op == Op::Select && index == 0));
            }
        }
        self.growth += 1;
        self.by_members.insert(lanes.into(), self.bundles.len());
        self.bundles.push(Bundle { members: lanes.into(), operands });
        true
    }

    /// The vector that a value is a lane of, and which lane.
    fn source(&self, value: Value) -> Option<(Value, u32)> {
        let whole = self.body.matches(value, Op::Extract)?[0];
        self.module.type_of(self.body, whole).is_vector().then_some((whole, self.body[value].imm))
    }

    /// The operands of a bundle, with those of a commuting op swapped in the lanes where that makes them more alike.
    fn operands(&self, lanes: &[Value]) -> SmallVec<Lanes, 3> {
        let (body, model) = (self.body, self.body.args(lanes[0]));
        let likeness = |a: Value, b: Value| {
            let is_of_one_vector = self.source(a).zip(self.source(b)).is_some_and(|(a, b)| a.0 == b.0);
            u32::from(body.op_of(a) == body.op_of(b)) + u32::from(is_of_one_vector) + 2 * u32::from(a == b)
        };
        let mut operands: SmallVec<Lanes, 3> = model.iter().map(|_| Lanes::new()).collect();
        for &lane in lanes {
            let mut args = Lanes::from(body.args(lane));
            let score = |a: usize, b: usize| likeness(model[0], args[a]) + likeness(model[1], args[b]);
            if body[lane].op.is(Traits::COMMUTES) && score(1, 0) > score(0, 1) {
                args.swap(0, 1);
            }
            operands.iter_mut().zip(args).for_each(|(operand, arg)| operand.push(arg));
        }
        operands
    }

    /// Counts what it takes to make a vector of values that stay as they are.
    fn gather(&mut self, lanes: &[Value], takes_scalar: bool) {
        let is_splat = lanes.iter().all(|&lane| lane == lanes[0]);
        let sources: Option<SmallVec<_, 4>> = lanes.iter().map(|&lane| self.source(lane)).collect();
        let of_one = sources
            .filter(|sources| sources.iter().all(|source| source.0 == sources[0].0) && !(is_splat && takes_scalar));
        let is_whole = of_one.as_ref().is_some_and(|sources| {
            let count = self.module.type_of(self.body, sources[0].0).lanes();
            sources.iter().map(|source| source.1).eq(0..count)
        });
        let is_free = is_whole || (is_splat && takes_scalar) || lanes.iter().all(|lane| !lane.is_local());
        self.growth += isize::from(!is_free);
        let used = of_one.map_or_else(|| Lanes::from(lanes), |sources| [sources[0].0].into());
        used.into_iter().filter(|value| value.is_local()).for_each(|value| self.fate(value).uses += 1);
    }
}

fn write(out: &mut Copier, bundles: &[Bundle], fates: &[Fate]) {
    let mut by_position: Vec<&Bundle> = bundles.iter().collect();
    by_position.sort_by_key(|bundle| bundle.position());
    let mut pending = by_position.into_iter().peekable();
    let mut vectors: HashMap<&[Value], Value> = HashMap::new();
    for value in out.old.values() {
        let new = out.copy(value);
        if out.old[value].op == Op::Construct && out.old[value].ty.is_vector() {
            let (mut parts, mut rest) = (Lanes::new(), out.old.args(value));
            while let Some(&next) = rest.first() {
                let packed = (2..=rest.len()).rev().find_map(|count| Some((*vectors.get(&rest[..count])?, count)));
                let (part, count) = packed.unwrap_or((out.get(next), 1));
                parts.push(part);
                rest = &rest[count..];
            }
            if let [whole] = parts[..] { out.set(value, whole) } else { out.body.set_args(new, parts) }
        }
        while let Some(Bundle { members, operands }) = pending.next_if(|bundle| bundle.position() == value) {
            out.stand_in_for(value);
            let lanes = members.len() as u32;
            let vector_of = |operand: &Lanes| {
                vectors.get(&operand[..]).copied().unwrap_or_else(|| {
                    let parts: Lanes = operand.iter().map(|&part| out.get(part)).collect();
                    let ty = out.type_of(parts[0]).with_lanes(lanes);
                    out.construct(ty, &parts)
                })
            };
            let (args, inst): (Lanes, _) = (operands.iter().map(vector_of).collect(), out.old[value]);
            let vector = out.push(inst.op, inst.ty.with_lanes(lanes), inst.imm, &args);
            vectors.insert(members, vector);
            for (&member, lane) in members.iter().zip(0..).filter(|(member, _)| fates[member.index()].is_extracted) {
                let extracted = out.lane(vector, lane);
                out.set(member, extracted);
            }
        }
    }
}
