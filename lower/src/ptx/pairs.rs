//! Arithmetic on `f16` vectors, two lanes to an instruction.

use shirr_ir::{Algebra, Body, Builder, Copier, Module, Op, PAIRED_OPS, Type, Value};
use smallvec::SmallVec;

const PAIR: Type = Type::F16.with_lanes(2);

/// Rewrites what it can as `half_pair`s, before legalization splits vectors.
pub(super) fn pair_halves(module: &mut Module) {
    for function in module.live_functions() {
        let body = &module.functions[function].body;
        if body.values().any(|value| paired_op(body, value).is_some()) {
            module.rebuild(function, copy_paired);
        }
    }
}

/// The immediate of the `half_pair` that does what an instruction does.
fn paired_op(body: &Body, value: Value) -> Option<usize> {
    let inst = body[value];
    let fits = inst.ty.is_vector() && inst.ty.element() == Type::F16 && inst.imm == 0;
    fits.then(|| PAIRED_OPS.iter().position(|&op| op == inst.op))?
}

fn copy_paired(copier: &mut Copier) {
    let body = copier.old;
    // The words of each result, so that a chain of ops never unpacks them.
    let mut words = vec![[None; 2]; body.len()];
    for old in body.values() {
        let Some(which) = paired_op(body, old) else {
            copier.copy(old);
            continue;
        };
        copier.stand_in_for(old);
        let (ty, args) = (body[old].ty, copier.args(old));
        let mut parts = SmallVec::<Value, 2>::new();
        for pair in 0..ty.lanes() as usize / 2 {
            let word = |(old, &new): (&Value, &Value)| {
                words.get(old.index()).and_then(|words| words[pair]).unwrap_or_else(|| pack(copier, new, pair as u32))
            };
            let operands: SmallVec<Value, 3> = body.args(old).iter().zip(&args).map(word).collect();
            let word = copier.push(Op::HalfPair, Type::U32, which as u32, &operands);
            words[old.index()][pair] = Some(word);
            parts.push(copier.push(Op::Repack, PAIR, 0, &[word]));
        }
        if ty.lanes() == 3 {
            let last: SmallVec<Value, 3> = args.iter().map(|&arg| copier.lane(arg, 2)).collect();
            parts.push(copier.op(PAIRED_OPS[which], &last));
        }
        let new = if ty == PAIR { parts[0] } else { copier.construct(ty, &parts) };
        copier.set(old, new);
    }
}

/// Two neighbouring lanes of a vector, as a word.
fn pack(builder: &mut Builder, vector: Value, pair: u32) -> Value {
    let lanes = [0, 1].map(|lane| builder.lane(vector, 2 * pair + lane));
    let both = builder.construct(PAIR, &lanes);
    builder.push(Op::Repack, Type::U32, 0, &[both])
}
