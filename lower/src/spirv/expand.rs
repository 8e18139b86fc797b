//! Rewrites what the module's version of SPIR-V has no instruction for. Most functions have none of it.

use shirr_ir::spirv::{Capability, StorageClass};
use shirr_ir::{
    Algebra, Body, Builder, Copier, Effect, Flags, MAX_ARGS, Module, Op, Result, Scalar, Spelling, Type, Value, bail,
};
use shirr_rewrite::passes::{Inlining, inline};
use smallvec::SmallVec;

/// Expands other targets' ops and, before SPIR-V 1.4, selects and logical copies of aggregates. Rebuilds a sampled
/// image wherever it is used in another block, and inlines if a call takes a pointer that SPIR-V cannot pass.
pub fn expand(module: &mut Module) -> Result<()> {
    if module.functions.values().any(|function| passes_inner_pointer(module, &function.body)) {
        inline(module, Inlining::Pointers)?;
    }
    for function in module.live_functions() {
        let body = &module.functions[function].body;
        if body.values().any(|value| is_missing(module, body, value)) || has_distant_sampled_image(body) {
            module.rebuild(function, expand_body)?;
        }
    }
    Ok(())
}

/// Whether a call is given a pointer into the middle of a variable, where only whole ones are allowed.
fn passes_inner_pointer(module: &Module, body: &Body) -> bool {
    let has = |capability| module.header.capabilities.contains(&capability);
    let is_refused = |&arg: &Value| match body.matches(arg, Op::Access).and_then(|_| module.types.pointee(body[arg].ty))
    {
        Some((StorageClass::StorageBuffer, _)) => {
            !has(Capability::VariablePointersStorageBuffer) && !has(Capability::VariablePointers)
        }
        Some((StorageClass::Workgroup, _)) => !has(Capability::VariablePointers),
        Some((StorageClass::UniformConstant | StorageClass::PhysicalStorageBuffer, _)) | None => false,
        Some(_) => true,
    };
    body.values().filter_map(|value| body.matches(value, Op::Call)).flatten().any(is_refused)
}

#[inline]
fn is_missing(module: &Module, body: &Body, value: Value) -> bool {
    let inst = &body[value];
    match inst.op {
        Op::Select if inst.ty.is_numeric() || module.types.pointee(inst.ty).is_some() => false,
        Op::Select | Op::CopyLogical => module.header.version < (1, 4),
        op => op.info().spelling == Spelling::Machine,
    }
}

/// The `combine` that `value` is or copies, with the flags of all of them.
fn sampled_image(body: &Body, mut value: Value) -> Option<(Value, Flags)> {
    let mut flags = Flags::empty();
    while let Some(&[original]) = body.matches(value, Op::Copy) {
        (flags, value) = (flags | body[value].flags, original);
    }
    body.matches(value, Op::Combine).map(|_| (value, flags | body[value].flags))
}

fn has_distant_sampled_image(body: &Body) -> bool {
    let Some(first) = body.insts().iter().position(|inst| inst.op == Op::Combine) else { return false };
    let mut last_marker = Value::local(0);
    body.values().skip(first).any(|value| {
        if body[value].op.effect() == Effect::Marker {
            last_marker = value;
        }
        body.args(value).iter().any(|&arg| sampled_image(body, arg).is_some_and(|(combine, _)| combine < last_marker))
    })
}

fn expand_body(copier: &mut Copier) -> Result<()> {
    let (old, mut last_marker) = (copier.old, Value::local(0));
    for value in old.values() {
        let (inst, mut args) = (old[value], copier.args(value));
        copier.stand_in_for(value);
        for arg in &mut args {
            if let Some((combine, flags)) = sampled_image(&copier.body, *arg).filter(|found| found.0 < last_marker) {
                let (ty, parts) = (copier.body[combine].ty, [0, 1].map(|index| copier.body.args(combine)[index]));
                *arg = copier.push(Op::Combine, ty, 0, &parts);
                copier.body[*arg].flags = flags;
            }
        }
        let new = if is_missing(copier.module, old, value) {
            let new = replace(copier, inst.op, inst.ty, inst.imm, &args).map_err(|error| copier.locate(error))?;
            copier.set(value, new);
            new
        } else {
            copier.copy_with(value, &args)
        };
        if inst.op.effect() == Effect::Marker || copier.body.op_of(new) == Some(Op::Result) {
            last_marker = new;
        }
    }
    Ok(())
}

fn replace(builder: &mut Builder, op: Op, ty: Type, imm: u32, args: &[Value]) -> Result<Value> {
    let halves = Type::vector(Scalar::F32, 2);
    let mut by_lane = |lane: &dyn Fn(&mut Builder, Value) -> Value| {
        let lanes = (0..ty.lanes()).map(|index| {
            let operand = builder.lane(args[0], index);
            lane(builder, operand)
        });
        let lanes: SmallVec<Value, 4> = lanes.collect();
        builder.construct(ty, &lanes)
    };
    Ok(match op {
        Op::ToHalfBits => by_lane(&|builder, float| {
            let zero = builder.literal(Type::F32, 0.0);
            let pair = builder.construct(halves, &[float, zero]);
            builder.op(Op::PackHalves, &[pair])
        }),
        Op::FromHalfBits => by_lane(&|builder, bits| {
            let pair = builder.op(Op::UnpackHalves, &[bits]);
            builder.lane(pair, 0)
        }),
        Op::CopyLogical => copy_parts(builder, args[0], ty)?,
        Op::Select => {
            let region = builder.open(Op::If, 0, &args[..1]);
            builder.exit(region, &args[1..2]);
            builder.mark(Op::Else, region, &[]);
            builder.exit(region, &args[2..]);
            builder.end(region, &[ty])[0]
        }
        _ => match builder.expand(op, ty, imm, args) {
            Some(value) => value,
            None => bail!(Unsupported, "SPIR-V has no instruction for `{}`", op.name()),
        },
    })
}

/// `whole` as the type `to`, built part by part. It recurses only as deep as types nest.
fn copy_parts(builder: &mut Builder, whole: Value, to: Type) -> Result<Value> {
    let from = builder.type_of(whole);
    if from == to.signless() {
        return Ok(whole);
    }
    let Some(count) = builder.module.part_count(from).filter(|&count| count as usize <= MAX_ARGS) else {
        bail!(Unsupported, "before SPIR-V 1.4, an array of this length cannot be copied to another layout");
    };
    let mut parts = Vec::with_capacity(count as usize);
    for index in 0..count {
        let [from, to] = [from, to].map(|ty| builder.module.types.part(ty, index).unwrap_or(ty));
        let part = match builder.body.matches(whole, Op::Construct) {
            Some(parts) => parts[index as usize],
            None => builder.push(Op::Extract, from, index, &[whole]),
        };
        parts.push(copy_parts(builder, part, to)?);
    }
    Ok(builder.push(Op::Construct, to, 0, &parts))
}
