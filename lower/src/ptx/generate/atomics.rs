//! Atomics, barriers and fences.

use shirr_ir::spirv::{self, MemorySemantics};
use shirr_ir::{Algebra, Atomic, Op, Result, Scalar, Type, Value, bail, error};

use super::Generator;
use super::arithmetic::{Reads, data_type};
use super::memory::stored_type;
use super::values::{Address, Lanes, Operands};
use crate::ptx::program::*;

/// How an atomic changes memory and reads its operand, if PTX has it. A subtraction adds the negated operand.
pub(super) fn update(atomic: Atomic, scalar: Scalar) -> Option<(Update, DataType)> {
    let (update, reads) = match atomic {
        Atomic::FAdd if scalar == Scalar::F16 => return Some((Update::AddHalf, DataType::F16)),
        _ if scalar.bits() < 32 => return None,
        Atomic::Exchange => (Update::Exchange, Reads::Bits),
        Atomic::CompareExchange => (Update::CompareExchange, Reads::Bits),
        Atomic::IAdd | Atomic::ISub | Atomic::FAdd => (Update::Add, Reads::Unsigned),
        Atomic::SMin => (Update::Min, Reads::Signed),
        Atomic::UMin => (Update::Min, Reads::Unsigned),
        Atomic::SMax => (Update::Max, Reads::Signed),
        Atomic::UMax => (Update::Max, Reads::Unsigned),
        Atomic::And => (Update::And, Reads::Bits),
        Atomic::Or => (Update::Or, Reads::Bits),
        Atomic::Xor => (Update::Xor, Reads::Bits),
        Atomic::Load | Atomic::Store | Atomic::FMin | Atomic::FMax => return None,
    };
    Some((update, data_type(reads, scalar)))
}

impl Generator<'_, '_> {
    pub(super) fn spirv_scope(&self, scope: Value) -> Option<spirv::Scope> {
        spirv::Scope::from_u32(self.known(scope)? as u32)
    }

    /// The narrowest scope that holds a SPIR-V one.
    pub(super) fn scope(&self, scope: Value) -> Scope {
        match self.spirv_scope(scope) {
            Some(spirv::Scope::Invocation | spirv::Scope::Subgroup | spirv::Scope::Workgroup) => Scope::Block,
            Some(spirv::Scope::CrossDevice) => Scope::System,
            _ => Scope::Device,
        }
    }

    fn semantics(&self, semantics: Value) -> MemorySemantics {
        self.known(semantics).map_or(MemorySemantics::all(), |bits| MemorySemantics::from_bits_truncate(bits as u32))
    }

    /// Whether these semantics acquire, and whether they release.
    pub(super) fn ordering(&self, semantics: Value) -> (bool, bool) {
        let both = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::SEQUENTIALLY_CONSISTENT;
        let has = |one| self.semantics(semantics).intersects(both | one);
        (has(MemorySemantics::ACQUIRE), has(MemorySemantics::RELEASE))
    }

    pub(super) fn atomic(&mut self, value: Value) -> Result<Value> {
        let (inst, args) = (self.body[value], self.body.args(value));
        let atomic = Atomic::unpack(inst.imm).ok_or_else(|| error!(Internal, "an unknown atomic"))?;
        let operands: Lanes = match (atomic, &args[3..]) {
            (Atomic::CompareExchange, &[_, new, expected]) => [expected, new].into(),
            (Atomic::ISub, &[amount]) => [self.op(Op::INeg, &[amount])].into(),
            (_, rest) => rest.into(),
        };
        if let Some(texel) = self.body.matches(args[0], Op::TexelPointer) {
            return self.image_atomic(value, atomic, texel, &operands);
        }
        let ty = operands.first().map_or(inst.ty, |&operand| self.type_of(operand));
        if !ty.is_scalar() {
            bail!(Unsupported, "PTX has atomics only on scalars");
        }
        let (address, scalar) = (self.address(args[0]), self.lane_type(ty));
        let plain = self.ordered_access(atomic, args, address, stored_type(scalar))?;
        Ok(match (atomic, update(atomic, scalar)) {
            (Atomic::Load, _) => self.read(Access { action: Action::Load, ..plain }, ty, address),
            (Atomic::Store, _) => {
                self.write(Access { action: Action::Store, ..plain }, address, operands[0]);
                value
            }
            (_, Some((update, ty))) => {
                let access = Access { update: Some(update), ty, ..plain };
                let replaces = matches!(update, Update::Exchange | Update::CompareExchange);
                if replaces
                    || matches!(access.order, Some(Order::Acquire | Order::AcquireRelease))
                    || self.is_used(value)
                {
                    return Ok(self.modify(access, address, &operands));
                }
                self.write(Access { action: Action::Reduce, ..access }, address, operands[0]);
                value
            }
            (_, None) if let Some(combine) = atomic.combine().filter(|_| scalar.bits() >= 32) => {
                let swap = Access { ty: data_type(Reads::Bits, scalar), ..plain };
                self.swap_until_stable(swap, address, combine, operands[0])
            }
            _ => bail!(Unsupported, "PTX has no atomic {atomic:?} on {}-bit values", scalar.bits()),
        })
    }

