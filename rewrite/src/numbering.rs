//! Finding the instructions that compute the same thing, wherever they stand.

use hashbrown::HashMap;
use shirr_ir::{Body, Effect, Module, Op, Traits, Value};

use crate::Memory;

/// What an instruction does, and the numbers of its operands. Packed, it is hashed and compared in a few steps.
type Key = (u128, u128);

/// For each instruction, the first one that computes the same wherever both run.
pub struct Numbering(Vec<Value>);

impl Numbering {
    /// `diamonds` are the `if`s whose results are numbered like selects, in order: each one's `end` and two exits.
    pub fn new(
        module: &Module,
        memory: &Memory,
        body: &Body,
        diamonds: impl Iterator<Item = (Value, [Value; 2])>,
    ) -> Self {
        let mut this = Self(Vec::with_capacity(body.len()));
        let mut firsts: HashMap<Key, Value> = HashMap::with_capacity(body.len());
        let (mut diamonds, mut closed, mut last_effect) = (diamonds.peekable(), None, Value::NONE);
        for (value, inst) in body.values().zip(body.insts()) {
            let key = match (inst.op, inst.op.effect()) {
                (Op::Result, _) => closed.and_then(|(end, exits): (Value, [Value; 2])| {
                    let given = exits.map(|exit| body.args(exit)[value.index() - end.index() - 1]);
                    this.key(body, value, &[body.args(body[end].region())[0], given[0], given[1]], Value::NONE)
                }),
                (Op::Load | Op::ImageRead, _) => {
                    let source = memory.source(module, body, value);
                    let since = if source.footprint == 0 { Value::NONE } else { last_effect };
                    this.key(body, value, body.args(value), since).filter(|_| !source.is_volatile)
                }
                (_, Effect::Speculatable | Effect::Guarded) => this.key(body, value, body.args(value), Value::NONE),
                // A later trip sees what the rest of the loop stored.
                (Op::Loop, _) | (_, Effect::Effect) => {
                    last_effect = value;
                    None
                }
                (Op::End, _) => {
                    closed = diamonds.next_if(|&(end, _)| end == value);
                    None
                }
                _ => None,
            };
            this.0.push(key.map_or(value, |key| *firsts.entry(key).or_insert(value)));
        }
        this
    }

    /// The number of a value. A constant is its own.
    #[inline]
    pub fn of(&self, value: Value) -> Value {
        *self.0.get(value.index()).unwrap_or(&value)
    }

    /// For a read of memory that can change, `since` is the last instruction that may have changed any.
    #[inline]
    fn key(&self, body: &Body, value: Value, operands: &[Value], since: Value) -> Option<Key> {
        let (inst, mut args) = (body[value], [Value::NONE; 4]);
        args.get_mut(..operands.len())?.iter_mut().zip(operands).for_each(|(number, &arg)| *number = self.of(arg));
        if inst.op.is(Traits::COMMUTES) && args[0] > args[1] {
            args.swap(0, 1);
        }
        let pack = |words: [u32; 4]| words.into_iter().fold(0, |packed, word| packed << 32 | u128::from(word));
        let kind = (inst.op as u32) << 8 | u32::from(inst.flags.bits());
        Some((pack([kind, inst.ty.as_u32(), inst.imm, since.index() as u32]), pack(args.map(|arg| arg.index() as u32))))
    }
}
