//! Value numbering that sees through branches.
//!
//! A diamond's result is a function of its condition and of the two values that its arms give. So two calls of one
//! branching function on the same operands get the same number, which the e-graph alone cannot tell.

use hashbrown::HashMap;
use shirr_ir::{Body, Effect, Flags, Func, Module, Op, Regions, Traits, Type, Value};

use super::diamond::{Diamond, diamonds};
use crate::Memory;

#[derive(PartialEq, Eq, Hash)]
struct Key {
    op: Op,
    flags: Flags,
    ty: Type,
    imm: u32,
    /// The numbers of its operands.
    args: [Value; 4],
    /// For a read of memory that can change, the last instruction that may have changed any.
    since: Value,
}

/// For each instruction, the first one that computes the same wherever both run.
struct Numbering(Vec<Value>);

impl Numbering {
    fn new(module: &Module, memory: &Memory, body: &Body, diamonds: &[Diamond]) -> Self {
        let mut this = Self(Vec::with_capacity(body.len()));
        let mut firsts: HashMap<Key, Value> = HashMap::with_capacity(body.len());
        let (mut diamonds, mut closed, mut last_effect) = (diamonds.iter().peekable(), None, Value::NONE);
        for (value, inst) in body.values().zip(body.insts()) {
            let key = match (inst.op, inst.op.effect()) {
                (Op::Result, _) => closed.and_then(|diamond: &Diamond| {
                    let given = diamond.exits().map(|exit| body.args(exit)[value.index() - diamond.end.index() - 1]);
                    this.key(body, value, &[body.args(diamond.region)[0], given[0], given[1]])
                }),
                (Op::Load | Op::ImageRead, _) => {
                    let source = memory.source(module, body, value);
                    let since = if source.footprint == 0 { Value::NONE } else { last_effect };
                    this.key(body, value, body.args(value))
                        .filter(|_| !source.is_volatile)
                        .map(|key| Key { since, ..key })
                }
                (_, Effect::Speculatable | Effect::Guarded) => this.key(body, value, body.args(value)),
                // A later trip sees what the rest of the loop stored.
                (Op::Loop, _) | (_, Effect::Effect) => {
                    last_effect = value;
                    None
                }
                (Op::End, _) => {
                    closed = diamonds.next_if(|diamond| diamond.end == value);
                    None
                }
                _ => None,
            };
            this.0.push(key.map_or(value, |key| *firsts.entry(key).or_insert(value)));
        }
        this
    }

    fn of(&self, value: Value) -> Value {
        *self.0.get(value.index()).unwrap_or(&value)
    }

    fn key(&self, body: &Body, value: Value, operands: &[Value]) -> Option<Key> {
        let (inst, mut args) = (body[value], [Value::NONE; 4]);
        args.get_mut(..operands.len())?.iter_mut().zip(operands).for_each(|(number, &arg)| *number = self.of(arg));
        if inst.op.is(Traits::COMMUTES) && args[0] > args[1] {
            args.swap(0, 1);
        }
        Some(Key { op: inst.op, flags: inst.flags, ty: inst.ty, imm: inst.imm, args, since: Value::NONE })
    }
}

/// Replaces each result that an earlier diamond gave already. Returns whether there were any.
pub fn merge_repeated_results(module: &mut Module, memory: &Memory, function: Func) -> bool {
    let body = &module.functions[function].body;
    let diamonds = diamonds(body);
    // Copies of one computation are equally long.
    let with_results = diamonds.iter().filter(|diamond| body.outputs(diamond.end).len() > 0);
    let mut lengths: Vec<_> = with_results.map(|it| it.exits().map(|exit| exit.index() - it.region.index())).collect();
    lengths.sort_unstable();
    if lengths.windows(2).all(|pair| pair[0] != pair[1]) {
        return false;
    }
    let (numbering, regions) = (Numbering::new(module, memory, body, &diamonds), Regions::new(body));
    // For each number, the latest result that stays.
    let mut latest: Vec<Value> = body.values().collect();
    let mut replacements: Vec<Value> = latest.clone();
    let mut changed = false;
    for result in diamonds.iter().flat_map(|diamond| body.outputs(diamond.end)) {
        let earlier = &mut latest[numbering.of(result).index()];
        if regions.is_visible(*earlier, result) {
            (replacements[result.index()], changed) = (*earlier, true);
        } else {
            *earlier = result;
        }
    }
    let body = &mut module.functions[function].body;
    for value in body.values().take_while(|_| changed) {
        body.args_mut(value).iter_mut().for_each(|arg| *arg = *replacements.get(arg.index()).unwrap_or(arg));
    }
    changed
}
