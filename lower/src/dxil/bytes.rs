//! DXIL has no 8-bit values, so each lives in the low byte of a word whose other bits may be anything.
//!
//! Legalization has left them only in conversions, selects, switches and the results of regions.

use shirr_ir::{Algebra, Copier, Func, Module, Op, Type, Value};

use super::calls::{Build, Values, build};

pub(super) fn widen(module: &mut Module, function: Func) {
    let body = &module.functions[function].body;
    let switches_on_byte =
        |value| body[value].op == Op::Switch && module.type_of(body, body.args(value)[0]) == Type::U8;
    if body.values().any(|value| body[value].ty == Type::U8 || switches_on_byte(value)) {
        module.rebuild(function, |copier| copier.old.values().for_each(|value| instruction(copier, value)));
    }
}

fn instruction(copier: &mut Copier, value: Value) {
    let (inst, old) = (copier.old[value], copier.old.args(value));
    let from_byte = old.first().is_some_and(|&first| copier.module.type_of(copier.old, first) == Type::U8);
    let mut args: Values = old.iter().map(|&arg| word(copier, arg)).collect();
    copier.stand_in_for(value);
    match inst.op {
        // Only the lanes of such a vector are used, and they are found without it.
        Op::Construct if inst.ty.element() == Type::U8 => return,
        Op::UConvert | Op::Switch if from_byte => args[0] = build!(copier, (And a 255), args[0]),
        Op::SConvert if from_byte => args[0] = build!(copier, (SBitExtract a 0 8), args[0]),
        _ => {}
    }
    let ty = if inst.ty == Type::U8 { Type::U32 } else { inst.ty };
    if matches!(inst.op, Op::UConvert | Op::SConvert) && copier.type_of(args[0]) == ty {
        return copier.set(value, args[0]);
    }
    let new = copier.copy_with(value, &args);
    copier.body[new].ty = ty;
}

fn word(copier: &mut Copier, old: Value) -> Value {
    match copier.module.known(old) {
        _ if old.is_local() || copier.type_of(old) != Type::U8 => copier.get(old),
        Some(_) => copier.coerce(old, Type::U32),
        None => copier.u32(0),
    }
}
