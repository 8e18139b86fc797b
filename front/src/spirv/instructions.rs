//! The instructions inside a block.
//!
//! A function here that returns `None` has written nothing, and the instruction is then carried along as it is.

use shirr_ir::spirv::{GroupOperation, ImageOperands, MemoryAccess, Scope, StorageClass};
use shirr_ir::{
    Algebra, Atomic, Flags, ImageArgs, MemoryFields, Op, Reduction, Result, Scalar, Shuffle, Type, Value, bail, error,
};
use smallvec::SmallVec;

use super::Reader;
use super::binary::{Instruction, exactly, split};
use super::debug::SetKind;
use super::forms::Form;

/// The most parts of a replicated composite that are written out. A larger one is carried along.
const MAX_REPLICAS: u32 = 256;

/// The memory operands of a load or a store: the immediate, and the id of the scope if there is one.
#[derive(Clone, Copy, Default)]
struct Memory<'w>(u32, &'w [u32]);

impl<'a> Reader<'a> {
    #[inline]
    pub(super) fn instruction(&mut self, inst: Instruction<'a>) -> Result<()> {
        let operands = inst.operands;
        let read = match Form::of(inst.opcode) {
            Form::Phi | Form::Merge | Form::Nop => return Ok(()),
            Form::Line => return self.line(inst),
            Form::Leave(Op::OpaqueExit) => return self.opaque(Op::OpaqueExit, inst),
            Form::Opaque => None,
            Form::Statement(op) | Form::Leave(op) => Some(self.apply(op, Type::VOID, 0, operands)?),
            Form::Store => self.store(operands)?,
            Form::CopyMemory => self.copy_memory(operands)?,
            Form::AtomicStore => Some(self.apply(Op::Atomic, Type::VOID, Atomic::Store as u32, operands)?),
            Form::ImageWrite => self.image(Op::ImageWrite, Type::VOID, 0, operands)?,
            Form::Extended => {
                let ([ty, id, set, number], rest) = split(operands)?;
                match self.set(set)?.kind {
                    SetKind::Glsl => self.expression(Form::of_glsl(number), ty, id, rest)?,
                    SetKind::DebugInfo => return self.debug_instruction(number, inst),
                    SetKind::Other => None,
                }
            }
            form => {
                let ([ty, id], rest) = split(operands)?;
                self.expression(form, ty, id, rest)?
            }
        };
        if read.is_some() { Ok(()) } else { self.opaque(Op::Opaque, inst) }
    }

    /// Reads an instruction with a result.
    #[inline]
    fn expression(&mut self, form: Form, ty: u32, id: u32, operands: &[u32]) -> Result<Option<Value>> {
        let (ty, first) = (self.ids.ty(ty)?, self.out.body.next_value());
        let mut controls = 0;
        if self.ids.get(id).has_other_decorations && !matches!(form, Form::Variable | Form::Call | Form::Undef) {
            let Some(stated) = self.float_controls(id)? else { return Ok(None) };
            controls = stated.0;
        }
        let Some(value) = self.compute(form, ty, operands)? else { return Ok(None) };
        if value < first || !value.is_local() {
            return self.alias(id, ty, value).map(Some);
        }
        if controls != 0 && self.out.body[value].op.has_float_controls() {
            self.out.body[value].imm = controls;
        }
        self.bind(id, ty, value).map(|()| Some(value))
    }

    /// Makes an id stand for a new instruction, which gets its name and flags.
    #[inline]
    pub(super) fn bind(&mut self, id: u32, declared: Type, value: Value) -> Result<()> {
        let entry = self.ids.define_value(id, declared, value)?;
        self.out.body[value].flags = entry.flags;
        self.out.body.origin_mut(value).name = entry.name.into();
        Ok(())
    }

    /// Makes an id stand for a value that exists already.
    pub(super) fn alias(&mut self, id: u32, declared: Type, value: Value) -> Result<Value> {
        if self.out.type_of(value) != declared.signless() {
            bail!(Invalid, "%{id} does not have the type of its operand");
        }
        if self.ids.get(id).flags.contains(Flags::NON_UNIFORM) {
            let copy = self.out.push(Op::Copy, declared, 0, &[value]);
            return self.bind(id, declared, copy).map(|()| copy);
        }
        self.ids.define_value(id, declared, value).map(|_| value)
    }

