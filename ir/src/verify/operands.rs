//! Checks the types and the immediate of one instruction: first against its row of the op table, then by hand where
//! the row says `Any` or `Rest`.

use spirv::{GroupOperation, MemoryAccess, StorageClass};

use super::{Check, Checker, Use, require};
use crate::*;

const MISMATCH: &str = "the types do not fit the op";
const COUNT: &str = "wrong number of operands";
const IMMEDIATE: &str = "the op has no such variant";

pub(super) fn is_index(ty: Type) -> bool {
    ty.is_int() && ty.is_scalar()
}

/// The result type of a product or transpose, if it exists for these operands.
pub(crate) fn matrix_result(op: Op, a: Type, b: Option<Type>) -> Option<Type> {
    let b = b.unwrap_or(a);
    let is_vector = |ty: Type| ty.is_float() && ty.is_vector();
    let fits = match op {
        Op::MatrixTimesVector => a.is_matrix() && is_vector(b) && a.columns() == b.lanes(),
        Op::VectorTimesMatrix => b.is_matrix() && a == b.column(),
        Op::MatrixTimesMatrix => a.is_matrix() && b.is_matrix() && a.columns() == b.lanes(),
        Op::OuterProduct => is_vector(a) && is_vector(b),
        Op::Transpose => a.is_matrix(),
        _ => false,
    };
    (fits && a.element() == b.element()).then(|| op.result_type(|index| Some([a, b][index])))?
}

/// Whether values of these types are, one each, the parts of `ty`.
pub(super) fn parts_fit(module: &Module, ty: Type, parts: impl ExactSizeIterator<Item = Type>) -> bool {
    match module.types[ty] {
        TypeData::Opaque(_) => true,
        TypeData::Array { length: None, .. } => false,
        data => {
            let is_counted = module
                .part_count(ty)
                .map_or(matches!(data, TypeData::Array { .. }), |count| count as usize == parts.len());
            is_counted
                && parts.zip(0..).all(|(part, index)| module.types.part(ty, index).map(Type::signless) == Some(part))
        }
    }
}

/// Checks what the op's row says.
#[inline]
fn check_row(Use { op, ty, types, .. }: Use) -> Check {
    let info = op.info();
    let kinds = match info.operands {
        [fixed @ .., Kind::Rest] if types.len() >= fixed.len() => fixed,
        kinds if types.len() == kinds.len() => kinds,
        _ => return Err(COUNT),
    };
    let main = types.get(usize::from(op == Op::Select)).copied().unwrap_or(Type::VOID);
    let lanes = if main.is_numeric() { main.lanes() } else { 1 };
    let fits = |kind: Kind, ty: Type| match kind {
        Kind::Same => ty == main,
        Kind::Int => ty.is_int() && ty.lanes() == lanes,
        Kind::Float => ty.is_float() && ty.lanes() == lanes,
        Kind::Bool => ty.is_bool() && ty.lanes() == lanes,
        Kind::Bits => (ty.is_int() || ty.is_bool()) && ty.lanes() == lanes,
        Kind::Element => ty == main.element(),
        Kind::Index => is_index(ty),
        Kind::Fixed(fixed) => ty == fixed,
        Kind::Any | Kind::Rest => true,
    };
    require((0..kinds.len()).all(|at| fits(kinds[at], types[at])) && fits(info.result, ty), MISMATCH)
}

fn total_bits(ty: Type) -> Option<u32> {
    ty.scalar().filter(|_| ty.is_int() || ty.is_float()).map(|scalar| scalar.bits() * ty.lanes())
}

