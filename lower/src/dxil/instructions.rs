//! After selection: makes each remaining op an LLVM instruction or a call, in a form that the validator accepts.
//!
//! Folding can turn a valid shader into one that divides by a constant zero, indexes past an array's end or computes
//! with an undefined value. Such results are undefined and may never be reached, so any defined one stands in.

use shirr_ir::spirv::{FPRoundingMode, StorageClass};
use shirr_ir::{
    Algebra, Constant, Copier, Effect, Error, Flags, FloatControls, Func, Kind, Meaning, MemoryFields, Module, Number,
    Op, Result, Scalar, Type, Value, error, evaluate,
};
use shirr_rewrite::Freedoms;
use smallvec::SmallVec;

use super::calls::{Build, build};
use super::resources::{Resources, Role};
use super::selection::{is_instruction, operation};
use super::{Call, DxOp, Stages};

/// Devices clamp a sample's bias to this range, and the validator refuses a constant outside it.
const LOWEST_BIAS: f64 = -16.0;
const HIGHEST_BIAS: f64 = 15.99;

pub(super) fn lower(module: &mut Module, function: Func, freedoms: Freedoms, resources: &mut Resources) -> Result<()> {
    let old = std::mem::take(&mut module.functions[function].body);
    let mut lowering = Instructions { copier: Copier::new(module, &old), resources, freedoms, error: None };
    for value in old.values() {
        lowering.copier.stand_in_for(value);
        let new = lowering.instruction(value).and_then(|new| lowering.error.take().map_or(Ok(new), Err));
        let new = new.map_err(|error| lowering.copier.locate(error))?;
        lowering.copier.set(value, new);
    }
    lowering.copier.builder.finish(function);
    Ok(())
}

struct Instructions<'a> {
    copier: Copier<'a, 'a>,
    resources: &'a mut Resources,
    freedoms: Freedoms,
    /// What went wrong inside [`Algebra::apply`], which cannot fail.
    error: Option<Error>,
}