    /// Writes an op on the values of these ids.
    #[inline]
    pub(super) fn apply(&mut self, op: Op, ty: Type, imm: u32, ids: &[u32]) -> Result<Value> {
        // This runs for nearly every instruction, so the operands go straight into the body and are checked after.
        let mut missing = None;
        let args = ids.iter().map(|&id| {
            self.ids.visible_value(id).unwrap_or_else(|| {
                missing = Some(id);
                Value::NONE
            })
        });
        let value = self.out.body.push(op, ty, imm, Flags::empty(), args);
        self.out.body.origin_mut(value).line = self.out.line.into();
        missing.map_or(Ok(value), |id| Err(self.ids.is_no_value(id)))
    }

    #[inline]
    fn apply_joined(&mut self, op: Op, ty: Type, imm: u32, first: &[u32], second: &[u32]) -> Result<Value> {
        if second.is_empty() {
            self.apply(op, ty, imm, first)
        } else {
            self.apply(op, ty, imm, &[first, second].concat())
        }
    }

    /// The value of an instruction, given the operands after its result.
    #[inline]
    pub(super) fn compute(&mut self, form: Form, ty: Type, operands: &[u32]) -> Result<Option<Value>> {
        if self.has_opaque_types && self.computes_on_opaque_type(form, ty, operands) {
            return Ok(None);
        }
        Ok(Some(match form {
            Form::Plain(op) | Form::Access(op) => self.apply(op, ty, 0, operands)?,
            Form::Mirrored(op) => exactly(operands).and_then(|[a, b]| self.apply(op, ty, 0, &[b, a]))?,
            Form::Load => return self.load(ty, operands),
            Form::Variable => self.variable(ty, operands)?,
            Form::Extract => self.extract(ty, operands)?,
            Form::Insert => self.insert(ty, operands)?,
            Form::Shuffle => self.shuffle(ty, operands)?,
            Form::Replicate => return self.replicate(ty, operands),
            Form::Select => self.select(ty, operands)?,
            Form::Bitcast | Form::PointerCast => return self.cast(ty, form == Form::Bitcast, operands),
            Form::Copy => exactly(operands).and_then(|[id]| self.ids.value(id))?,
            Form::Undef => self.out.undef(ty),
            Form::VectorTimesScalar => {
                let [vector, scalar] = exactly(operands)?;
                let args = [self.ids.value(vector)?, self.apply(Op::Splat, ty, 0, &[scalar])?];
                self.out.push(Op::FMul, ty, 0, &args)
            }
            Form::Call => {
                let ([callee], args) = split(operands)?;
                self.apply(Op::Call, ty, self.ids.function(callee)?.as_u32(), args)?
            }
            Form::ArrayLength => {
                exactly(operands).and_then(|[id, member]| self.apply(Op::ArrayLength, ty, member, &[id]))?
            }
            Form::Image(op, fields) => return self.image(op, ty, u32::from(fields) << 24, operands),
            Form::Derivative(derivative) => self.apply(Op::Derivative, ty, derivative as u32, operands)?,
            Form::Atomic(atomic) => self.apply(Op::Atomic, ty, atomic as u32, operands)?,
            Form::AtomicStep(atomic) => self.atomic_step(atomic, ty, operands)?,
            Form::IntDot(op) => self.apply(op, ty, 0, &split::<2>(operands)?.0)?,
            Form::Pair(first, second) => self.pair([first, second], ty, operands)?,
            Form::PairThroughPointer(first, second) => self.pair_through_pointer([first, second], ty, operands)?,
            Form::Subgroup(_) | Form::Reduce(_) | Form::BallotCount => return self.subgroup(form, ty, operands),
            _ => return Ok(None),
        }))
    }