/// Checks ops on scalars, vectors and matrices alone.
#[inline]
fn check_arithmetic(Use { op, ty, imm, types, .. }: Use) -> Check {
    let first = types.first().copied().unwrap_or(Type::VOID);
    if imm != 0 && op.has_float_controls() {
        let controls = FloatControls(imm);
        require(FloatControls::new(controls.fast_math(), controls.rounding()) == controls, IMMEDIATE)?;
    }
    let fits = match op {
        Op::Bitcast => total_bits(ty).is_some() && total_bits(ty) == total_bits(first) && ty.lanes() == first.lanes(),
        Op::Repack => total_bits(ty).is_some() && total_bits(ty) == total_bits(first),
        Op::Splat => ty.is_vector() && first == ty.element(),
        Op::Shuffle => {
            let sources = first.lanes() + types[1].lanes();
            require(
                (0..ty.lanes()).all(|lane| Shuffle(imm).source(lane).is_none_or(|source| source < sources)),
                "a lane is out of range",
            )?;
            [ty, first, types[1]].iter().all(|vector| vector.is_vector() && vector.element() == ty.element())
        }
        Op::ExtractDynamic | Op::InsertDynamic => first.is_vector(),
        Op::Cross => ty.lanes() == 3,
        Op::SDot | Op::UDot | Op::SUDot => {
            first == Type::U32 || (first.is_vector() && total_bits(first.element()) <= total_bits(ty))
        }
        Op::MatrixTimesScalar => ty.is_matrix(),
        Op::Determinant | Op::Inverse => first.is_matrix() && first.lanes() == first.columns(),
        Op::MatrixTimesVector | Op::VectorTimesMatrix | Op::MatrixTimesMatrix | Op::OuterProduct | Op::Transpose => {
            matrix_result(op, first, types.get(1).copied()) == Some(ty)
        }
        Op::Quantize => ty.element() == Type::F32,
        Op::ToHalfBits => (first.element(), ty.element()) == (Type::F32, Type::U32),
        Op::FromHalfBits => (first.element(), ty.element()) == (Type::U32, Type::F32),
        _ => true,
    };
    require(fits, MISMATCH)
}

fn check_subgroup(Use { op, imm, args, types, .. }: Use) -> Check {
    require(types.first().is_none_or(|ty| ty.is_numeric()), MISMATCH)?;
    match op {
        Op::BallotCount => require(imm <= GroupOperation::ExclusiveScan as u32, IMMEDIATE),
        Op::QuadSwap => require(!args[1].is_local(), "the direction is not constant"),
        Op::Reduce => {
            let is_known = |reduction: &Reduction| Reduction::SPELLINGS.iter().any(|row| row.0 == reduction.combine);
            let Reduction { combine, group } = Reduction::unpack(imm).filter(is_known).ok_or(IMMEDIATE)?;
            require(group as u32 <= GroupOperation::ClusteredReduce as u32, IMMEDIATE)?;
            require(args.len() == 1 + usize::from(group == GroupOperation::ClusteredReduce), COUNT)?;
            require(
                args.len() == 1 || (is_index(types[1]) && !args[1].is_local()),
                "the cluster's size is no constant integer",
            )?;
            check_row(Use { op: combine, ty: types[0], imm: 0, args, types: &[types[0]; 2] })
        }
        _ => Ok(()),
    }
}

