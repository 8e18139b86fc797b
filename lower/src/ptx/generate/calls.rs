//! Signatures and calls.
//!
//! Only a kernel can name its parameters and its local memory. So a device function takes what it needs of those, and
//! the warp's mask, as further parameters after its own.

use shirr_ir::{Algebra, Func, Global, Scalar, Type, Value};

use super::Generator;
use super::arithmetic::{Reads, data_type};
use super::values::{Address, Lanes, Operands, group};
use crate::ptx::ParameterKind;
use crate::ptx::program::*;

/// The first version of PTX that gives a kernel parameter a generic address.
const GENERIC_PARAMETERS: (u8, u8) = (7, 7);
/// The distance between the parts of a result.
const RESULT_STRIDE: u32 = 8;

/// Something that a function takes from its kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    /// The kernel's parameter at this position; for push constants, their generic address.
    Parameter(usize),
    /// The local address of a `Private` variable.
    Private(Global),
    /// The lanes that make the call together.
    Mask,
}

/// How to call a device function.
#[derive(Clone, Debug)]
pub(super) struct Callee {
    symbol: Symbol,
    pub needs: Vec<Need>,
}

/// The type in which a value of `ty` is passed: parameters cannot be predicates.
fn passed(ty: Type) -> Type {
    if ty.is_bool() { Type::U32 } else { ty.signless() }
}

impl Generator<'_, '_> {
    /// A register that holds `need` from the start of the function.
    pub(super) fn need(&mut self, need: Need) -> Value {
        if let Some(&(_, value)) = self.needs.iter().find(|(other, _)| *other == need) {
            return value;
        }
        let value = self.fresh(if matches!(need, Need::Parameter(_)) { Type::U64 } else { Type::U32 });
        self.needs.push((need, value));
        value
    }

    fn param_access(&self, action: Action, ty: Type) -> Access {
        Access::new(action, Some(Space::Param), data_type(Reads::Bits, self.lane_type(passed(ty))))
    }

    fn read_param(&mut self, ty: Type, symbol: Symbol, offset: u32) -> Value {
        let address = Address { offset: offset as i32, ..Address::of(Space::Param, symbol) };
        let value = self.read(self.param_access(Action::Load, ty), passed(ty), address);
        self.with_predicate(value, ty)
    }

    /// Declares and reads the next parameter of a device function.
    pub(super) fn parameter(&mut self, ty: Type) -> Value {
        let (symbol, shape) = (self.unit.symbol("arg"), Shape::Scalar(self.param_access(Action::Load, ty).ty));
        self.out.parameters.push(Variable { symbol, space: Space::Param, shape });
        self.read_param(ty, symbol, 0)
    }

    /// A place for a result of type `ty`, unless it has no parts.
    pub(super) fn result_variable(&mut self, ty: Type) -> Option<Variable> {
        let count = self.module.part_count(ty).unwrap_or((ty != Type::VOID).into());
        let shape = Shape::Bytes(count * RESULT_STRIDE);
        (count > 0).then(|| Variable { symbol: self.unit.symbol("result"), space: Space::Param, shape })
    }

    pub(super) fn write_result(&mut self, result: Value) {
        let Some(symbol) = self.out.result.as_ref().map(|variable| variable.symbol) else { return };
        for (part, index) in self.parts_of(result).into_iter().zip(0..) {
            let address = Address { offset: index * RESULT_STRIDE as i32, ..Address::of(Space::Param, symbol) };
            let part = self.without_predicate(part);
            self.write(self.param_access(Action::Store, self.type_of(part)), address, part);
        }
    }

    pub(super) fn call(&mut self, value: Value) -> Value {
        let (ty, mut operands) = (self.body[value].ty, Operands::new());
        let Callee { symbol, needs } = self.launch.callees[&Func::from_u32(self.body[value].imm)].clone();
        let mut args: Lanes = self.body.args(value).iter().map(|&arg| self.without_predicate(arg)).collect();
        args.extend(needs.into_iter().map(|need| if need == Need::Mask { self.mask } else { self.need(need) }));
        let result = self.result_variable(ty);
        if let Some(result) = &result {
            group(&mut operands, Brackets::List, [Operand::Symbol(result.symbol)].into_iter());
        }
        operands.push(Operand::Symbol(symbol));
        group(&mut operands, Brackets::List, args.iter().map(|&arg| self.in_register(arg)));
        self.push(Opcode::Call, 0, &operands);

        let Some(result) = result else { return value };
        let count = self.module.part_count(ty).unwrap_or(1);
        let part = |index| {
            let part = self.module.types.part(ty, index).unwrap_or(ty);
            self.read_param(part, result.symbol, index * RESULT_STRIDE)
        };
        let parts: Lanes = (0..count).map(part).collect();
        self.out.locals.push(result);
        self.gather(ty, &parts)
    }

    /// Completes the signature, and puts what loads the function's needs before its code.
    pub(super) fn declare(&mut self, function: Func) {
        let (needs, length) = (std::mem::take(&mut self.needs), self.out.code.len());
        for &(need, register) in &needs {
            let value = if self.is_kernel { self.provide(need) } else { self.parameter(self.type_of(register)) };
            // Nothing else reads `value`, so its one instruction may as well write the register.
            let (value, register) = (self.in_register(value), self.in_register(register));
            let written = self.out.code.last().map_or(0, |last| last.operands.start as usize);
            debug_assert_eq!(self.out.operands[written], value);
            self.out.operands[written] = register;
        }
        self.out.code.rotate_left(length);
        if !self.is_kernel {
            self.out.symbol = self.unit.symbol(self.module.name(self.module.functions[function].name));
            let needs = needs.into_iter().map(|(need, _)| need).collect();
            self.launch.callees.insert(function, Callee { symbol: self.out.symbol, needs });
            return;
        }
        let kernel = self.launch.kernel;
        self.out.symbol = self.unit.exact_symbol(kernel.name.clone());
        self.out.block_size = Some(kernel.block_size);
        for (parameter, &symbol) in kernel.parameters.iter().zip(&self.launch.parameters) {
            let shape = match parameter.kind {
                ParameterKind::PushConstants { size } => Shape::Bytes(size),
                _ => Shape::Scalar(DataType::U64),
            };
            self.out.parameters.push(Variable { symbol, space: Space::Param, shape });
        }
    }

    /// What a kernel has for a need.
    fn provide(&mut self, need: Need) -> Value {
        let index = match need {
            Need::Parameter(index) => index,
            Need::Private(global) => {
                let address = self.private(global);
                return self.integer_address(address);
            }
            Need::Mask => unreachable!("a kernel computes its mask"),
        };
        let symbol = self.launch.parameters[index];
        if !matches!(self.launch.kernel.parameters[index].kind, ParameterKind::PushConstants { .. }) {
            return self.read_param(Scalar::U64.into(), symbol, 0);
        }
        self.unit.program.version = self.unit.program.version.max(GENERIC_PARAMETERS);
        self.compute_from(Computation::new("cvta.param", DataType::U64), Type::U64, &[Operand::Symbol(symbol)])
    }
}