impl Instructions<'_> {
    fn instruction(&mut self, value: Value) -> Result<Value> {
        let (inst, old) = (self.copier.old[value], self.copier.old.args(value));
        if matches!(inst.op.effect(), Effect::Marker | Effect::Terminator) && !matches!(inst.op, Op::If | Op::Switch) {
            return Ok(self.copier.copy(value));
        }
        let mut args = self.copier.args(value);
        args.iter_mut().for_each(|arg| *arg = self.defined(*arg));
        let is_raw = |this: &Self| this.copier.old.op_of(old[0]) == Some(Op::Offset);
        match inst.op {
            // A vector is only ever taken apart again, by `lane`.
            Op::Construct | Op::Splat | Op::Offset => return Ok(Value::NONE),
            Op::Copy => return Ok(args[0]),
            Op::Extract => return Ok(self.vector_lane(old[0], inst.imm)),
            Op::Load | Op::Store if is_raw(self) => return self.raw_access(value),
            Op::Access => {
                let (space, array) = self.copier.pointee(args[0]);
                if !matches!(space, StorageClass::Function | StorageClass::Workgroup | StorageClass::Private) {
                    return Ok(Value::NONE);
                }
                args[1] = self.in_bounds(args[1], self.copier.module.part_count(array));
            }
            _ if !matches!(inst.op.info().meaning, Meaning::Elsewhere) => {
                return Ok(self.apply(inst.op, inst.ty, inst.imm, &args));
            }
            _ => {}
        }
        if let Some(Call { op, .. }) = Call::of(&inst) {
            let is_derivative = op.info().stages == Stages::Derivatives && args.len() == 1;
            if is_derivative && !args[0].is_local() {
                return Ok(self.copier.bits(inst.ty, 0));
            }
            self.keep_in_range(op, &mut args);
        }
        let new = self.copier.copy_with(value, &args);
        self.copier.body[new].flags = Flags::empty();
        Ok(new)
    }

    /// Replaces the constant arguments that the validator would refuse.
    fn keep_in_range(&mut self, op: DxOp, args: &mut [Value]) {
        match op {
            DxOp::CreateHandle => {
                let resource = self.copier.module.known(args[1]).map(|index| &self.resources.list[index as usize]);
                args[2] = self.in_bounds(args[2], resource.and_then(|resource| resource.count));
            }
            DxOp::SampleBias | DxOp::SampleCmpBias
                if let [.., bias, _] = args
                    && let Some(known) = self.copier.module.known(*bias).map(|bits| Scalar::F32.decode(bits)) =>
            {
                let clamped = if known.is_nan() { 0.0 } else { known.clamp(LOWEST_BIAS, HIGHEST_BIAS) };
                *bias = self.literal(Type::F32, clamped);
            }
            DxOp::QuadReadLaneAt => args[1] = self.in_bounds(args[1], Some(4)),
            _ => {}
        }
    }

    /// Zero in place of an undefined number.
    fn defined(&mut self, value: Value) -> Value {
        match value.as_const() {
            Some(id) if self.copier.module.constants[id] == Constant::Undef && self.type_of(value).is_scalar() => {
                let ty = self.type_of(value);
                self.copier.bits(ty, 0)
            }
            _ => value,
        }
    }

    fn in_bounds(&mut self, index: Value, length: Option<u32>) -> Value {
        match self.copier.module.known(index).zip(length) {
            Some((index, length)) if index >= length.into() => self.copier.u32(0),
            _ if length == Some(1) => self.copier.u32(0),
            _ => index,
        }
    }

    /// A lane of an old value.
    fn vector_lane(&mut self, old: Value, lane: u32) -> Value {
        let part = match self.copier.old.op_of(old) {
            Some(Op::Splat) => self.copier.get(self.copier.old.args(old)[0]),
            Some(Op::Construct) => {
                let (body, module) = (self.copier.old, &self.copier.module);
                let lanes = |&part: &Value| (0..module.type_of(body, part).lanes()).map(move |lane| (part, lane));
                let (part, lane) =
                    body.args(old).iter().flat_map(lanes).nth(lane as usize).expect("a lane of the vector");
                return self.vector_lane(part, lane);
            }
            _ => {
                let vector = self.copier.get(old);
                self.copier.part(vector, lane)
            }
        };
        self.defined(part)
    }

    fn raw_access(&mut self, value: Value) -> Result<Value> {
        let (inst, old) = (self.copier.old[value], self.copier.old.args(value));
        let &[root, bytes] = self.copier.old.args(old[0]) else { unreachable!("an offset has two operands") };
        self.copier.flags = Flags::empty();
        let (handle, bytes) =
            (self.resources.handle(&mut self.copier, root, Role::Data)?.value, self.defined(self.copier.get(bytes)));
        let ty = if inst.op == Op::Load { inst.ty } else { self.copier.module.type_of(self.copier.old, old[1]) };
        let [mask, size] =
            [(1 << ty.lanes()) - 1, ty.scalar().map_or(4, Scalar::bytes)].map(|number| self.copier.u32(number));
        let absent = self.copier.absent();
        if inst.op == Op::Store {
            let [x, y, z, w] =
                [0, 1, 2, 3].map(|lane| if lane < ty.lanes() { self.vector_lane(old[1], lane) } else { absent });
            return Ok(self.copier.call(DxOp::RawBufferStore, ty, &[handle, bytes, absent, x, y, z, w, mask, size]));
        }
        let machine =
            if MemoryFields(inst.imm).must_be_performed() { Op::MachineEffect } else { Op::MachineConvergent };
        let loaded = self.copier.call_as(machine, DxOp::RawBufferLoad, ty, &[handle, bytes, absent, mask, size]);
        Ok(if ty.is_scalar() { self.copier.lane(loaded, 0) } else { loaded })
    }

    /// DXIL takes a field's width modulo 32, where the IR allows a whole word.
    fn bit_field(&mut self, op: Op, args: &[Value]) -> Value {
        let [offset, count] = [2, 1].map(|back| self.copier.coerce(args[args.len() - back], Type::U32));
        let (field, whole) = match op {
            Op::BitInsert => (self.copier.call(DxOp::Bfi, Type::U32, &[count, offset, args[1], args[0]]), args[1]),
            Op::SBitExtract => (self.copier.call(DxOp::Ibfe, Type::U32, &[count, offset, args[0]]), args[0]),
            _ => (self.copier.call(DxOp::Ubfe, Type::U32, &[count, offset, args[0]]), args[0]),
        };
        match self.copier.module.known(count) {
            Some(..32) => field,
            Some(_) => whole,
            None => build!(self.copier, (Select (ULt a 32) b c), count, field, whole),
        }
    }

    /// The validator looks for infinite constants under some functions, so no constant is left under any.
    fn fold(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let number = self.copier.module.constants.as_number(args[0].as_const()?)?;
        let result = evaluate(op, ty, 0, &[&number])?;
        Some(self.constant(&result))
    }

    fn fail(&mut self, ty: Type, error: Error) -> Value {
        self.error.get_or_insert(error);
        self.copier.bits(ty, 0)
    }
}