    /// Whether an instruction looks inside a value whose type shirr only carries along, such as a cooperative matrix.
    fn computes_on_opaque_type(&self, form: Form, ty: Type, operands: &[u32]) -> bool {
        let (module, declared) = (&*self.out.module, |&id: &u32| self.ids.get(id).declared);
        let steps_into_opaque = |mut whole: Option<Type>, mut indices: &mut dyn Iterator<Item = u32>| {
            Iterator::any(&mut indices, |index| {
                let is_opaque = whole.is_some_and(|ty| self.is_opaque(ty));
                whole = whole.and_then(|ty| module.types.part(ty, index));
                is_opaque
            })
        };
        match (form, operands) {
            (Form::Load | Form::Variable | Form::Copy | Form::Undef | Form::Call, _) => false,
            (Form::Extract, [whole, path @ ..]) | (Form::Insert, [_, whole, path @ ..]) => {
                steps_into_opaque(Some(declared(whole)), &mut path.iter().copied())
            }
            (Form::Access(op), [base, path @ ..]) => {
                let known = |&id: &u32| self.ids.visible_value(id).and_then(|it| module.known(it)).unwrap_or(0) as u32;
                let mut indices = path.iter().skip(usize::from(op == Op::PointerAccess)).map(known);
                steps_into_opaque(module.types.pointee(declared(base)).map(|(_, ty)| ty), &mut indices)
            }
            (Form::Plain(Op::Construct) | Form::Replicate, _) => self.is_opaque(ty),
            // A literal that happens to be the id of an opaque value only makes this cautious.
            _ => self.is_opaque(ty) || operands.iter().any(|id| self.is_opaque(declared(id))),
        }
    }

    fn variable(&mut self, ty: Type, operands: &[u32]) -> Result<Value> {
        let ([space], initializer) = split(operands)?;
        if space != StorageClass::Function as u32 {
            bail!(Invalid, "a variable in a function must have the storage class `Function`");
        }
        // Some producers declare one for the result of every function, and it holds nothing.
        if self.out.module.types.pointee(ty).is_some_and(|(_, contents)| contents == Type::VOID) {
            return Ok(self.out.undef(ty));
        }
        let variable = self.out.push(Op::Variable, ty, 0, &[]);
        if let Some(&initializer) = initializer.first() {
            self.out.store(variable, self.ids.value(initializer)?);
        }
        Ok(variable)
    }

    #[inline]
    fn load(&mut self, ty: Type, operands: &[u32]) -> Result<Option<Value>> {
        let (pointer, mut rest) = split::<1>(operands)?;
        let Some(Memory(imm, scope)) = memory(&mut rest)?.filter(|_| rest.is_empty()) else { return Ok(None) };
        self.apply_joined(Op::Load, ty, imm, &pointer, scope).map(Some)
    }

    #[inline]
    fn store(&mut self, operands: &[u32]) -> Result<Option<Value>> {
        let (args, mut rest) = split::<2>(operands)?;
        let Some(Memory(imm, scope)) = memory(&mut rest)?.filter(|_| rest.is_empty()) else { return Ok(None) };
        self.apply_joined(Op::Store, Type::VOID, imm, &args, scope).map(Some)
    }

    fn copy_memory(&mut self, operands: &[u32]) -> Result<Option<Value>> {
        let ([target, source], mut rest) = split(operands)?;
        let Some(write) = memory(&mut rest)? else { return Ok(None) };
        // One set of memory operands serves both sides.
        let Some(read) = (if rest.is_empty() { Some(write) } else { memory(&mut rest)? }) else { return Ok(None) };
        let read = read.without(MemoryAccess::MAKE_POINTER_AVAILABLE);
        let write = write.without(MemoryAccess::MAKE_POINTER_VISIBLE);
        let value = self.apply_joined(Op::Load, self.pointee(source)?, read.0, &[source], read.1)?;
        let mut args = vec![self.ids.value(target)?, value];
        args.extend(write.1.first().map(|&scope| self.ids.value(scope)).transpose()?);
        Ok(Some(self.out.statement(Op::Store, write.0, &args)))
    }

    fn pointee(&self, id: u32) -> Result<Type> {
        let pointee = self.out.module.types.pointee(self.ids.get(id).declared);
        pointee.map(|(_, ty)| ty).ok_or_else(|| self.ids.is_not(id, "a pointer"))
    }

