//! The folding that structural passes need: enough to decide branches and indices, and to see through aggregates.

use shirr_ir::spirv::Capability;
use shirr_ir::{Body, Const, Constant, Constants, Kind, Meaning, Module, Number, Op, Scalar, Type, Value, evaluate};
use smallvec::SmallVec;

use crate::floats_are_ordinary;

/// How many `insert`s an `extract` looks through.
const INSERTS_SEARCHED: usize = 16;

/// A constant or an earlier value that equals `op` on `args`.
#[inline]
pub fn fold(module: &mut Module, body: &Body, op: Op, ty: Type, imm: u32, args: &[Value]) -> Option<Value> {
    // Most instructions end here, without a call.
    let moves_data = matches!(op, Op::Extract | Op::Construct | Op::Select | Op::And | Op::Or);
    let is_hopeless =
        !moves_data && if op == Op::Access { args.len() > 1 } else { args.first().is_some_and(|arg| arg.is_local()) };
    if is_hopeless { None } else { fold_slowly(module, body, op, ty, imm, args) }
}

fn fold_slowly(module: &mut Module, body: &Body, op: Op, ty: Type, imm: u32, args: &[Value]) -> Option<Value> {
    let splat = |value: Value| module.constants.as_splat(value.as_const()?);
    let simpler = match (op, args) {
        (Op::Extract, _) if is_storage_only(module, ty) => return None,
        (Op::Extract, &[whole]) => return part_of(&mut module.constants, body, whole, imm, ty),
        (Op::Construct, _) => reassembled(module, body, ty, args),
        (Op::Access, &[base]) if module.type_of(body, base) == ty => Some(base),
        (Op::Select, &[_, yes, no]) if yes == no => Some(yes),
        (Op::Select, &[condition, yes, no]) => splat(condition).map(|bit| if bit == 0 { no } else { yes }),
        (Op::And | Op::Or, &[a, b]) if ty == Type::BOOL => [(a, b), (b, a)]
            .into_iter()
            .find_map(|(known, other)| Some(if (splat(known)? == 0) == (op == Op::And) { known } else { other })),
        _ => None,
    };
    if simpler.is_some()
        || args.iter().any(|arg| arg.is_local())
        || !is_exact(module, op)
        || is_storage_only(module, ty)
    {
        return simpler;
    }
    let args: SmallVec<Const, 4> = args.iter().filter_map(|arg| arg.as_const()).collect();
    fold_constants(&mut module.constants, op, ty, imm, &args).map(Value::from)
}

/// Whether the module may load, store and convert this type, but have no constants of it.
pub fn is_storage_only(module: &Module, ty: Type) -> bool {
    let needed = match ty.scalar() {
        Some(Scalar::U8) => Capability::Int8,
        Some(Scalar::U16) => Capability::Int16,
        Some(Scalar::F16) => Capability::Float16,
        _ => return false,
    };
    !module.header.capabilities.contains(&needed)
}

/// Whether every device computes what [`evaluate`] does. Other float arithmetic is the e-graph's business.
pub fn is_exact(module: &Module, op: Op) -> bool {
    use Op::*;
    match op {
        Construct | Splat | Insert | Shuffle | Extract | ExtractDynamic | InsertDynamic | Select | Bitcast => true,
        FAdd | FSub | FMul | FNeg | FAbs | FEq | FNe | FLt | FLe | FUnordNe | UToF | SToF | FToU | FToS => {
            floats_are_ordinary(module)
        }
        _ => {
            let info = op.info();
            !matches!(info.meaning, Meaning::Elsewhere)
                && matches!(info.operands.first(), Some(Kind::Int | Kind::Bits | Kind::Bool))
                && info.result != Kind::Float
        }
    }
}

/// The value of `op` on constants, aggregates included.
pub fn fold_constants(constants: &mut Constants, op: Op, ty: Type, imm: u32, args: &[Const]) -> Option<Const> {
    match (op, args) {
        (Op::Extract, &[whole]) => constants.part(whole, imm, ty),
        (Op::Select, &[condition, yes, no]) if constants.type_of(condition) == Type::BOOL => {
            constants.as_scalar(condition).map(|bit| if bit == 0 { no } else { yes })
        }
        (Op::Construct, _) if args.iter().all(|&part| constants[part] == Constant::Undef) => Some(constants.undef(ty)),
        (Op::Construct, _) if !ty.is_numeric() => {
            let is_plain = |&part: &Const| match constants[part] {
                Constant::Composite(_) if constants.type_of(part).scalar().is_some() => {
                    constants.as_number(part).is_some()
                }
                Constant::Scalar(_) | Constant::Composite(_) | Constant::Zero => true,
                _ => false,
            };
            args.iter().all(is_plain).then(|| constants.intern(ty, Constant::Composite(args.into())))
        }
        _ => {
            let numbers: SmallVec<Number, 3> =
                args.iter().map(|&arg| constants.as_number(arg)).collect::<Option<_>>()?;
            let numbers: SmallVec<&Number, 4> = numbers.iter().collect();
            Some(constants.number(&evaluate(op, ty, imm, &numbers)?))
        }
    }
}

/// Part `index` of `whole`, if some value already is that.
fn part_of(constants: &mut Constants, body: &Body, mut whole: Value, index: u32, ty: Type) -> Option<Value> {
    for _ in 0..INSERTS_SEARCHED {
        if let Some(id) = whole.as_const() {
            return constants.part(id, index, ty).map(Value::from);
        }
        let (inst, args) = (body[whole], body.args(whole));
        match inst.op {
            Op::Construct if !inst.ty.is_vector() || args.len() == inst.ty.lanes() as usize => {
                return args.get(index as usize).copied();
            }
            Op::Splat => return Some(args[0]),
            Op::Insert if inst.imm == index => return Some(args[1]),
            Op::Insert => whole = args[0],
            _ => break,
        }
    }
    None
}

/// The value of type `ty` from which `parts` were extracted in order.
fn reassembled(module: &Module, body: &Body, ty: Type, parts: &[Value]) -> Option<Value> {
    let whole = body.matches(*parts.first()?, Op::Extract)?[0];
    let is_part = |(&part, index)| body.matches(part, Op::Extract) == Some(&[whole]) && body[part].imm == index;
    let is_whole = module.type_of(body, whole) == ty && module.part_count(ty) == Some(parts.len() as u32);
    (is_whole && parts.iter().zip(0..).all(is_part)).then_some(whole)
}