impl Checker<'_> {
    #[inline]
    pub(super) fn check_operands(&self, inst: Use) -> Check {
        use Op::*;
        check_row(inst)?;
        let Use { op, ty, types, .. } = inst;
        let are_sized = || types.iter().all(|ty| self.is_sized[ty.index()]);
        match op {
            Param | Result => require(self.is_sized[ty.index()], "the value has no size"),
            Select | Copy | Loop | Exit | Return => require(are_sized(), "an operand has no size"),
            Construct | Extract | Insert | CopyLogical => self.check_composite(inst),
            Variable | Access | PointerAccess | Offset | PointerCast | ArrayLength | BufferSize => {
                self.check_pointer(inst)
            }
            Load | Store | Atomic | AtCentroid | AtSample | AtOffset => self.check_memory(inst),
            Barrier | Fence => {
                require(inst.args.iter().all(|arg| !arg.is_local()), "scopes and semantics must be constant")
            }
            Call => self.check_call(inst),
            Opaque | OpaqueExit | Note => self.check_opaque(inst),
            Derivative => require(crate::Derivative::unpack(inst.imm).is_some(), IMMEDIATE),
            Sample | SampleLod | Gather | Fetch | ImageRead | ImageWrite => self.check_texel_access(inst),
            ImageLod | ImageSize | ImageLevels | ImageSamples | TexelPointer | Combine | ImageOf => {
                self.check_image_query(inst)
            }
            MachineConvergent => Ok(()),
            HalfPair => {
                let count = crate::PAIRED_OPS.get(inst.imm as usize).ok_or(IMMEDIATE)?.info().operands.len();
                require(types == &[Type::U32; 3][..count], "the operands are not words of two halves")
            }
            _ if op.effect() == Effect::Convergent => check_subgroup(inst),
            _ => check_arithmetic(inst),
        }
    }

    fn check_composite(&self, Use { op, ty, imm, types, .. }: Use) -> Check {
        let module = self.module;
        require(self.is_sized[ty.index()], "the value has no size")?;
        let part = || {
            require(module.part_count(types[0]).is_none_or(|count| imm < count), "the index is out of range")?;
            module.types.part(types[0], imm).map(Type::signless).ok_or("the operand is no composite")
        };
        let fits = match op {
            Op::Extract => part()? == ty,
            Op::Insert => part()? == types[1],
            Op::CopyLogical => self.match_logically(ty, types[0]),
            _ if ty.is_vector() => {
                let is_lanes = |part: &Type| part.is_numeric() && part.element() == ty.element();
                types.iter().all(is_lanes) && types.iter().map(|part| part.lanes()).sum::<u32>() == ty.lanes()
            }
            _ => parts_fit(module, ty, types.iter().copied()),
        };
        require(fits, MISMATCH)
    }

    /// Whether two types differ only in layout.
    fn match_logically(&self, a: Type, b: Type) -> bool {
        let (module, mut pending, mut seen) = (self.module, vec![(a, b)], hashbrown::HashSet::new());
        while let Some((a, b)) = pending.pop() {
            if a.signless() == b.signless() || !seen.insert((a, b)) {
                continue;
            }
            let count = match (module.types[a], module.types[b]) {
                _ if module.part_count(a) != module.part_count(b) => return false,
                (TypeData::Array { .. }, TypeData::Array { .. }) => 1,
                (TypeData::Struct(id), TypeData::Struct(_)) => module.types.structs[id].members.len() as u32,
                _ => return false,
            };
            pending.extend((0..count).filter_map(|index| module.types.part(a, index).zip(module.types.part(b, index))));
        }
        true
    }

    pub(super) fn pointee(&self, ty: Type) -> Result<(StorageClass, Type), &'static str> {
        self.module.types.pointee(ty).ok_or("a pointer is needed")
    }

    fn check_pointer(&self, Use { op, ty, imm, args, types }: Use) -> Check {
        let module = self.module;
        let fits = match op {
            Op::Variable => self
                .pointee(ty)
                .map(|(space, contents)| space == StorageClass::Function && self.is_sized[contents.index()])?,
            Op::Offset => self.pointee(ty)?.0 == self.pointee(types[0])?.0,
            Op::BufferSize => self.pointee(types[0]).is_ok(),
            Op::PointerCast => {
                let is_address = |ty: Type| self.pointee(ty).is_ok() || (ty.is_int() && total_bits(ty) == Some(64));
                is_address(ty) && is_address(types[0]) && !(ty.is_int() && types[0].is_int())
            }
            Op::ArrayLength => {
                let member =
                    module.types.as_struct(self.pointee(types[0])?.1).and_then(|data| data.members.get(imm as usize));
                member.is_some_and(|member| matches!(module.types[member.ty], TypeData::Array { length: None, .. }))
            }
            _ => {
                let ((space, mut part), first) = (self.pointee(types[0])?, if op == Op::Access { 1 } else { 2 });
                use StorageClass::{PhysicalStorageBuffer, StorageBuffer, Workgroup};
                let may_step = op == Op::Access || matches!(space, Workgroup | StorageBuffer | PhysicalStorageBuffer);
                require(may_step, "only a pointer into workgroup memory or a storage buffer can step")?;
                for (&index, &index_type) in args[first..].iter().zip(&types[first..]) {
                    require(is_index(index_type), "an index is no integer")?;
                    let member = match module.types[part] {
                        TypeData::Struct(_) => module.known(index).ok_or("a struct's index is not constant")?,
                        _ => 0,
                    };
                    part = module
                        .types
                        .part(part, member.try_into().unwrap_or(u32::MAX))
                        .ok_or("an index does not fit the type")?;
                }
                self.pointee(ty).map(|result| (result.0, result.1.signless()) == (space, part.signless()))?
            }
        };
        require(fits, MISMATCH)
    }

    fn check_memory(&self, inst @ Use { op, ty, imm, args, types }: Use) -> Check {
        use StorageClass::{Input, PushConstant, UniformConstant};
        let (space, contents) = self.pointee(types[0]).map(|(space, contents)| (space, contents.signless()))?;
        require(self.is_sized[contents.index()], "what the pointer points to has no size")?;
        let is_writable = !matches!(space, Input | UniformConstant | PushConstant);
        require(is_writable || !matches!(op, Op::Store | Op::Atomic), "the memory is read-only")?;
        let (value, first_scope, scoped) = match op {
            Op::Load => (ty, 1, MemoryAccess::MAKE_POINTER_VISIBLE),
            Op::Store => (types[1], 2, MemoryAccess::MAKE_POINTER_AVAILABLE),
            Op::Atomic => return check_atomic(inst, contents),
            _ => {
                let is_offset = op != Op::AtOffset || (types[1].is_float() && types[1].lanes() == 2);
                return require(space == Input && ty.is_float() && ty == contents && is_offset, MISMATCH);
            }
        };
        require(args.len() == first_scope + usize::from(MemoryFields(imm).access().contains(scoped)), COUNT)?;
        require(value == contents && types[first_scope..].iter().all(|&scope| is_index(scope)), MISMATCH)
    }

    fn check_call(&self, Use { ty, imm, types, .. }: Use) -> Check {
        let callee = self.module.functions.get(Func::new(imm.min(u32::MAX - 1) as usize));
        let callee = callee.filter(|callee| !callee.body.is_empty()).ok_or("the callee has no body")?;
        let params = callee.params.iter().map(|param| param.0.signless());
        require(params.eq(types.iter().copied()) && ty == callee.result.signless(), "the types do not fit the callee")
    }

    fn check_opaque(&self, Use { ty, imm, types, .. }: Use) -> Check {
        let opaque = self.module.opaques.get(Opaque::new(imm.min(u32::MAX - 1) as usize)).ok_or(IMMEDIATE)?;
        let declared = opaque
            .operands
            .iter()
            .filter_map(|operand| if let Operand::Arg(ty) = operand { Some(ty.signless()) } else { None });
        require(
            declared.eq(types.iter().copied()) && ty == opaque.result_type.unwrap_or(Type::VOID).signless(),
            MISMATCH,
        )
    }
}

fn check_atomic(Use { ty, imm, args, types, .. }: Use, contents: Type) -> Check {
    let atomic = Atomic::unpack(imm).ok_or(IMMEDIATE)?;
    let (first_value, count) = match atomic {
        Atomic::Load => (3, 3),
        Atomic::CompareExchange => (4, 6),
        _ => (3, 4),
    };
    require(args.len() == count, COUNT)?;
    require(
        (1..first_value).all(|at| is_index(types[at]) && !args[at].is_local()),
        "scopes and semantics must be constant",
    )?;
    let is_supported = match atomic {
        Atomic::Load | Atomic::Store | Atomic::Exchange => is_index(contents) || contents.is_float(),
        Atomic::FAdd | Atomic::FMin | Atomic::FMax => contents.is_float(),
        _ => is_index(contents),
    };
    let result = if atomic == Atomic::Store { Type::VOID } else { contents };
    require(is_supported && ty == result && types[first_value..].iter().all(|&value| value == contents), MISMATCH)
}
