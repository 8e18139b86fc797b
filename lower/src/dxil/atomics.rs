//! Atomics and barriers.

use shirr_ir::spirv::{MemorySemantics, Scope, StorageClass};
use shirr_ir::{Algebra, Atomic, Flags, MemoryFields, Op, Result, Type, Value, bail};

use super::buffers::is_buffer;
use super::calls::{Build, Values, build};
use super::operations::Lowering;
use super::resources::{Handle, Role};
use super::{Class, DxOp, Stage};

/// The bits of `Barrier`'s argument.
pub(super) const SYNC_GROUP: u32 = 1;
const FENCE_DEVICE: u32 = 2;
const FENCE_UAVS_IN_GROUP: u32 = 4;
const FENCE_SHARED: u32 = 8;

/// The operations of `AtomicBinOp`, by number.
const RESOURCE_OPERATIONS: [Atomic; 9] = {
    use Atomic::*;
    [IAdd, And, Or, Xor, SMin, SMax, UMin, UMax, Exchange]
};

/// What an atomic works on.
#[derive(Clone, Copy)]
pub(super) enum Place {
    /// A UAV, with a byte offset or a texel's coordinates.
    Resource(Handle, [Value; 3]),
    /// An element of a group-shared array.
    Shared(Value),
}

impl Lowering<'_> {
    /// Returns nothing of use.
    pub fn barrier(&mut self, execution: Option<Value>, scope: Value, semantics: Value) -> Value {
        let scope_of = |scope: Value| self.copier.module.known(scope).and_then(|scope| Scope::from_u32(scope as u32));
        let semantics = self.semantics(semantics);
        let in_group = matches!(scope_of(scope), Some(Scope::Workgroup | Scope::Subgroup | Scope::Invocation));
        let mut mode = 0;
        if semantics.intersects(MemorySemantics::UNIFORM_MEMORY | MemorySemantics::IMAGE_MEMORY) {
            mode |= if in_group && self.stage == Stage::Compute { FENCE_UAVS_IN_GROUP } else { FENCE_DEVICE };
        }
        if self.stage == Stage::Compute {
            let waits =
                execution.is_some_and(|scope| !matches!(scope_of(scope), Some(Scope::Subgroup | Scope::Invocation)));
            // DXIL has no wait without a fence.
            if semantics.contains(MemorySemantics::WORKGROUP_MEMORY) || (waits && mode == 0) {
                mode |= FENCE_SHARED;
            }
            mode |= if waits { SYNC_GROUP } else { 0 };
        }
        if mode != 0 {
            let mode = self.copier.u32(mode);
            self.copier.call(DxOp::Barrier, Type::VOID, &[mode]);
        }
        Value::NONE
    }

    fn semantics(&self, semantics: Value) -> MemorySemantics {
        MemorySemantics::from_bits_truncate(self.copier.module.known(semantics).map_or(u32::MAX, |bits| bits as u32))
    }

    /// DXIL's atomics are relaxed, so an ordered one has a fence on the side that it orders.
    pub fn atomic(&mut self, value: Value) -> Result<Value> {
        let (inst, old) = (self.copier.old[value], self.copier.old.args(value));
        let Some(kind) = Atomic::unpack(inst.imm) else { bail!(Invalid, "an unknown atomic") };
        let semantics = self.semantics(old[2]);
        let orders = |side| {
            semantics.intersects(side | MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::SEQUENTIALLY_CONSISTENT)
        };
        if orders(MemorySemantics::RELEASE) {
            self.barrier(None, old[1], old[2]);
        }
        // A compare-exchange has further semantics first.
        let operands: Values = self.copier.args(value)[3 + usize::from(kind == Atomic::CompareExchange)..].into();
        let result = self.relaxed_atomic(old[0], kind, &operands)?;
        if orders(MemorySemantics::ACQUIRE) {
            self.barrier(None, old[1], old[2]);
        }
        Ok(result)
    }

    fn relaxed_atomic(&mut self, pointer: Value, kind: Atomic, operands: &[Value]) -> Result<Value> {
        let (space, ty) = self.pointee(pointer);
        let bits = match ty.signless() {
            Type::U32 | Type::F32 => Type::U32,
            Type::U64 => Type::U64,
            Type::F64 if space != StorageClass::Workgroup => Type::U64,
            _ => bail!(Unsupported, "DXIL has no atomics on {}", self.copier.module.type_name(ty)),
        };
        let place = if is_buffer(space) {
            let (address, absent) = (self.address(pointer)?, self.copier.absent());
            if kind == Atomic::Load && self.class(address.handle) != Class::Uav {
                return Ok(self.load(address, ty.signless(), MemoryFields(0)));
            }
            Place::Resource(address.handle, [address.bytes, absent, absent])
        } else {
            self.texel_or_element(pointer, space)?
        };
        let mut operands: Values = operands.iter().map(|&operand| self.copier.coerce(operand, bits)).collect();
        let kind = match kind {
            Atomic::Store => Atomic::Exchange,
            Atomic::Load => {
                operands.push(self.copier.bits(bits, 0));
                Atomic::Or
            }
            Atomic::ISub => {
                operands[0] = self.copier.op(Op::INeg, &operands[..1]);
                Atomic::IAdd
            }
            _ => kind,
        };
        let before = match kind.combine().filter(|_| matches!(kind, Atomic::FAdd | Atomic::FMin | Atomic::FMax)) {
            Some(combine) => self.exchange_until_done(place, combine, ty, operands[0])?,
            None => self.modify(place, kind, &operands)?,
        };
        Ok(self.copier.coerce(before, ty))
    }

    fn texel_or_element(&mut self, pointer: Value, space: StorageClass) -> Result<Place> {
        match self.copier.old.matches(pointer, Op::TexelPointer) {
            Some(&[image, coordinate, _]) => {
                let handle = self.resources.handle(&mut self.copier, image, Role::Data)?;
                if self.shape(handle).multisampled {
                    bail!(Unsupported, "DXIL has no atomics on multisampled images");
                }
                Ok(Place::Resource(handle, self.coordinates(handle, self.copier.get(coordinate))?))
            }
            _ if space == StorageClass::Workgroup => self.array_element(pointer).map(Place::Shared),
            _ => bail!(Unsupported, "DXIL has no atomics in the {space:?} space"),
        }
    }

    /// An atomic that DXIL has. Those of a compare-exchange are the new value, then the expected one.
    pub fn modify(&mut self, place: Place, kind: Atomic, operands: &[Value]) -> Result<Value> {
        let ty = self.copier.type_of(operands[0]);
        let (handle, [x, y, z]) = match place {
            Place::Resource(handle, coordinates) => (handle, coordinates),
            Place::Shared(pointer) => {
                let [scope, relaxed] = [Scope::Workgroup as u32, 0].map(|number| self.copier.u32(number));
                let fields = &[pointer, scope, relaxed, relaxed][..2 + operands.len()];
                let args: Values = fields.iter().chain(operands).copied().collect();
                return Ok(self.copier.push(Op::Atomic, ty, kind as u32, &args));
            }
        };
        self.check_writable(handle)?;
        Ok(match RESOURCE_OPERATIONS.iter().position(|&other| other == kind) {
            Some(number) => {
                let number = self.copier.u32(number as u32);
                self.copier.call(DxOp::AtomicBinOp, ty, &[handle.value, number, x, y, z, operands[0]])
            }
            None => {
                self.copier.call(DxOp::AtomicCompareExchange, ty, &[handle.value, x, y, z, operands[1], operands[0]])
            }
        })
    }

    /// An atomic on a float, by exchanges of its bits. Returns the bits that it replaced.
    fn exchange_until_done(&mut self, place: Place, combine: Op, float: Type, operand: Value) -> Result<Value> {
        let bits = self.copier.type_of(operand);
        let (operand, guess) = (self.copier.coerce(operand, float), self.copier.bits(bits, 0));
        let retry = self.copier.open(Op::Loop, 0, &[guess]);
        let expected = retry.offset(1);
        let before = self.copier.coerce(expected, float);
        self.copier.flags = Flags::PRECISE;
        let after = self.copier.op(combine, &[before, operand]);
        self.copier.flags = Flags::empty();
        let after = self.copier.coerce(after, bits);
        let found = self.modify(place, Atomic::CompareExchange, &[after, expected])?;
        let done = build!(self.copier, (IEq a b), found, expected);
        self.copier.when(done, |builder| builder.exit(retry, &[found]));
        self.copier.mark(Op::Continue, retry, &[found]);
        Ok(self.copier.end(retry, &[bits])[0])
    }
}
