//! Loads and stores of any type, as those of scalars and of the vectors that the target can move.

use shirr_ir::spirv::MemoryAccess;
use shirr_ir::{Algebra, Constant, MemoryFields, Op, Scalar, Term, Type, TypeData, Value, term};

use super::BASE_ALIGNMENT;
use super::address::Address;
use super::values::{Legalizer, StandIn, Values};

/// An array of more bytes than this is copied or zeroed by a loop.
const LOOP_BYTES: u64 = 256;
/// A loaded aggregate of more bytes than this is kept in a local variable, and not as scalars.
const REGISTER_BYTES: u64 = 4096;

const AS_BOOL: Term = term!((INe a 0));
const AS_WORD: Term = term!((Select a 1 0));

/// The scope operand of a load or store, if it has one.
type Scope<'a> = &'a [Value];

impl Legalizer<'_, '_, '_, '_> {
    /// The address that a load or store uses, with what its own fields add.
    fn accessed(&mut self, pointer: Value, fields: MemoryFields) -> Address {
        let mut address = self.address(pointer);
        address.qualifiers |= (fields.access() - MemoryAccess::ALIGNED).bits();
        address.assume_aligned(fields.alignment().unwrap_or(1));
        address
    }

    fn size(&self, address: &Address) -> u64 {
        if address.pointee.ty.is_numeric() { 0 } else { self.shared.layout.size(self.out.module, address.pointee) }
    }

    /// Lowers a `load`. `is_copied` tells whether its only use is a store that may read it part by part.
    pub fn load(&mut self, fields: MemoryFields, args: &[Value], is_copied: impl FnOnce(&Self) -> bool) -> Value {
        let address = self.accessed(args[0], fields);
        let size = self.size(&address);
        if size <= LOOP_BYTES || args.len() > 1 {
            self.read(address, &args[1..])
        } else if is_copied(self) {
            self.contents(address)
        } else if size <= REGISTER_BYTES {
            self.read(address, &[])
        } else {
            let (contents, variable) = (self.contents(address), self.out.variable(address.pointee.ty));
            let snapshot = self.address(variable);
            self.write(snapshot, contents, &[]);
            self.contents(snapshot)
        }
    }

    /// What lies at an address that nothing writes before the value's last use. A large aggregate is not loaded yet.
    pub fn contents(&mut self, address: Address) -> Value {
        if self.size(&address) <= LOOP_BYTES {
            return self.read(address, &[]);
        }
        self.addresses.push(address);
        self.add_stand_in(address.pointee.ty, StandIn::InMemory(self.addresses.len() as u32 - 1))
    }

    fn read(&mut self, address: Address, scope: Scope) -> Value {
        let ty = address.pointee.ty;
        if !ty.is_numeric() {
            let parts = self.tabulate(ty, |this, index, _| {
                let part = this.part_address(address, index);
                this.read(part, scope)
            });
            return parts.unwrap_or_else(|| self.access(Op::Load, &address, ty, scope));
        }
        let mut lanes = Values::new();
        while lanes.len() < ty.lanes() as usize {
            let (start, piece) = self.piece(address, lanes.len() as u32);
            let loaded = self.access(Op::Load, &start, piece, scope);
            for lane in 0..piece.lanes() {
                let lane = self.out.lane(loaded, lane);
                lanes.push(if ty.is_bool() == piece.is_bool() {
                    lane
                } else {
                    self.term(&AS_BOOL, Type::BOOL, &[lane])
                });
            }
        }
        if ty.is_scalar() { lanes[0] } else { self.composite(ty, &lanes) }
    }

    /// Lowers a `store`.
    pub fn store(&mut self, fields: MemoryFields, args: &[Value]) {
        let address = self.accessed(args[0], fields);
        // The one store to a table is what gave it its contents.
        if address.qualifiers & MemoryFields::READ_ONLY == 0 {
            self.write(address, args[1], &args[2..]);
        }
    }

    fn write(&mut self, address: Address, value: Value, scope: Scope) {
        let ty = address.pointee.ty;
        let is_undefined = value.as_const().is_some_and(|id| self.out.module.constants[id] == Constant::Undef);
        if is_undefined && !MemoryFields(address.qualifiers).must_be_performed() {
            return;
        }
        if ty.is_numeric() {
            return self.write_lanes(address, value, scope);
        }
        if self.write_by_loop(address, value, scope).is_some() {
            return;
        }
        let Some(count) = self.count_parts(ty) else {
            let value = self.materialize(value);
            self.access(Op::Store, &address, ty, &operands(value, scope));
            return;
        };
        for index in 0..count {
            let (part, address) = (self.part(value, index), self.part_address(address, index));
            self.write(address, part, scope);
        }
    }

