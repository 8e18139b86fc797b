//! Doing once, after a diamond, what both of its arms end with.
//!
//! `if c { store p, f(a) } else { store p, f(b) }` becomes `store p, f(if c { a } else { b })`. Instructions are
//! paired from the exits backwards. Operands that differ become results, and the pairing stops where it has saved most.

use hashbrown::HashMap;

use shirr_ir::{Copier, Effect, Flags, Func, Module, Op, Type, Value};
use smallvec::SmallVec;

use super::alike::{Comparer, Pair, Pairs, operand_pairs};
use super::diamond::{Diamond, SLOW, diamonds, lanes, rough_cost};
use crate::passes::fold::is_storage_only;
use crate::passes::inspect::{after_outputs, substitute};
use crate::{Level, Memory};

/// How far back from the exits instructions are paired.
const MAX_TAIL: usize = 512;
/// How many machine instructions must be saved. Drivers lose a fused multiply-add here and there.
const MIN_SAVING: i32 = 3;

/// What to do for one diamond.
struct Plan {
    diamond: Diamond,
    /// Last first.
    shared: Vec<Pair>,
    /// The operands of those, and the old results, that the arms must now give.
    results: Vec<Pair>,
}

/// Returns whether the function changed. What was shared is left in the arms, unused, for
/// [`clean`](crate::passes::clean).
pub fn share_tails(module: &mut Module, memory: &Memory, function: Func, level: Level) -> bool {
    let body = &module.functions[function].body;
    let mut diamonds = diamonds(body);
    let last_op = |exit: Value| body.insts()[exit.index() - 1].op;
    let end_alike = |exits: Pair| {
        let is_alike =
            |[a, b]: Pair| a != b && body.op_of(a).is_some_and(|op| op != Op::Result && Some(op) == body.op_of(b));
        exits.iter().all(|&exit| matches!(last_op(exit), Op::Store | Op::ImageWrite))
            || operand_pairs(body, exits).any(is_alike)
    };
    diamonds.retain(|diamond| end_alike(diamond.exits()) && body.outputs(diamond.end).len() <= MAX_TAIL);
    if diamonds.is_empty() {
        return false;
    }
    let mut pairer = Pairer {
        comparer: Comparer { module, memory, body },
        level,
        uses: body.use_counts(),
        open: HashMap::new(),
        partners: HashMap::new(),
    };
    let plans: Vec<Plan> = diamonds.into_iter().filter_map(|diamond| pairer.plan(diamond)).collect();
    if !plans.is_empty() {
        module.rebuild(function, |out| copy_shared(out, &plans));
    }
    !plans.is_empty()
}

struct Pairer<'a> {
    comparer: Comparer<'a>,
    level: Level,
    uses: Vec<u32>,
    /// The differing operands of what is shared so far, with how often each is used there.
    open: HashMap<Pair, u32>,
    /// The latest counterpart of each value of the first arm.
    partners: HashMap<Value, Value>,
}

