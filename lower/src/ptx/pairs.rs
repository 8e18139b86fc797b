//! Arithmetic on `f16` vectors, two lanes to an instruction.

use shirr_ir::{Algebra, Body, Builder, Module, Op, PAIRED_OPS, Type, Value};
use smallvec::SmallVec;

/// Rewrites what it can as `half_pair`s, before legalization splits vectors. The e-graph then cancels each unpacking
/// against the next packing.
pub(super) fn pair_halves(module: &mut Module) {
    for function in module.live_functions() {
        let body = &module.functions[function].body;
        if body.values().all(|value| paired_op(body, value).is_none()) {
            continue;
        }
        module.rebuild(function, |copier| {
            for old in copier.old.values() {
                let Some(which) = paired_op(copier.old, old) else {
                    copier.copy(old);
                    continue;
                };
                copier.stand_in_for(old);
                let args = copier.args(old);
                let new = in_pairs(copier, which, &args);
                copier.set(old, new);
            }
        });
    }
}

/// The immediate of the `half_pair` that does what an instruction does.
fn paired_op(body: &Body, value: Value) -> Option<usize> {
    let inst = body[value];
    let fits = inst.ty.is_vector() && inst.ty.element() == Type::F16 && inst.imm == 0;
    fits.then(|| PAIRED_OPS.iter().position(|&op| op == inst.op))?
}

fn in_pairs(builder: &mut Builder, which: usize, args: &[Value]) -> Value {
    let (ty, pair) = (builder.type_of(args[0]), Type::F16.with_lanes(2));
    let part = |first: u32| {
        let is_alone = first + 1 == ty.lanes();
        let operand = |&arg: &Value| {
            let low = builder.lane(arg, first);
            if is_alone {
                return low;
            }
            let high = builder.lane(arg, first + 1);
            let both = builder.construct(pair, &[low, high]);
            builder.push(Op::Repack, Type::U32, 0, &[both])
        };
        let operands: SmallVec<[Value; 3]> = args.iter().map(operand).collect();
        if is_alone {
            return builder.op(PAIRED_OPS[which], &operands);
        }
        let word = builder.push(Op::HalfPair, Type::U32, which as u32, &operands);
        builder.push(Op::Repack, pair, 0, &[word])
    };
    let parts: SmallVec<[Value; 2]> = (0..ty.lanes()).step_by(2).map(part).collect();
    if let [whole] = parts[..] { whole } else { builder.construct(ty, &parts) }
}
