//! Where each value is held, and how it becomes an operand.

use shirr_ir::{Algebra, Const, Constant, Global, Number, Op, Scalar, Type, Value, error};
use smallvec::SmallVec;

use super::Generator;
use crate::ptx::program::*;

/// The operands of one instruction.
pub(super) type Operands = SmallVec<Operand, 8>;
/// The lanes of one value.
pub(super) type Lanes = SmallVec<Value, 4>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub ty: Type,
    pub held: Held,
}

impl Slot {
    pub(super) fn empty(ty: Type) -> Self {
        Self { ty, held: Held::Known(0) }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Held {
    /// A scalar with these bits, or a composite that is all zero.
    Known(u64),
    /// Above an 8- or 16-bit integer, the word holds junk unless it is `padded` with zeros.
    Register {
        register: Register,
        padded: bool,
    },
    /// A composite whose parts start at this position of [`Generator::parts`].
    Parts(usize),
    Composite(Const),
    Address(Address),
    Resource(Resource),
    /// A region, as its position in [`Generator::targets`].
    Region(usize),
}

/// A pointer whose constant part can go into an address mode.
#[derive(Clone, Copy, Debug)]
pub(super) struct Address {
    /// `None` is a generic address.
    pub space: Option<Space>,
    pub base: Base,
    pub offset: i32,
}

impl Address {
    pub(super) fn of(space: Space, symbol: Symbol) -> Self {
        Self { space: Some(space), base: Base::Symbol(symbol), offset: 0 }
    }

    pub(super) fn operand(self) -> Operand {
        Operand::Address(self.base, self.offset)
    }

    /// The integer type of the address. The windows of the other spaces fit 32 bits.
    pub(super) fn ty(self) -> Type {
        if matches!(self.space, None | Some(Space::Global)) { Type::U64 } else { Type::U32 }
    }
}

/// A global variable, or a handle that was loaded from one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Resource {
    pub global: Global,
    /// The element of a descriptor array, or the lane of a built-in.
    pub index: Option<Value>,
    pub sampler: Option<Global>,
}

/// Appends `members` as one operand.
pub(super) fn group(operands: &mut Operands, brackets: Brackets, members: impl ExactSizeIterator<Item = Operand>) {
    operands.push(Operand::Group(brackets, members.len() as u32));
    operands.extend(members);
}

impl Generator<'_, '_> {
    pub(super) fn slot(&self, value: Value) -> Slot {
        let Some(id) = value.as_const() else { return self.slots[value.index()] };
        let held = match self.module.constants[id] {
            Constant::Scalar(bits) => Held::Known(bits),
            Constant::Composite(_) => Held::Composite(id),
            Constant::Global(global) => Held::Resource(Resource { global, index: None, sampler: None }),
            _ => Held::Known(0),
        };
        Slot { ty: self.module.constants.type_of(id), held }
    }

    /// A new temporary.
    pub(super) fn hold(&mut self, ty: Type, held: Held) -> Value {
        self.slots.push(Slot { ty: ty.signless(), held });
        Value::local(self.slots.len() - 1)
    }

    /// Makes an instruction's value stand for another.
    pub(super) fn bind(&mut self, value: Value, result: Value) {
        self.slots[value.index()].held = self.slot(result).held;
    }

    pub(super) fn zero(&mut self, ty: Type) -> Value {
        self.hold(ty, Held::Known(0))
    }

    pub(super) fn known(&self, value: Value) -> Option<u64> {
        if let Held::Known(bits) = self.slot(value).held { Some(bits) } else { None }
    }

    /// The scalar that holds a lane of `ty`. A pointer is an integer.
    pub(super) fn lane_type(&self, ty: Type) -> Scalar {
        ty.scalar().unwrap_or_else(|| if self.space_of(ty) == Space::Global { Scalar::U64 } else { Scalar::U32 })
    }

    /// The scalar that holds a lane of `value`.
    pub(super) fn scalar(&self, value: Value) -> Scalar {
        self.lane_type(self.type_of(value))
    }

    /// A scalar in a new register that nothing has written yet.
    pub(super) fn fresh(&mut self, ty: Type) -> Value {
        let class = match self.lane_type(ty) {
            Scalar::Bool => Class::Predicate,
            Scalar::F16 => Class::Half,
            scalar if scalar.bits() == 64 => Class::Double,
            _ => Class::Word,
        };
        let register = Register { class, index: self.out.registers[class as usize] };
        self.out.registers[class as usize] += 1;
        self.hold(ty, Held::Register { register, padded: false })
    }

    /// New registers for `count` lanes of `ty`, which are appended to `operands` as a vector or a lone register.
    pub(super) fn fresh_lanes(&mut self, ty: Type, count: u32, operands: &mut Operands) -> Lanes {
        let lanes: Lanes = (0..count).map(|_| self.fresh(ty)).collect();
        self.append_lanes(&lanes, operands);
        lanes
    }

    /// Appends a vector of registers, or a lone register.
    pub(super) fn append_lanes(&mut self, lanes: &[Value], operands: &mut Operands) {
        match *lanes {
            [lane] => operands.push(self.in_register(lane)),
            _ => self.append_vector(lanes, operands),
        }
    }

    /// Appends a vector of registers, even if it has only one.
    pub(super) fn append_vector(&mut self, lanes: &[Value], operands: &mut Operands) {
        group(operands, Brackets::Vector, lanes.iter().map(|&lane| self.in_register(lane)));
    }

    /// A scalar as a register, or as an immediate where PTX has one for its type.
    pub(super) fn source(&mut self, value: Value) -> Operand {
        match (self.known(value), self.scalar(value)) {
            (Some(bits), Scalar::F32) => Operand::Single(bits as u32),
            (Some(bits), Scalar::F64) => Operand::Double(bits),
            (Some(bits), Scalar::U64) => Operand::Integer(bits as i64),
            (Some(bits), scalar) if scalar.is_int() => Operand::Integer((bits as i32).into()),
            _ => self.in_register(value),
        }
    }