impl Pairer<'_> {
    fn plan(&mut self, diamond: Diamond) -> Option<Plan> {
        let body = self.comparer.body;
        self.open.clear();
        self.partners.clear();
        let exits = diamond.exits();
        let given: Pairs = operand_pairs(body, exits).filter(|[a, b]| a != b).collect();
        if given.iter().any(|&[a, _]| self.comparer.is_address(a)) {
            return None;
        }
        self.require(&given);
        let tail = |exit: Value| {
            let before = (0..exit.index()).rev().map(Value::local).take(MAX_TAIL);
            before.take_while(|&value| !matches!(body[value].op.effect(), Effect::Marker | Effect::Pinned))
        };
        let second_start = tail(exits[1]).last()?;
        // What touches memory is shared in order, and only until one such instruction stays.
        let ordered: SmallVec<Value, 8> = tail(exits[1]).filter(|&value| self.comparer.is_ordered(value)).collect();
        let mut ordered = ordered.iter();
        let (mut shared, mut saving, mut unfit) = (Vec::new(), 0, 0);
        let (mut best, mut best_saving) = (0, if self.level == Level::Size { 0 } else { MIN_SAVING - 1 });
        for a in tail(exits[0]) {
            let is_ordered = self.comparer.is_ordered(a);
            let partner = if is_ordered { ordered.next() } else { self.partners.get(&a) };
            let pair = partner
                .map(|&b| [a, b])
                .filter(|&[_, b]| b >= second_start && b.is_local() && self.comparer.is_ordered(b) == is_ordered);
            let Some((pair, operands)) = pair.and_then(|pair| Some((pair, self.differing_operands(pair)?))) else {
                if is_ordered {
                    ordered = [].iter();
                }
                continue;
            };
            let (cost, was_unfit) = self.open.remove(&pair).map_or((0, 0), |_| self.result_cost(pair));
            let (added_cost, added_unfit) = self.require(&operands);
            (saving, unfit) = (saving + self.cost(a) + cost - added_cost, unfit + added_unfit - was_unfit);
            shared.push(pair);
            if unfit == 0 && saving > best_saving {
                (best, best_saving) = (shared.len(), saving);
            }
        }
        shared.truncate(best);
        (best > 0).then(|| Plan { diamond, results: self.results(given, &shared), shared })
    }

    /// If one instruction can stand for both, and what is shared so far is all that uses them: how they differ.
    fn differing_operands(&self, pair: Pair) -> Option<Pairs> {
        let shared_uses = self.open.get(&pair).copied().unwrap_or(0);
        pair.iter().all(|value| self.uses[value.index()] == shared_uses).then(|| self.comparer.differences(pair))?
    }

    /// Notes that the arms must give these. Returns the cost of those that are new, and how many no region can give.
    fn require(&mut self, pairs: &[Pair]) -> (i32, i32) {
        let mut total = (0, 0);
        for &pair in pairs {
            self.partners.insert(pair[0], pair[1]);
            let count = self.open.entry(pair).or_insert(0);
            *count += 1;
            if *count == 1 {
                let (cost, unfit) = self.result_cost(pair);
                total = (total.0 + cost, total.1 + unfit);
            }
        }
        total
    }

    fn result_cost(&self, pair: Pair) -> (i32, i32) {
        let Comparer { module, body, .. } = self.comparer;
        let ty = module.type_of(body, pair[0]);
        // A product that is parted from its sum can no longer be fused with it.
        let products =
            pair.iter().filter(|&&value| matches!(body.op_of(value), Some(Op::FMul | Op::FDiv))).count() as i32;
        let cost = if self.level == Level::Size { 1 } else { lanes(ty) as i32 * (1 + products) };
        (cost, is_storage_only(module, ty).into())
    }

    fn cost(&self, value: Value) -> i32 {
        let Comparer { module, body, .. } = self.comparer;
        let cost = match body[value].op {
            _ if self.level == Level::Size => 1,
            Op::Load if !self.comparer.is_ordered(value) => 1,
            Op::Load | Op::Store | Op::ImageWrite => SLOW,
            _ => rough_cost(module, body, value),
        };
        cost as i32
    }

    /// What the arms must give, so that `shared` and the old results `given` can be computed after them.
    fn results(&self, mut given: Pairs, shared: &[Pair]) -> Vec<Pair> {
        given.extend(shared.iter().filter_map(|&pair| self.comparer.differences(pair)).flatten());
        given.sort_unstable();
        given.dedup();
        // `shared` is sorted by its first values, downwards.
        given.into_iter().filter(|pair| shared.binary_search_by(|other| pair.cmp(other)).is_err()).collect()
    }
}

fn copy_shared(out: &mut Copier, plans: &[Plan]) {
    let old = out.old;
    let mut plan_at: HashMap<Value, &Plan> = HashMap::new();
    let mut is_moved = vec![false; old.len()];
    for plan in plans {
        plan_at.insert(plan.diamond.region, plan);
        for value in plan.shared.iter().flatten() {
            is_moved[value.index()] = true;
        }
    }
    let mut value = Value::local(0);
    while value < old.next_value() {
        let (inst, mut next) = (old[value], value.offset(1));
        let plan = if matches!(inst.op, Op::Exit | Op::End) { plan_at.get(&inst.region()) } else { None };
        match plan {
            Some(plan) if inst.op == Op::Exit => {
                let arm = usize::from(value > plan.diamond.middle);
                let given: SmallVec<Value, 8> = plan.results.iter().map(|pair| out.get(pair[arm])).collect();
                out.copy_with(value, &given);
            }
            Some(plan) => {
                out.copy(value);
                write_tail(out, plan);
                next = after_outputs(old, value);
            }
            None if is_moved[value.index()] && inst.ty == Type::VOID => {}
            None => _ = out.copy(value),
        }
        value = next;
    }
}

/// Writes the new results and the shared instructions, and says what the old results are.
fn write_tail(out: &mut Copier, plan: &Plan) {
    let old = out.old;
    let mut joined: HashMap<Pair, Value> = HashMap::new();
    for &pair in &plan.results {
        let flags = pair.map(|value| if value.is_local() { old[value].flags } else { Flags::empty() });
        let ty = out.module.type_of(old, pair[0]);
        let flags = (flags[0] | flags[1]) & Flags::NON_UNIFORM | flags[0] & flags[1] & Flags::RELAXED;
        joined.insert(pair, out.body.push(Op::Result, ty, 0, flags, []));
    }
    for &pair in plan.shared.iter().rev() {
        join(out, &mut joined, pair);
    }
    for (result, pair) in old.outputs(plan.diamond.end).zip(operand_pairs(old, plan.diamond.exits())) {
        let value = join(out, &mut joined, pair);
        let value = substitute(out, old[result].flags, value);
        out.set(result, value);
    }
}

/// The value that stands for a pair after the diamond. It recurses only through addresses.
fn join(out: &mut Copier, joined: &mut HashMap<Pair, Value>, pair: Pair) -> Value {
    if pair[0] == pair[1] {
        return out.get(pair[0]);
    }
    if let Some(&value) = joined.get(&pair) {
        return value;
    }
    let (old, before) = (out.old, out.get(pair[0]));
    let args: SmallVec<Value, 8> = operand_pairs(old, pair).map(|operands| join(out, joined, operands)).collect();
    let value = out.copy_with(pair[0], &args);
    // An address from before the diamond is still used as it was.
    out.set(pair[0], before);
    joined.insert(pair, value);
    value
}