    /// An `atom` with the scope and the order that an atomic's operands ask for.
    fn ordered_access(&self, atomic: Atomic, args: &[Value], address: Address, ty: DataType) -> Result<Access> {
        let scope = match address.space {
            Some(Space::Global) => self.scope(args[1]),
            Some(Space::Shared) => Scope::Block,
            _ => bail!(Unsupported, "PTX has atomics only on buffers and workgroup memory"),
        };
        let order = match self.ordering(args[2]) {
            (true, true) if !matches!(atomic, Atomic::Load | Atomic::Store) => Order::AcquireRelease,
            (true, _) if atomic != Atomic::Store => Order::Acquire,
            (_, true) if atomic != Atomic::Load => Order::Release,
            _ => Order::Relaxed,
        };
        Ok(Access { order: Some(order), scope: Some(scope), ..Access::new(Action::Atomic, address.space, ty) })
    }

    /// An `atom`, and the old contents.
    fn modify(&mut self, access: Access, address: Address, args: &[Value]) -> Value {
        let old = self.fresh(self.type_of(args[0]));
        let mut operands = Operands::from([self.in_register(old), address.operand()]);
        operands.extend(args.iter().map(|&arg| self.source(arg)));
        self.push(Opcode::Memory(access), 1, &operands);
        old
    }

    /// Combines memory with `operand` in a loop of compare-and-swaps, and gives the old contents.
    fn swap_until_stable(&mut self, swap: Access, address: Address, combine: Op, operand: Value) -> Value {
        let (ty, bits) = (self.type_of(operand), Type::from(self.scalar(operand).unsigned()));
        let guess = self.read(Access { action: Action::Load, order: Some(Order::Relaxed), ..swap }, bits, address);
        let retry = self.label();
        self.place(retry);
        let old = self.reinterpret(guess, ty);
        let new = self.op(combine, &[old, operand]);
        let found = self.modify(Access { update: Some(Update::CompareExchange), ..swap }, address, &[guess, new]);
        let changed = self.op(Op::INe, &[found, guess]);
        self.assign(guess, found);
        self.branch_if(changed, true, retry);
        old
    }

    /// A `barrier` or a `fence`.
    pub(super) fn synchronize(&mut self, value: Value) -> Result<()> {
        let (execution, &[scope, semantics]) = self.body.args(value).split_last_chunk().expect("scope and semantics");
        let device_memory = MemorySemantics::UNIFORM_MEMORY | MemorySemantics::IMAGE_MEMORY;
        let ordered = self.semantics(semantics);
        // Only the block sees its shared memory, whatever scope is named.
        let reach = match self.spirv_scope(scope) {
            Some(spirv::Scope::Invocation) => None,
            _ if ordered.intersects(device_memory) => Some(self.scope(scope)),
            _ => ordered.contains(MemorySemantics::WORKGROUP_MEMORY).then_some(Scope::Block),
        };
        let (covered, barrier) = match execution.first().map(|&execution| self.spirv_scope(execution)) {
            None => (self.is_block_barrier(value.offset(1)), None),
            Some(Some(spirv::Scope::Workgroup)) => (true, Some((false, self.zero(Type::U32)))),
            Some(Some(spirv::Scope::Subgroup)) => {
                (self.spirv_scope(scope) == Some(spirv::Scope::Subgroup), Some((true, self.mask)))
            }
            Some(_) => bail!(Unsupported, "PTX has barriers only for a workgroup or a subgroup"),
        };
        // A barrier already orders memory among the threads that it waits for.
        if let Some(reach) = reach.filter(|&reach| !covered || reach != Scope::Block) {
            self.push(Opcode::Fence(reach), 0, &[]);
        }
        if let Some((warp, members)) = barrier {
            let members = self.source(members);
            self.push(Opcode::Barrier { warp }, 0, &[members]);
        }
        Ok(())
    }

    fn is_block_barrier(&self, value: Value) -> bool {
        self.body
            .matches(value, Op::Barrier)
            .is_some_and(|args| self.spirv_scope(args[0]) == Some(spirv::Scope::Workgroup))
    }
}
