//! The capabilities that a module built by hand has left unsaid.

use shirr_ir::spirv::{Capability as C, GroupOperation, ImageOperands};
use shirr_ir::{Atomic, Derivative, EntityRef, Inst, Module, Op, Reduction, Scalar, Type, TypeData};

/// Each type that needs a capability, and the others that allow it.
const TYPES: [(Scalar, C, &[C]); 5] = [
    (Scalar::F64, C::Float64, &[]),
    (Scalar::U64, C::Int64, &[C::Int64Atomics]),
    (Scalar::F16, C::Float16, STORAGE_16),
    (Scalar::U16, C::Int16, STORAGE_16),
    (Scalar::U8, C::Int8, &[C::StorageBuffer8BitAccess, C::UniformAndStorageBuffer8BitAccess, C::StoragePushConstant8]),
];
const STORAGE_16: &[C] = &[
    C::StorageBuffer16BitAccess,
    C::UniformAndStorageBuffer16BitAccess,
    C::StoragePushConstant16,
    C::StorageInputOutput16,
];

/// The extension that brings a capability, and the version from which it is not needed.
const EXTENSIONS: [(C, &str, (u8, u8)); 4] = [
    (C::DotProduct, "SPV_KHR_integer_dot_product", (1, 6)),
    (C::DemoteToHelperInvocation, "SPV_EXT_demote_to_helper_invocation", (1, 6)),
    (C::AtomicFloat32AddEXT, "SPV_EXT_shader_atomic_float_add", (u8::MAX, 0)),
    (C::AtomicFloat32MinMaxEXT, "SPV_EXT_shader_atomic_float_min_max", (u8::MAX, 0)),
];

/// Declares what a module's arithmetic, subgroup operations and image queries need. This is for modules from the
/// builder or from text: one that was read from SPIR-V has said what it needs, and is never given more.
pub fn declare_capabilities(module: &mut Module) {
    let (mut needed, mut scalars) = (Vec::new(), [false; Scalar::ALL.len()]);
    let mut note = |ty: Type| ty.signless().scalar().into_iter().for_each(|scalar| scalars[scalar as usize] = true);
    for body in module.functions.values().map(|function| &function.body) {
        for (value, inst) in body.values().zip(body.insts()) {
            let mut operands = body.args(value).iter().map(|&arg| module.type_of(body, arg));
            operands.clone().chain([inst.ty]).for_each(&mut note);
            needed.extend(needs(inst, operands.next().unwrap_or(Type::VOID)));
        }
    }
    module.globals.values().for_each(|global| note(global.ty));
    module.types.structs.values().flat_map(|data| &data.members).for_each(|member| note(member.ty));
    for index in 0..module.types.count() {
        if let TypeData::Array { element, .. } = module.types[Type::new(index)] {
            note(element);
        }
    }

    let header = &mut module.header;
    let is_missing = |&(scalar, _, others): &(Scalar, C, &[C])| {
        scalars[scalar as usize] && !others.iter().any(|other| header.capabilities.contains(other))
    };
    needed.extend(TYPES.into_iter().filter(is_missing).map(|(_, capability, _)| capability));
    for capability in needed {
        if !header.capabilities.contains(&capability) {
            header.capabilities.push(capability);
        }
    }
    for (capability, name, core) in EXTENSIONS {
        if header.capabilities.contains(&capability)
            && header.version < core
            && !header.extensions.iter().any(|other| other == name)
        {
            header.extensions.push(name.into());
        }
    }
}

/// The capabilities of an instruction whose first operand has type `first`.
fn needs(inst: &Inst, first: Type) -> &'static [C] {
    use Op::*;
    match inst.op {
        Elect => &[C::GroupNonUniform],
        VoteAll | VoteAny | VoteEqual => &[C::GroupNonUniformVote],
        Broadcast | BroadcastFirst | Ballot | InverseBallot | BallotBit | BallotCount | BallotLowest
        | BallotHighest => &[C::GroupNonUniformBallot],
        ReadLane | ReadXor => &[C::GroupNonUniformShuffle],
        ReadUp | ReadDown => &[C::GroupNonUniformShuffleRelative],
        QuadBroadcast | QuadSwap => &[C::GroupNonUniformQuad],
        Reduce if Reduction::unpack(inst.imm).is_some_and(|it| it.group == GroupOperation::ClusteredReduce) => {
            &[C::GroupNonUniformClustered]
        }
        Reduce => &[C::GroupNonUniformArithmetic],
        ImageSize | ImageLevels | ImageSamples | ImageLod => &[C::ImageQuery],
        Gather if inst.imm & (ImageOperands::OFFSET | ImageOperands::CONST_OFFSETS).bits() != 0 => {
            &[C::ImageGatherExtended]
        }
        AtCentroid | AtSample | AtOffset => &[C::InterpolationFunction],
        Op::Derivative if inst.imm >= self::Derivative::FineX as u32 => &[C::DerivativeControl],
        Demote | IsHelper => &[C::DemoteToHelperInvocation],
        SDot | UDot | SUDot if first.is_scalar() => &[C::DotProduct, C::DotProductInput4x8BitPacked],
        SDot | UDot | SUDot if first == Type::U8.with_lanes(4) => &[C::DotProduct, C::DotProductInput4x8Bit],
        SDot | UDot | SUDot => &[C::DotProduct, C::DotProductInputAll],
        Op::Atomic => match (self::Atomic::unpack(inst.imm), inst.ty) {
            (_, Type::U64) => &[C::Int64Atomics],
            (Some(self::Atomic::FAdd), Type::F32) => &[C::AtomicFloat32AddEXT],
            (Some(self::Atomic::FMin | self::Atomic::FMax), Type::F32) => &[C::AtomicFloat32MinMaxEXT],
            _ => &[],
        },
        _ => &[],
    }
}
