//! Replaces what is particular to shaders (resources, images, waves, barriers) by DXIL's operations.
//!
//! Arithmetic, and plain loads and stores of raw buffers, stay as they are for the e-graph.

use shirr_ir::spirv::StorageClass;
use shirr_ir::{
    Algebra, Copier, Derivative, Error, Flags, Func, Module, Op, Result, Type, TypeData, Value, bail, error,
};

use super::arrays::Arrays;
use super::buffers::is_buffer;
use super::calls::{Build, build};
use super::resources::Resources;
use super::{DxOp, Stage};

/// The state of the pass. Its methods are spread over this module's siblings, by subject.
pub(super) struct Lowering<'a> {
    pub copier: Copier<'a, 'a>,
    pub resources: &'a mut Resources,
    pub arrays: &'a mut Arrays,
    pub stage: Stage,
    /// Whether an output is `Invariant`, so that the driver must keep the roundings that are frozen.
    invariant: bool,
}

pub(super) fn lower(
    module: &mut Module,
    function: Func,
    (stage, invariant): (Stage, bool),
    resources: &mut Resources,
    arrays: &mut Arrays,
) -> Result<()> {
    let old = std::mem::take(&mut module.functions[function].body);
    let privates = arrays.survey(module, &old);
    resources.survey(module, &old);
    let mut lowering = Lowering { copier: Copier::new(module, &old), resources, arrays, stage, invariant };
    privates.into_iter().try_for_each(|private| lowering.declare_local(private).map(drop))?;
    for value in old.values() {
        let new = lowering
            .instruction(value)
            .map_err(|error| error.at(lowering.copier.module.place(old.origin(value).line.expand())))?;
        lowering.copier.set(value, new);
    }
    lowering.copier.builder.finish(function);
    Ok(())
}

