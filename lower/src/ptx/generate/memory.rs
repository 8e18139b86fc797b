//! Addresses, loads and stores.

use shirr_ir::spirv::{MemoryAccess, StorageClass};
use shirr_ir::{Algebra, MemoryFields, Op, Result, Scalar, Type, Value};

use super::Generator;
use super::arithmetic::{Reads, data_type};
use super::conversions::exact_type;
use super::values::{Address, Held, Lanes, Operands};
use crate::ptx::program::*;

/// How many of the latest address sums are searched for one to reuse.
const RECENT_SUMS: usize = 8;

/// The type that loads and stores state for a scalar.
pub(super) fn stored_type(scalar: Scalar) -> DataType {
    if scalar == Scalar::F16 { DataType::B16 } else { exact_type(scalar, false) }
}

impl Generator<'_, '_> {
    /// Where a pointer points. A 64-bit integer points into global memory.
    pub(super) fn address(&mut self, pointer: Value) -> Address {
        let space = self.space_of(self.type_of(pointer));
        match self.slot(pointer).held {
            Held::Address(address) => address,
            Held::Resource(resource) => self.global_address(resource).unwrap_or_else(|error| {
                self.fail(error);
                Address::of(space, Symbol::default())
            }),
            _ => Address { space: Some(space), base: Base::Register(self.register(pointer)), offset: 0 },
        }
    }

    /// An address as an integer in a register.
    pub(super) fn integer_address(&mut self, address: Address) -> Value {
        let ty = address.ty();
        let base = match address.base {
            Base::Register(register) => self.hold(ty, Held::Register { register, padded: false }),
            Base::Symbol(symbol) => {
                let mov = Computation::new("mov", data_type(Reads::Unsigned, self.lane_type(ty)));
                self.compute_from(mov, ty, &[Operand::Symbol(symbol)])
            }
        };
        if address.offset == 0 { base } else { self.with(Op::IAdd, base, i64::from(address.offset) as u64) }
    }

    /// A pointer `bytes` past `root`, with as much as possible left to the address mode.
    pub(super) fn offset(&mut self, ty: Type, root: Value, bytes: Value) -> Value {
        let mut address = self.address(root);
        let (variable, constant) = self.split_constant(bytes);
        let variable = match i32::try_from(constant).ok().and_then(|constant| constant.checked_add(address.offset)) {
            Some(offset) => {
                address.offset = offset;
                variable
            }
            None => Some(bytes),
        };
        if let Some(variable) = variable {
            address.base = self.sum(root, address, variable);
        }
        self.hold(ty, Held::Address(address))
    }

    /// The base of `root`'s address plus `bytes`. Neighbouring accesses often share it.
    fn sum(&mut self, root: Value, address: Address, bytes: Value) -> Base {
        if let Some(&(_, sum)) = self.sums.iter().rev().take(RECENT_SUMS).find(|(terms, _)| *terms == [root, bytes]) {
            return sum;
        }
        let terms = [self.integer_address(Address { offset: 0, ..address }), self.resize(bytes, address.ty(), true)];
        let sum = self.op(Op::IAdd, &terms);
        let sum = Base::Register(self.register(sum));
        self.sums.push(([root, bytes], sum));
        sum
    }

    /// An integer as the sum of a variable and a constant.
    fn split_constant(&mut self, bytes: Value) -> (Option<Value>, i64) {
        let (body, scalar) = (self.body, self.scalar(bytes));
        let (variable, constant) =
            match (self.known(bytes), body.matches(bytes, Op::IAdd), body.matches(bytes, Op::IMad)) {
                (Some(bits), ..) => (None, bits),
                (_, Some(&[a, b]), _) if let Some(bits) = self.known(b) => (Some(a), bits),
                (_, Some(&[a, b]), _) if let Some(bits) = self.known(a) => (Some(b), bits),
                (_, _, Some(&[a, b, c])) if let Some(bits) = self.known(c) => (Some(self.op(Op::IMul, &[a, b])), bits),
                _ => (Some(bytes), 0),
            };
        (variable, scalar.sign_extend(constant))
    }

    pub(super) fn load(&mut self, value: Value) -> Result<Value> {
        let (ty, pointer) = (self.body[value].ty, self.body.args(value)[0]);
        let class = self.module.types.pointee(self.type_of(pointer)).map(|(class, _)| class);
        match class {
            Some(StorageClass::Input) => return self.built_in(self.resource_of(pointer)?, ty),
            Some(StorageClass::UniformConstant) => return self.resource_of(pointer).map(|_| pointer),
            _ => {}
        }
        let address = self.address(pointer);
        let mut access = self.access(Action::Load, value, address, ty);
        if self.body[value].imm & MemoryFields::READ_ONLY != 0
            && (access.order, access.space) == (None, Some(Space::Global))
        {
            let is_fixed = |args: &[Value]| args.iter().all(|arg| !arg.is_local());
            if class == Some(StorageClass::Uniform) && self.body.matches(pointer, Op::Offset).is_some_and(is_fixed) {
                (access.action, access.cache) = (Action::LoadUniform, None);
            } else {
                access.cache = Some(Cache::ReadOnly);
            }
        }
        Ok(self.read(access, ty, address))
    }

    pub(super) fn store(&mut self, value: Value) -> Value {
        let (pointer, contents) = (self.body.args(value)[0], self.body.args(value)[1]);
        let address = self.address(pointer);
        let access = self.access(Action::Store, value, address, self.type_of(contents));
        self.write(access, address, contents);
        value
    }

    /// The fields of a load or store, from its [`MemoryFields`].
    fn access(&self, action: Action, value: Value, address: Address, ty: Type) -> Access {
        let fields = MemoryFields(self.body[value].imm);
        let mut access = Access::new(action, address.space, stored_type(self.lane_type(ty)));
        access.lanes = ty.lanes() as u8;
        // No other thread can tell how the other spaces are accessed.
        let Some(space @ (Space::Global | Space::Shared)) = address.space else { return access };
        if fields.access().contains(MemoryAccess::VOLATILE) {
            access.order = Some(Order::Volatile);
        } else if fields.must_be_performed() {
            let stated = self.body.args(value).get(if action == Action::Load { 1 } else { 2 });
            let scope = stated.map_or(Scope::Device, |&scope| self.scope(scope));
            (access.order, access.scope) =
                (Some(Order::Relaxed), Some(if space == Space::Shared { Scope::Block } else { scope }));
        } else if fields.access().contains(MemoryAccess::NONTEMPORAL) && space == Space::Global {
            access.cache = Some(Cache::Streaming);
        }
        access
    }

    /// Loads a scalar or vector.
    pub(super) fn read(&mut self, access: Access, ty: Type, address: Address) -> Value {
        let mut operands = Operands::new();
        let lanes = self.fresh_lanes(ty.element(), ty.lanes(), &mut operands);
        operands.push(address.operand());
        self.push(Opcode::Memory(access), operands.len() - 1, &operands);
        let extends = matches!(access.ty, DataType::U8 | DataType::U16);
        let lanes: Lanes = lanes.iter().map(|&lane| if extends { self.mark_padded(lane) } else { lane }).collect();
        self.gather(ty, &lanes)
    }

    /// Stores a scalar or vector.
    pub(super) fn write(&mut self, access: Access, address: Address, contents: Value) {
        let (lanes, mut operands) = (self.parts_of(contents), Operands::from([address.operand()]));
        self.append_lanes(&lanes, &mut operands);
        self.push(Opcode::Memory(access), 0, &operands);
    }
}