    fn atomic_step(&mut self, atomic: Atomic, ty: Type, operands: &[u32]) -> Result<Value> {
        let [pointer, scope, semantics] = exactly(operands)?.map(|id| self.ids.value(id));
        let scalar = ty.scalar().filter(|_| ty.is_int()).ok_or_else(|| error!(Invalid, "the result is no integer"))?;
        let one = self.out.module.constants.scalar(scalar, 1);
        Ok(self.out.push(Op::Atomic, ty, atomic as u32, &[pointer?, scope?, semantics?, one.into()]))
    }

    fn part_type(&self, whole: Type, index: u32) -> Result<Type> {
        self.out.module.types.part(whole, index).ok_or_else(|| error!(Invalid, "the operand has no part {index}"))
    }

    fn part(&mut self, whole: Value, index: u32) -> Result<Value> {
        Ok(self.out.push(Op::Extract, self.part_type(self.out.type_of(whole), index)?, index, &[whole]))
    }

    #[inline]
    fn extract(&mut self, ty: Type, operands: &[u32]) -> Result<Value> {
        let ([whole], path) = split(operands)?;
        let whole = self.ids.value(whole)?;
        let Some((&last, path)) = path.split_last() else { return Ok(whole) };
        let inner = path.iter().try_fold(whole, |whole, &index| self.part(whole, index))?;
        Ok(self.out.push(Op::Extract, ty, last, &[inner]))
    }

    fn insert(&mut self, ty: Type, operands: &[u32]) -> Result<Value> {
        let ([part, whole], path) = split(operands)?;
        let (part, whole) = (self.ids.value(part)?, self.ids.value(whole)?);
        if self.out.type_of(whole) != ty.signless() {
            bail!(Invalid, "the result does not have the composite's type");
        }
        let mut levels = SmallVec::<Value, 4>::from([whole]);
        for (depth, &index) in path.iter().enumerate().take(path.len().saturating_sub(1)) {
            levels.push(self.part(levels[depth], index)?);
        }
        Ok(levels.iter().zip(path).rev().fold(part, |part, (&level, &index)| {
            self.out.push(Op::Insert, self.out.type_of(level), index, &[level, part])
        }))
    }

    fn replicate(&mut self, ty: Type, operands: &[u32]) -> Result<Option<Value>> {
        let [part] = exactly(operands)?;
        self.replica_count(ty).map(|count| self.apply(Op::Construct, ty, 0, &vec![part; count])).transpose()
    }

    /// How many parts a replicated composite has, unless they are too many to write out.
    pub(super) fn replica_count(&self, ty: Type) -> Option<usize> {
        self.out.module.part_count(ty).filter(|&count| count <= MAX_REPLICAS).map(|count| count as usize)
    }

    fn shuffle(&mut self, ty: Type, operands: &[u32]) -> Result<Value> {
        let (vectors, lanes) = split::<2>(operands)?;
        if lanes.len() != ty.lanes() as usize || lanes.iter().any(|&lane| lane >= 8 && lane != u32::MAX) {
            bail!(Invalid, "the components do not fit the vectors");
        }
        let shuffle = Shuffle::new(lanes.iter().map(|&lane| (lane != u32::MAX).then_some(lane)));
        self.apply(Op::Shuffle, ty, shuffle.0, &vectors)
    }

    fn select(&mut self, ty: Type, operands: &[u32]) -> Result<Value> {
        let [condition, yes, no] = exactly(operands)?.map(|id| self.ids.value(id));
        let mut condition = condition?;
        if ty.is_vector() && self.out.type_of(condition) == Type::BOOL {
            condition = self.out.splat(ty.with_scalar(Scalar::Bool), condition);
        }
        Ok(self.out.push(Op::Select, ty, 0, &[condition, yes?, no?]))
    }