impl Lowering<'_> {
    /// What an instruction becomes. Pointers and handles become nothing: their users follow them back.
    fn instruction(&mut self, value: Value) -> Result<Value> {
        use Op::*;
        let (inst, old) = (self.copier.old[value], self.copier.old.args(value));
        self.copier.line = self.copier.old.origin(value).line.expand();
        self.copier.flags = Flags::empty();
        Ok(match inst.op {
            Access | Offset | TexelPointer | Combine | ImageOf => Value::NONE,
            Load if self.space(old[0]) != StorageClass::UniformConstant && !inst.ty.is_numeric() => {
                return Err(lacks_type(self.copier.module, inst.ty));
            }
            Store
                if let stored = self.copier.module.type_of(self.copier.old, old[1])
                    && !stored.is_numeric() =>
            {
                return Err(lacks_type(self.copier.module, stored));
            }
            Load | Copy if !inst.ty.is_numeric() => Value::NONE,
            Copy => self.copier.get(old[0]),
            Extract => {
                let vector = self.copier.get(old[0]);
                self.copier.part(vector, inst.imm)
            }
            Variable => self.declare_local(value)?,
            Load | Store if is_buffer(self.space(old[0])) => self.buffer_access(value)?,
            Load | Store => self.array_access(value)?,
            BufferSize => self.buffer_size(old[0])?,
            Atomic => self.atomic(value)?,
            Barrier => self.barrier(Some(old[0]), old[1], old[2]),
            Fence => self.barrier(None, old[0], old[1]),
            Sample | SampleLod | Gather | Fetch | ImageRead | ImageWrite => self.image_access(value)?,
            ImageSize | ImageLevels | ImageSamples | ImageLod => self.image_query(value)?,
            Elect | VoteAll | VoteAny | VoteEqual | Broadcast | BroadcastFirst | Ballot | InverseBallot | BallotBit
            | BallotCount | BallotLowest | BallotHighest | ReadLane | ReadXor | ReadUp | ReadDown | QuadBroadcast
            | QuadSwap | Reduce => self.wave(value)?,
            Derivative => self.derivative(value)?,
            Demote | Kill | Terminate => {
                let yes = self.copier.bits(Type::BOOL, 1);
                let discard = self.copier.call(DxOp::Discard, Type::VOID, &[yes]);
                if inst.op == Demote { discard } else { self.copier.statement(Return, 0, &[]) }
            }
            _ if !inst.ty.is_numeric() && inst.ty != Type::VOID && inst.op != Machine && inst.op != Construct => {
                return Err(lacks_type(self.copier.module, inst.ty));
            }
            _ => self.arithmetic(value),
        })
    }

    /// The address space of a pointer of the old body.
    pub fn space(&self, pointer: Value) -> StorageClass {
        self.pointee(pointer).0
    }

    /// The address space and contents of a pointer of the old body.
    pub fn pointee(&self, pointer: Value) -> (StorageClass, Type) {
        let module = &self.copier.module;
        module.types.pointee(module.type_of(self.copier.old, pointer)).unwrap_or((StorageClass::Generic, Type::VOID))
    }

    fn arithmetic(&mut self, value: Value) -> Value {
        let (inst, old) = (self.copier.old[value], self.copier.old.args(value));
        match inst.op {
            Op::UHighestBit | Op::SHighestBit => {
                let op = if inst.op == Op::UHighestBit { DxOp::FirstbitHi } else { DxOp::FirstbitSHi };
                let operand = self.copier.get(old[0]);
                let from_top = self.copier.call(op, Type::U32, &[operand]);
                return build!(self.copier, (Select (IEq a {-1}) a (ISub 31 a)), from_top);
            }
            Op::Repack => {
                let operand = self.copier.get(old[0]);
                if inst.ty.is_scalar() {
                    let words = [0, 1].map(|lane| self.copier.part(operand, lane));
                    return self.copier.join_words(inst.ty, words);
                }
                let words = self.copier.split_words(operand);
                return self.copier.construct(inst.ty, &words);
            }
            _ => {}
        }
        let new = self.copier.copy(value);
        if inst.flags.contains(Flags::FROZEN) && self.invariant {
            self.copier.body[new].flags |= Flags::PRECISE;
        } else if inst.flags & (Flags::FROZEN | Flags::PRECISE) == Flags::FROZEN && inst.op == Op::FAdd && inst.imm == 0
        {
            self.fuse(new);
        }
        new
    }

    /// No rule touches the arithmetic of `Position`, so its sums of products are fused here, by their shape alone.
    fn fuse(&mut self, sum: Value) {
        let body = &mut self.copier.body;
        let &[a, b] = body.args(sum) else { return };
        for (product, other) in [(b, a), (a, b)] {
            if let Some(&[x, y]) = body.matches(product, Op::FMul)
                && (body[product].flags, body[product].imm) == (body[sum].flags, 0)
            {
                body[sum].op = Op::FMad;
                return body.set_args(sum, [x, y, other]);
            }
        }
    }

    fn derivative(&mut self, value: Value) -> Result<Value> {
        use DxOp::*;
        let (inst, operand) = (self.copier.old[value], self.copier.args(value)[0]);
        if inst.ty == Type::F64 {
            bail!(Unsupported, "DXIL has no derivatives of 64-bit values");
        }
        let mut along = |op| self.copier.call(op, inst.ty, &[operand]);
        let [x, y] = match Derivative::unpack(inst.imm) {
            Some(Derivative::X | Derivative::CoarseX) => return Ok(along(DerivCoarseX)),
            Some(Derivative::Y | Derivative::CoarseY) => return Ok(along(DerivCoarseY)),
            Some(Derivative::FineX) => return Ok(along(DerivFineX)),
            Some(Derivative::FineY) => return Ok(along(DerivFineY)),
            Some(Derivative::FineWidth) => [DerivFineX, DerivFineY].map(along),
            _ => [DerivCoarseX, DerivCoarseY].map(along),
        };
        Ok(build!(self.copier, (FAdd (FAbs a) (FAbs b)), x, y))
    }
}

/// Why a value or a variable cannot have a type that is not a number.
pub(super) fn lacks_type(module: &Module, ty: Type) -> Error {
    match module.types[ty] {
        TypeData::Pointer { space: StorageClass::PhysicalStorageBuffer, .. } => {
            error!(Unsupported, "DXIL has no physical pointers")
        }
        TypeData::Pointer { .. } => {
            error!(Unsupported, "DXIL cannot keep a pointer in a variable or choose one at run time")
        }
        TypeData::Opaque(id) => error!(Unsupported, "DXIL has nothing for Op{:?}", module.opaques[id].opcode),
        _ => error!(Unsupported, "DXIL can choose a resource at run time only by an index into one array"),
    }
}