    pub(super) fn in_register(&mut self, value: Value) -> Operand {
        Operand::Register(self.register(value))
    }

    /// The register that holds a scalar or pointer, which is loaded now if need be.
    pub(super) fn register(&mut self, value: Value) -> Register {
        let Slot { ty, held } = self.slot(value);
        let copy = match held {
            Held::Register { register, .. } => return register,
            Held::Address(_) | Held::Resource(_) if self.module.types.pointee(ty).is_some() => {
                let address = self.address(value);
                self.integer_address(address)
            }
            _ => {
                if !matches!(held, Held::Known(_)) {
                    self.fail(error!(Unsupported, "PTX cannot choose among images or samplers at run time"));
                }
                let copy = self.fresh(ty);
                let bits = self.known(value).unwrap_or(0);
                let known = self.hold(ty, Held::Known(bits));
                self.assign(copy, known);
                copy
            }
        };
        self.register(copy)
    }

    /// Writes the register of `target`, which came from [`Self::fresh`].
    pub(super) fn assign(&mut self, target: Value, value: Value) {
        let source = match (self.known(value), self.scalar(value)) {
            (Some(bits), Scalar::Bool | Scalar::F16) => Operand::Integer(bits as i64),
            _ => self.source(value),
        };
        let target = self.register(target);
        if source != Operand::Register(target) {
            let mov = Computation::new("mov", target.class.data_type());
            self.push(Opcode::Compute(mov), 1, &[Operand::Register(target), source]);
        }
    }

    /// A copy in a register of its own.
    pub(super) fn copy(&mut self, value: Value) -> Value {
        let copy = self.fresh(self.type_of(value));
        self.assign(copy, value);
        copy
    }

    /// The result of an instruction on scalars.
    pub(super) fn compute(&mut self, computation: Computation, ty: Type, args: &[Value]) -> Value {
        let sources: Operands = args.iter().map(|&arg| self.source(arg)).collect();
        self.compute_from(computation, ty, &sources)
    }

    /// The result of an instruction on any operands.
    pub(super) fn compute_from(&mut self, computation: Computation, ty: Type, sources: &[Operand]) -> Value {
        let result = self.fresh(ty);
        let mut operands = Operands::from([self.in_register(result)]);
        operands.extend(sources);
        self.push(Opcode::Compute(computation), 1, &operands);
        result
    }

    pub(super) fn special(&mut self, special: Special) -> Value {
        self.compute_from(Computation::new("mov", DataType::U32), Type::U32, &[Operand::Special(special)])
    }

    /// `op` of an integer and a constant.
    pub(super) fn with(&mut self, op: Op, value: Value, bits: u64) -> Value {
        let constant = self.bits(self.type_of(value), bits);
        self.op(op, &[value, constant])
    }

    /// A composite of these parts. A scalar or pointer is its own one part.
    pub(super) fn gather(&mut self, ty: Type, parts: &[Value]) -> Value {
        if !self.is_composite(ty) {
            return parts[0];
        }
        self.parts.extend_from_slice(parts);
        self.hold(ty, Held::Parts(self.parts.len() - parts.len()))
    }

    fn is_composite(&self, ty: Type) -> bool {
        !ty.is_scalar() && self.module.part_count(ty).is_some()
    }

    pub(super) fn part(&mut self, value: Value, index: u32) -> Value {
        let Slot { ty, held } = self.slot(value);
        match (held, self.module.types.part(ty, index)) {
            (Held::Parts(first), _) => self.parts[first + index as usize],
            (Held::Composite(id), _) if let Constant::Composite(parts) = &self.module.constants[id] => {
                parts[index as usize].into()
            }
            (_, Some(part)) => self.zero(part),
            (_, None) => value,
        }
    }

    /// The parts of a composite. A scalar or pointer is its own one part.
    pub(super) fn parts_of(&mut self, value: Value) -> Lanes {
        let count = self.module.part_count(self.type_of(value)).unwrap_or(1);
        (0..count).map(|index| self.part(value, index)).collect()
    }
}

impl Algebra for Generator<'_, '_> {
    fn apply(&mut self, op: Op, ty: Type, imm: u32, args: &[Value]) -> Value {
        match op {
            Op::Copy => args[0],
            Op::Extract => self.part(args[0], imm),
            Op::Splat => self.gather(ty, &[args[0]; 4][..ty.lanes() as usize]),
            Op::Construct if ty.is_vector() => {
                let lanes: Lanes = args.iter().flat_map(|&arg| self.parts_of(arg)).collect();
                self.gather(ty, &lanes)
            }
            Op::Construct => self.gather(ty, args),
            _ if ty.is_vector() && op.is(shirr_ir::Traits::LANEWISE) => {
                let lane = |lane| {
                    let args: Lanes = args.iter().map(|&arg| self.part(arg, lane)).collect();
                    self.apply(op, ty.element(), imm, &args)
                };
                let lanes: Lanes = (0..ty.lanes()).map(lane).collect();
                self.gather(ty, &lanes)
            }
            _ => self.arithmetic(op, ty, imm, args),
        }
    }

    fn constant(&mut self, number: &Number) -> Value {
        let lanes: Lanes =
            number.lanes().iter().map(|&bits| self.hold(number.ty.element(), Held::Known(bits))).collect();
        self.gather(number.ty, &lanes)
    }

    fn type_of(&self, value: Value) -> Type {
        value.as_const().map_or_else(|| self.slots[value.index()].ty, |id| self.module.constants.type_of(id))
    }
}