    /// Copies or zeroes a large array; `None` if this is anything else.
    fn write_by_loop(&mut self, address: Address, value: Value, scope: Scope) -> Option<()> {
        let module = &*self.out.module;
        let TypeData::Array { element, .. } = module.types[address.pointee.ty] else { return None };
        let count = module.part_count(address.pointee.ty).filter(|&count| count > 1)?;
        let source = match self.stand_in(value) {
            Some((_, StandIn::InMemory(source))) => Some(self.addresses[source as usize]),
            _ if module.constants[value.as_const()?] == Constant::Zero && self.size(&address) > LOOP_BYTES => None,
            _ => return None,
        };
        let [first, step, count] = [0, 1, count].map(|number| self.u32(number));
        let region = self.out.open(Op::Loop, 0, &[first]);
        let index = region.offset(1);
        let value = match source.map(|source| self.index(source, index)) {
            Some(source) => self.contents(source),
            None => self.out.module.constants.zero(element).into(),
        };
        let destination = self.index(address, index);
        self.write(destination, value, scope);
        let next = self.out.op(Op::IAdd, &[index, step]);
        let is_done = self.out.op(Op::ULe, &[count, next]);
        self.out.when(is_done, |builder| builder.exit(region, &[]));
        self.out.mark(Op::Continue, region, &[next]);
        self.out.end(region, &[]);
        Some(())
    }

    fn write_lanes(&mut self, address: Address, mut value: Value, scope: Scope) {
        let ty = address.pointee.ty;
        if ty.is_bool() && !address.is_typed {
            value = self.term(&AS_WORD, ty.with_scalar(Scalar::U32), &[value]);
        }
        let mut done = 0;
        while done < ty.lanes() {
            let (start, piece) = self.piece(address, done);
            let lanes: Values = (done..done + piece.lanes()).map(|lane| self.lane(value, lane)).collect();
            let whole = self.construct(piece, &lanes);
            let whole = self.materialize(whole);
            self.access(Op::Store, &start, piece, &operands(whole, scope));
            done += piece.lanes();
        }
    }

    /// The widest access that starts at this lane of a scalar or vector.
    fn piece(&mut self, address: Address, lane: u32) -> (Address, Type) {
        let ty = address.pointee.ty.signless();
        if address.is_typed {
            let is_whole = ty.is_scalar() || self.shared.target.can_access(address.space, ty, BASE_ALIGNMENT);
            return if is_whole { (address, ty) } else { (self.part_address(address, lane), ty.element()) };
        }
        let scalar = ty.scalar().filter(|&scalar| scalar != Scalar::Bool).unwrap_or(Scalar::U32);
        let mut start = if ty.is_vector() { self.part_address(address, lane) } else { address };
        start.assume_aligned(scalar.bytes());
        let most = if address.pointee.row_major { 1 } else { ty.lanes() - lane };
        let mut vectors = (2..=most).rev().map(|lanes| Type::vector(scalar, lanes));
        let widest = vectors.find(|&vector| self.shared.target.can_access(start.space, vector, start.alignment()));
        (start, widest.unwrap_or(scalar.into()))
    }

    /// One legal load or store of a `ty`.
    fn access(&mut self, op: Op, address: &Address, ty: Type, rest: &[Value]) -> Value {
        let pointer = self.pointer_to(address, ty);
        let alignment =
            if ty.is_numeric() { address.alignment() } else { address.alignment().max(Scalar::U64.bytes()) };
        let mut fields =
            MemoryFields::new(MemoryAccess::NONE, (!address.is_typed).then_some(alignment)).0 | address.qualifiers;
        if MemoryFields(fields).must_be_performed() {
            fields &= !MemoryFields::READ_ONLY;
        }
        self.out.push(op, if op == Op::Load { ty } else { Type::VOID }, fields, &operands(pointer, rest))
    }
}

fn operands(first: Value, rest: &[Value]) -> Values {
    [first].iter().chain(rest).copied().collect()
}