impl Algebra for Instructions<'_> {
    /// In what this writes, `PRECISE` is the only flag, and means that the driver may not rewrite it.
    fn apply(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Value {
        let operand = self.type_of(args[usize::from(op == Op::Select)]);
        if op.has_float_controls() && FloatControls(imm).rounding().is_some_and(|mode| mode != FPRoundingMode::RTE) {
            return self.fail(ty, error!(Unsupported, "DXIL has no choice of rounding for `{}`", op.name()));
        }
        let needs = if op.info().result == Kind::Bool { Freedoms::FINITE } else { Freedoms::ROUNDING };
        let is_precise = self.copier.flags.contains(Flags::PRECISE) || imm != 0 || !self.freedoms.contains(needs);
        self.copier.flags = if is_precise && operand.is_float() { Flags::PRECISE } else { Flags::empty() };
        let mut args = SmallVec::<Value, 8>::from(args);
        match op {
            Op::Not => return self.term(&const { shirr_ir::term!((Xor a {-1})) }, ty, &args),
            Op::FNeg => return self.term(&const { shirr_ir::term!((FSub {-0.0} a)) }, ty, &args),
            Op::UBitExtract | Op::SBitExtract | Op::BitInsert if ty == Type::U32 => return self.bit_field(op, &args),
            Op::SDot | Op::UDot | Op::DotAdd if (ty, operand) == (Type::U32, Type::U32) => {
                let (is_signed, sum) = (op == Op::SDot || imm != 0, args.get(2).copied().unwrap_or(self.u32(0)));
                let op = if is_signed { DxOp::Dot4AddI8Packed } else { DxOp::Dot4AddU8Packed };
                return self.copier.call(op, ty, &[sum, args[0], args[1]]);
            }
            Op::UConvert | Op::SConvert | Op::FConvert | Op::Bitcast if ty == operand => return args[0],
            Op::Shl | Op::UShr | Op::SShr => args[1] = self.copier.coerce(args[1], ty),
            Op::UDiv | Op::URem | Op::SDiv | Op::SRem if self.copier.module.known(args[1]) == Some(0) => {
                return self.copier.bits(ty, u64::MAX);
            }
            Op::Log2 | Op::Asin | Op::Acos if let Some(folded) = self.fold(op, ty, &args) => return folded,
            _ => {}
        }
        match operation(op, ty, operand) {
            _ if !ty.is_scalar() => None,
            Some(operation) => Some(self.copier.call(operation, operand, &args)),
            None if is_instruction(op) => Some(self.copier.push(op, ty, 0, &args)),
            None => self.expand(op, ty, imm, &args),
        }
        .unwrap_or_else(|| self.fail(ty, error!(Internal, "selection left `{}`, which DXIL lacks", op.name())))
    }

    fn constant(&mut self, number: &Number) -> Value {
        self.copier.constant(number)
    }

    fn type_of(&self, value: Value) -> Type {
        self.copier.type_of(value)
    }
}
