//! Loads and stores at byte offsets: rows of constant buffers, and the widths that raw buffers lack.

use shirr_ir::spirv::{MemoryAccess, StorageClass};
use shirr_ir::{Algebra, MemoryFields, Op, Result, Type, Value, bail};

use super::atomics::Place;
use super::calls::{Build, Values, build};
use super::operations::Lowering;
use super::resources::{Descriptor, Handle, Role};
use super::{Class, DxOp, Source};

/// The bytes of a constant buffer's row.
const ROW: u32 = 16;
/// How many terms of an offset are searched for whole rows.
const MAX_TERMS: u32 = 8;

/// A place in a buffer.
#[derive(Clone, Copy)]
pub(super) struct Address {
    /// The pointer to the buffer, in the old body.
    root: Value,
    pub handle: Handle,
    pub bytes: Value,
}

impl Lowering<'_> {
    /// Where a pointer of the old body leads.
    pub fn address(&mut self, pointer: Value) -> Result<Address> {
        let (root, bytes) = match self.copier.old.matches(pointer, Op::Offset) {
            Some(&[root, bytes]) => (root, self.copier.get(bytes)),
            _ => (pointer, self.copier.u32(0)),
        };
        let handle = self.resources.handle(&mut self.copier, root, Role::Data)?;
        let slot = self.resources.placement(self.copier.module, handle.global).and_then(|found| found.dynamic_offset);
        let (Some(slot), Source::Binding { set, .. }) = (slot, self.resources.list[handle.resource].source) else {
            return Ok(Address { root, handle, bytes });
        };
        let start = self.resources.supplied_word(&mut self.copier, Source::DynamicOffsets { set }, slot)?;
        Ok(Address { root, handle, bytes: self.copier.op(Op::IAdd, &[start, bytes]) })
    }

    pub fn class(&self, handle: Handle) -> Class {
        self.resources.list[handle.resource].register.class
    }

    /// Fails unless the resource can be written.
    pub fn check_writable(&self, handle: Handle) -> Result<()> {
        let resource = &self.resources.list[handle.resource];
        if resource.register.class != Class::Uav {
            bail!(Invalid, "{} is written, but its register {} is read-only", resource.source, resource.register);
        }
        Ok(())
    }

    pub fn buffer_size(&mut self, pointer: Value) -> Result<Value> {
        let handle = self.address(pointer)?.handle;
        if self.class(handle) == Class::Cbv {
            bail!(Unsupported, "DXIL cannot ask for the size of a constant buffer");
        }
        let absent = self.copier.absent();
        let sizes = self.copier.call(DxOp::GetDimensions, Type::VOID, &[handle.value, absent]);
        Ok(self.copier.lane(sizes, 0))
    }

    /// A load or store.
    pub fn buffer_access(&mut self, value: Value) -> Result<Value> {
        let (inst, old) = (self.copier.old[value], self.copier.old.args(value));
        let (address, fields) = (self.address(old[0])?, MemoryFields(inst.imm));
        if fields.must_be_performed() && self.class(address.handle) == Class::Uav {
            self.resources.list[address.handle.resource].coherent = true;
        }
        if inst.op == Op::Load {
            return Ok(self.load(address, inst.ty, fields));
        }
        self.check_writable(address.handle)?;
        self.store(address, self.copier.get(old[1]), fields)?;
        Ok(Value::NONE)
    }

    pub fn load(&mut self, address: Address, ty: Type, fields: MemoryFields) -> Value {
        let (size, is_constant) =
            (ty.scalar().map_or(4, |scalar| scalar.bytes()), self.class(address.handle) == Class::Cbv);
        let alignment = fields.alignment().unwrap_or(size);
        if !is_constant && matches!(size, 2 | 4) {
            return self.raw(address, ty, fields, None);
        }
        if !is_constant && size == 8 {
            let words = self.raw(address, Type::U32.with_lanes(2), fields, None);
            let words = [0, 1].map(|lane| self.copier.lane(words, lane));
            return self.copier.join_words(ty, words);
        }
        let word = |this: &mut Self, ty: Type, skip: u32| {
            if is_constant {
                return this.constant_word(address, ty, skip, alignment);
            }
            let bytes = if alignment >= 4 { address.bytes } else { build!(this.copier, (And a {-4}), address.bytes) };
            this.raw(Address { bytes, ..address }, ty, realigned(fields, alignment.max(4)), None)
        };
        let lane = |lane: u32| {
            let (ty, skip) = (ty.element(), lane * size);
            match size {
                4 => word(self, ty, skip),
                8 => {
                    let words = [skip, skip + 4].map(|skip| word(self, Type::U32, skip));
                    self.copier.join_words(ty, words)
                }
                _ => {
                    let (word, shift) = (word(self, Type::U32, skip), self.bit_in_word(address, skip, alignment));
                    let field = self.copier.op(Op::UShr, &[word, shift]);
                    let field = self.copier.coerce(field, if size == 1 { Type::U8 } else { Type::U16 });
                    self.copier.coerce(field, ty)
                }
            }
        };
        let lanes: Values = (0..ty.lanes()).map(lane).collect();
        self.copier.construct(ty, &lanes)
    }

    fn store(&mut self, address: Address, value: Value, fields: MemoryFields) -> Result<()> {
        let ty = self.copier.type_of(value);
        let stored = match (ty.scalar().map_or(4, |scalar| scalar.bytes()), ty.lanes()) {
            (8, _) => {
                let words = self.copier.split_words(value);
                self.copier.construct(Type::U32.with_lanes(2), &words)
            }
            (1, 4) => {
                let [a, b, c, d] = [0, 1, 2, 3].map(|lane| {
                    let byte = self.copier.part(value, lane);
                    self.copier.coerce(byte, Type::U32)
                });
                build!(self.copier, (Or (Or a (Shl b 8)) (Or (Shl c 16) (Shl d 24))), a, b, c, d)
            }
            (1, _) => return self.store_byte(address, value, fields.alignment().unwrap_or(1)),
            _ => value,
        };
        self.raw(address, self.copier.type_of(stored), fields, Some(stored));
        Ok(())
    }

    /// Other invocations may be writing the word's other bytes, so this takes two atomics.
    fn store_byte(&mut self, address: Address, byte: Value, alignment: u32) -> Result<()> {
        let (shift, byte) = (self.bit_in_word(address, 0, alignment), self.copier.coerce(byte, Type::U32));
        let (word, absent) = (build!(self.copier, (And a {-4}), address.bytes), self.copier.absent());
        let place = Place::Resource(address.handle, [word, absent, absent]);
        let (others, bits) = (build!(self.copier, (Not (Shl 255 a)), shift), self.copier.op(Op::Shl, &[byte, shift]));
        self.modify(place, shirr_ir::Atomic::And, &[others])?;
        self.modify(place, shirr_ir::Atomic::Or, &[bits]).map(drop)
    }

    /// The position within its word of the bit that lies `skip` bytes after an address.
    fn bit_in_word(&mut self, address: Address, skip: u32, alignment: u32) -> Value {
        match self.copier.module.known(address.bytes).or((alignment >= 4).then_some(0)) {
            Some(bytes) => self.copier.u32((bytes as u32).wrapping_add(skip) % 4 * 8),
            None => build!(self.copier, (Shl (And (IAdd a b) 3) 3), address.bytes, self.copier.u32(skip)),
        }
    }

    /// A plain load, or a store of `stored`.
    fn raw(&mut self, address: Address, ty: Type, fields: MemoryFields, stored: Option<Value>) -> Value {
        let (space, root) = (self.space(address.root), self.root(address.root));
        let pointer = self.copier.module.types.pointer(space, ty);
        let pointer = self.copier.push(Op::Offset, pointer, 0, &[root, address.bytes]);
        // The scope of an access that is made available or visible has become its resource's coherence.
        let scoped = (MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE).bits();
        let imm = fields.0 & !scoped | if fields.0 & scoped == 0 { 0 } else { MemoryFields::COHERENT };
        match stored {
            Some(value) => self.copier.statement(Op::Store, imm, &[pointer, value]),
            None => self.copier.push(Op::Load, ty, imm, &[pointer]),
        }
    }

    /// A copy of the pointer to a buffer, which may be one of an array.
    fn root(&mut self, root: Value) -> Value {
        let Ok(Descriptor { global, indices, non_uniform }) =
            Descriptor::find(self.copier.module, self.copier.old, root, Role::Data)
        else {
            return root;
        };
        let base = self.copier.module.address(global).into();
        if indices.is_empty() {
            return base;
        }
        let indices: Values = indices.iter().map(|&index| self.copier.get(index)).collect();
        let element = self.copier.access(base, &indices);
        self.copier.body[element].flags.set(shirr_ir::Flags::NON_UNIFORM, non_uniform);
        element
    }

    /// The word of a constant buffer that holds the byte `skip` bytes after an address.
    fn constant_word(&mut self, address: Address, ty: Type, skip: u32, alignment: u32) -> Value {
        let (zero, known) = (self.copier.u32(0), |value| self.copier.module.known(value).map(|bits| bits as u32));
        let (dynamic, constant) = match (known(address.bytes), self.copier.body.matches(address.bytes, Op::IAdd)) {
            (Some(constant), _) => (zero, constant),
            (_, Some(&[dynamic, last])) if let Some(constant) = known(last) => (dynamic, constant),
            _ => (address.bytes, 0),
        };
        let (rows, within) = match self.whole_rows(dynamic, MAX_TERMS) {
            Some(rows) => (rows, constant.wrapping_add(skip)),
            None if alignment >= ROW => (build!(self.copier, (UShr a 4), address.bytes), skip),
            None => {
                let bytes = build!(self.copier, (IAdd a b), address.bytes, self.copier.u32(skip));
                let row = build!(self.copier, (UShr a 4), bytes);
                let row = self.row(address.handle, ty, row);
                let [a, b, c, d] = [0, 1, 2, 3].map(|lane| self.copier.lane(row, lane));
                let pick = const {
                    shirr_ir::term!((Select (IEq (And x 8) 0) (Select (IEq (And x 4) 0) a b) (Select (IEq (And x 4) 0) c d)))
                };
                return self.copier.term(&pick, ty, &[a, b, c, d, bytes]);
            }
        };
        // The constant is negative for `a[i - 1]`.
        let further = self.copier.u32((within.cast_signed() >> 4).cast_unsigned());
        let row = self.copier.scaled_sum(further, 1, rows);
        let row = self.row(address.handle, ty, row);
        self.copier.lane(row, within % ROW / 4)
    }

    /// A row of a constant buffer. Each load has a handle of its own, and its lanes share the rows read through that.
    fn row(&mut self, handle: Handle, ty: Type, row: Value) -> Value {
        let (body, args) = (&self.copier.body, [handle.value, row]);
        let is_fixed = !row.is_local() && body[handle.value].op == Op::Machine;
        let machine = if is_fixed { Op::Machine } else { Op::MachineGuarded };
        let since_handle = body.values().skip(handle.value.index());
        let read = since_handle.rev().find(|&call| body[call].ty == ty.with_lanes(4) && body.args(call) == args);
        read.unwrap_or_else(|| self.copier.call_as(machine, DxOp::CBufferLoadLegacy, ty, &args))
    }

    /// An offset in rows, if it is a sum of indices whose strides are whole rows.
    fn whole_rows(&mut self, bytes: Value, terms: u32) -> Option<Value> {
        let zero = self.copier.u32(0);
        let Some(op) = self.copier.body.op_of(bytes) else { return (bytes == zero).then_some(zero) };
        let &[a, b] = self.copier.body.args(bytes) else { return None };
        match (op, self.copier.module.known(b)) {
            (Op::IMul, Some(stride)) if stride % u64::from(ROW) == 0 => {
                Some(self.copier.scaled_sum(a, stride as u32 / ROW, zero))
            }
            (Op::IAdd, None) => {
                let terms = terms.checked_sub(1)?;
                let (a, b) = (self.whole_rows(a, terms)?, self.whole_rows(b, 0)?);
                Some(self.copier.op(Op::IAdd, &[a, b]))
            }
            _ => None,
        }
    }
}

fn realigned(fields: MemoryFields, alignment: u32) -> MemoryFields {
    MemoryFields(
        MemoryFields::new(fields.access(), Some(alignment)).0
            | fields.0 & (MemoryFields::COHERENT | MemoryFields::READ_ONLY),
    )
}

/// Whether pointers into this space are byte offsets into a buffer.
pub(super) fn is_buffer(space: StorageClass) -> bool {
    matches!(space, StorageClass::Uniform | StorageClass::PushConstant | StorageClass::StorageBuffer)
}
