//! Giving specialization constants their values.

use shirr_ir::spirv::Decoration;
use shirr_ir::{Const, Constant, EntityRef, Module, Op, Parts, Result, Spec, SpecConstant, Type, TypeData, bail};

use super::fold::fold_constants;

fn spec_id(spec: &SpecConstant) -> Option<u32> {
    spec.decorations.literal(Decoration::SpecId)
}

/// The declared type of the specialization constant with this `SpecId`. If there is none, the error lists the known
/// ids.
pub fn spec_type(module: &Module, id: u32) -> Result<Type> {
    if let Some(spec) = module.specs.values().find(|spec| spec_id(spec) == Some(id)) {
        return Ok(spec.ty);
    }
    let mut known: Vec<_> = module.specs.values().filter_map(|spec| Some((spec_id(spec)?, spec.name))).collect();
    known.sort_by_key(|&(id, _)| id);
    let describe = |&(id, name)| match module.name(name) {
        "" => format!("{id}"),
        name => format!("{id} ({name})"),
    };
    let known =
        if known.is_empty() { "none".into() } else { known.iter().map(describe).collect::<Vec<_>>().join(", ") };
    bail!(Options, "no specialization constant has SpecId {id}; the module has {known}")
}

/// Changes the defaults of specialization constants, given as a `SpecId` and bits. They stay open to the pipeline.
pub fn set_spec_defaults(module: &mut Module, values: &[(u32, u64)]) -> Result<()> {
    values.iter().try_for_each(|&(id, _)| spec_type(module, id).map(drop))?;
    for spec in module.specs.values_mut() {
        if let Some(&(_, bits)) = values.iter().rfind(|&&(id, _)| spec_id(spec) == Some(id)) {
            spec.default = bits & spec.ty.scalar().map_or(0, |scalar| scalar.mask());
        }
    }
    Ok(())
}

/// Makes plain constants of the specialization constants in `values`, each a `SpecId` and bits, and of whatever is
/// derived from them alone. With `freeze_all`, the others take their defaults.
pub fn specialize(module: &mut Module, values: &[(u32, u64)], freeze_all: bool) -> Result<()> {
    if values.is_empty() && !freeze_all {
        return Ok(());
    }
    set_spec_defaults(module, values)?;
    let is_frozen = |spec: &SpecConstant| freeze_all || values.iter().any(|&(id, _)| spec_id(spec) == Some(id));
    let mut became: Vec<Const> = Vec::with_capacity(module.constants.count());
    for id in (0..module.constants.count()).map(Const::new) {
        let default = |spec: Spec| Some(&module.specs[spec]).filter(|spec| is_frozen(spec)).map(|spec| spec.default);
        let new = match module.constants[id] {
            Constant::Spec(spec) => default(spec).map(|bits| module.constants.redefine(id, Constant::Scalar(bits))),
            _ => rederive(module, id, &became),
        };
        became.push(new.unwrap_or(id));
    }
    if became.iter().enumerate().any(|(index, id)| id.index() != index) {
        check_lengths(module, &became)?;
        replace_constants(module, &became);
    }
    Ok(())
}

/// What a composite or derived constant becomes, now that its operands are settled.
fn rederive(module: &mut Module, id: Const, became: &[Const]) -> Option<Const> {
    let renewed =
        |parts: &Parts| parts.iter().map(|&part| *became.get(part.index()).unwrap_or(&part)).collect::<Parts>();
    let ty = module.constants.type_of(id);
    let (op, imm, args) = match &module.constants[id] {
        Constant::Composite(parts) => {
            let parts = Some(renewed(parts)).filter(|new| new != parts)?;
            return Some(module.constants.intern(ty, Constant::Composite(parts)));
        }
        Constant::Derived { op, imm, args } => (*op, *imm, renewed(args)),
        _ => return None,
    };
    let is_settled = args.iter().all(|&arg| module.constants.as_number(arg).is_some());
    let folded = match fold_constants(&mut module.constants, op, ty, imm, &args) {
        Some(folded) => folded,
        // The result is undefined, as after a division by zero.
        None if is_settled => module.constants.zero(ty),
        None if op == Op::Insert => inserted(module, ty, imm, args[0], args[1])?,
        None => return None,
    };
    // Types and execution modes name scalars by their old ids.
    if let Some(bits) = module.constants.as_scalar(folded) {
        module.constants.redefine(id, Constant::Scalar(bits));
    }
    Some(folded)
}

/// `whole` with part `index` replaced.
fn inserted(module: &mut Module, ty: Type, index: u32, whole: Const, new: Const) -> Option<Const> {
    let count = u16::try_from(module.part_count(ty)?).ok()?;
    let part = |at| if at == index { Some(new) } else { module.constants.part(whole, at, module.types.part(ty, at)?) };
    let parts = (0..count.into()).map(part).collect::<Option<_>>()?;
    Some(module.constants.intern(ty, Constant::Composite(parts)))
}

fn check_lengths(module: &Module, became: &[Const]) -> Result<()> {
    for ty in (0..module.types.count()).map(Type::new) {
        if let TypeData::Array { length: Some(length), .. } = module.types[ty]
            && became[length.index()] != length
            && module.constants.as_scalar(length) == Some(0)
        {
            bail!(Options, "with these specialization constants, an array has no elements");
        }
    }
    Ok(())
}

fn replace_constants(module: &mut Module, became: &[Const]) {
    let initializers = module.globals.values_mut().flat_map(|global| &mut global.initializer);
    for id in initializers.chain(&mut module.workgroup_size) {
        *id = became[id.index()];
    }
    for body in module.functions.values_mut().map(|function| &mut function.body) {
        for value in body.values() {
            for arg in body.args_mut(value) {
                *arg = arg.as_const().map_or(*arg, |id| became[id.index()].into());
            }
        }
    }
}