    /// An `OpBitcast`, or a conversion between a pointer and an integer.
    fn cast(&mut self, ty: Type, is_bitcast: bool, operands: &[u32]) -> Result<Option<Value>> {
        let value = exactly(operands).and_then(|[id]| self.ids.value(id))?;
        let (from, to) = (self.out.type_of(value), ty.signless());
        let is_address = |ty: Type| {
            let space = self.out.module.types.pointee(ty).map(|(space, _)| space);
            space == Some(StorageClass::PhysicalStorageBuffer) || ty == Type::U64 || ty == Type::U32.with_lanes(2)
        };
        let op = match is_bitcast && from.is_numeric() && to.is_numeric() {
            _ if from == to => return Ok(Some(value)),
            true if from.lanes() == to.lanes() => Op::Bitcast,
            true => Op::Repack,
            false if is_address(from) && is_address(to) => Op::PointerCast,
            false => return Ok(None),
        };
        Ok(Some(self.out.push(op, ty, 0, &[value])))
    }

    fn pair(&mut self, ops: [Op; 2], ty: Type, operands: &[u32]) -> Result<Value> {
        let [first, second] =
            [0, 1].map(|index| self.apply(ops[index], self.part_type(ty, index as u32)?, 0, operands));
        Ok(self.out.push(Op::Construct, ty, 0, &[first?, second?]))
    }

    fn pair_through_pointer(&mut self, [first, second]: [Op; 2], ty: Type, operands: &[u32]) -> Result<Value> {
        let [operand, pointer] = exactly(operands)?;
        let stored = self.apply(second, self.pointee(pointer)?, 0, &[operand])?;
        self.out.store(self.ids.value(pointer)?, stored);
        self.apply(first, ty, 0, &[operand])
    }

    fn image(&mut self, op: Op, ty: Type, fields: u32, operands: &[u32]) -> Result<Option<Value>> {
        let has_third = matches!(op, Op::Gather | Op::ImageWrite) || fields & ImageArgs::COMPARE != 0;
        let Some((fixed, mut rest)) = operands.split_at_checked(2 + usize::from(has_third)) else { return Ok(None) };
        let mask = rest.split_off_first().copied().unwrap_or(0);
        if ImageOperands::from_bits(mask).is_none_or(|mask| mask.contains(ImageOperands::OFFSETS)) {
            return Ok(None);
        }
        self.apply_joined(op, ty, fields | mask, fixed, rest).map(Some)
    }

    fn subgroup(&mut self, form: Form, ty: Type, operands: &[u32]) -> Result<Option<Value>> {
        let ([scope], operands) = split(operands)?;
        if self.out.module.known(self.ids.value(scope)?) != Some(Scope::Subgroup as u64) {
            return Ok(None);
        }
        if let Form::Subgroup(op) = form {
            return self.apply(op, ty, 0, operands).map(Some);
        }
        let ([group], operands) = split(operands)?;
        match (GroupOperation::from_u32(group).filter(|&it| it <= GroupOperation::ClusteredReduce), form) {
            (None, _) => Ok(None),
            (Some(group), Form::Reduce(combine)) => {
                self.apply(Op::Reduce, ty, Reduction { combine, group }.pack(), operands).map(Some)
            }
            (Some(_), _) => self.apply(Op::BallotCount, ty, group, operands).map(Some),
        }
    }
}

impl Memory<'_> {
    /// Drops a request that only the other side of a copy can serve, and its scope.
    fn without(self, access: MemoryAccess) -> Self {
        if self.0 & access.bits() == 0 { self } else { Self(self.0 & !access.bits(), &[]) }
    }
}

/// Takes one set of memory operands from the front of `words`.
#[inline]
fn memory<'w>(words: &mut &'w [u32]) -> Result<Option<Memory<'w>>> {
    let Some(&mask) = words.split_off_first() else { return Ok(Some(Memory::default())) };
    let (access, scoped) = (
        MemoryAccess::from_bits_retain(mask),
        MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE,
    );
    if mask >= 2 * MemoryAccess::NON_PRIVATE_POINTER.bits() || access.contains(scoped) {
        return Ok(None);
    }
    let mut take =
        |present: bool| words.split_off(..usize::from(present)).ok_or_else(|| error!(Invalid, "too few operands"));
    let alignment = take(access.contains(MemoryAccess::ALIGNED))?.first().copied();
    if alignment.is_some_and(|bytes| !bytes.is_power_of_two()) {
        bail!(Invalid, "the alignment is no power of two");
    }
    Ok(Some(Memory(MemoryFields::new(access, alignment).0, take(access.intersects(scoped))?)))
}
