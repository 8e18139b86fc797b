//! The checks that are written here and not by naga: it has none for shifts, and those for texel loads branch.

use shirr_ir::spirv::Capability;
use shirr_ir::{Algebra, Body, Copier, ImageArgs, Module, Op, Scalar, Value};

/// Gives every shift and every texel load a defined result.
pub fn add_checks(module: &mut Module) {
    for function in module.live_functions() {
        let body = &module.functions[function].body;
        if !body.values().any(|value| needs_check(module, body, value)) {
            continue;
        }
        module.rebuild(function, |copier| {
            for old in copier.old.values() {
                if !needs_check(copier.module, copier.old, old) {
                    copier.copy(old);
                    continue;
                }
                copier.line = copier.old.origin(old).line.expand();
                match ImageArgs::new(copier.old[old].op, copier.old[old].imm, &copier.args(old)) {
                    Some(args) if loads_texel(copier.old[old].op) => check_texel_load(copier, old, args),
                    _ => wrap_shift_amount(copier, old),
                }
            }
        });
    }
}

fn loads_texel(op: Op) -> bool {
    matches!(op, Op::Fetch | Op::ImageRead)
}

fn needs_check(module: &Module, body: &Body, value: Value) -> bool {
    let amount = || module.constants.as_splat(body.args(value)[1].as_const()?);
    match body[value].op {
        Op::Shl | Op::UShr | Op::SShr => amount().is_none_or(|amount| amount >= width(body, value)),
        op => loads_texel(op),
    }
}

fn width(body: &Body, value: Value) -> u64 {
    body[value].ty.scalar().map_or(32, Scalar::bits).into()
}

/// WGSL takes the amount of a shift modulo the width.
fn wrap_shift_amount(copier: &mut Copier, old: Value) {
    let (args, width) = (copier.args(old), width(copier.old, old));
    let ty = copier.type_of(args[1]);
    let mask = copier.bits(ty, width - 1);
    let amount = copier.op(Op::And, &[args[1], mask]);
    copier.copy_with(old, &[args[0], amount]);
}

/// Loads a texel that exists, and gives zero unless it is the one that was asked for.
fn check_texel_load(copier: &mut Copier, old: Value, ImageArgs { image, coordinate, lod, sample, .. }: ImageArgs) {
    if !copier.module.header.capabilities.contains(&Capability::ImageQuery) {
        copier.module.header.capabilities.push(Capability::ImageQuery);
    }
    let mut tests = Vec::new();
    let mut bounded = |copier: &mut Copier, index: Value, query: Op, args: &[Value]| {
        let ty = copier.type_of(index);
        // Every image has a first level, sample and texel.
        if copier.module.known(index) == Some(0) {
            return index;
        }
        let (limit, zero) = (copier.push(query, ty, 0, args), copier.bits(ty, 0));
        let fits = copier.op(Op::ULt, &[index, limit]);
        tests.push(if ty.is_vector() { copier.op(Op::AllLanes, &[fits]) } else { fits });
        copier.op(Op::Select, &[fits, index, zero])
    };
    let lod = lod.map(|lod| bounded(copier, lod, Op::ImageLevels, &[image]));
    let sample = sample.map(|sample| bounded(copier, sample, Op::ImageSamples, &[image]));
    let coordinate = bounded(copier, coordinate, Op::ImageSize, &[image].into_iter().chain(lod).collect::<Vec<_>>());
    let texel = copier.copy_with(old, &[image, coordinate].into_iter().chain(lod).chain(sample).collect::<Vec<_>>());
    if let Some(fits) = tests.into_iter().reduce(|all, test| copier.op(Op::And, &[all, test])) {
        let ty = copier.type_of(texel);
        let (fits, zero) = (copier.splat(ty.with_scalar(Scalar::Bool), fits), copier.bits(ty, 0));
        let checked = copier.op(Op::Select, &[fits, texel, zero]);
        copier.set(old, checked);
    }
}
