//! Pointers as a root and a number of bytes.

use shirr_ir::spirv::{Decoration, StorageClass};
use shirr_ir::{Algebra, Body, Flags, Global, Module, Op, Stored, Type, TypeData, Value, error};

use super::BASE_ALIGNMENT;
use super::survey::{block, qualifiers};
use super::values::{Legalizer, StandIn, Values};

/// How far back through the ops that compute an index its constant term and its low zero bits are sought.
const INDEX_DEPTH: u32 = 6;

/// `root + dynamic + constant`, or in a typed space just `root`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Address {
    pub root: Value,
    pub space: StorageClass,
    pub is_typed: bool,
    pub pointee: Stored,
    /// The bits of `MemoryFields` that the variable and the members on the way ask for.
    pub qualifiers: u32,
    dynamic: Option<Value>,
    constant: u64,
    /// The address is `residue` more than a multiple of `modulus`, which is a power of two.
    modulus: u32,
    residue: u32,
    /// Whether the next index picks a buffer from a descriptor array.
    picks_buffer: bool,
}

impl Address {
    /// The address this many bytes further on.
    pub fn advance(self, bytes: u64, pointee: Stored) -> Self {
        let (constant, residue) = (self.constant.wrapping_add(bytes), self.residue.wrapping_add(bytes as u32));
        Self { pointee, constant, residue, ..self }
    }

    pub fn alignment(&self) -> u32 {
        1 << (self.modulus | self.residue).trailing_zeros()
    }

    /// Takes the input's word for the alignment, where that says more than was proved.
    pub fn assume_aligned(&mut self, alignment: u32) {
        if alignment > self.alignment() {
            (self.modulus, self.residue) = (alignment, 0);
        }
    }
}

/// How many of an integer's lowest bits are surely zero.
pub(super) fn low_zeros(module: &Module, body: &Body, value: Value) -> u32 {
    fn search(module: &Module, body: &Body, value: Value, depth: u32) -> u32 {
        let (Some(op), Some(depth)) = (body.op_of(value), depth.checked_sub(1)) else {
            return module.known(value).map_or(0, u64::trailing_zeros);
        };
        let zeros = |index: usize| search(module, body, body.args(value)[index], depth);
        let fewer = |first: u32, second: usize| if first == 0 { 0 } else { first.min(zeros(second)) };
        match op {
            Op::IAdd | Op::ISub | Op::Or | Op::Xor | Op::UMin | Op::UMax | Op::SMin | Op::SMax => fewer(zeros(0), 1),
            Op::Select => fewer(zeros(1), 2),
            Op::IMul => zeros(0) + zeros(1),
            Op::Shl => zeros(0) + module.known(body.args(value)[1]).map_or(0, |amount| amount.min(64) as u32),
            Op::And => zeros(0).max(zeros(1)),
            Op::UConvert | Op::SConvert | Op::Copy => zeros(0),
            _ => 0,
        }
    }
    search(module, body, value, INDEX_DEPTH)
}

/// An integer as something else plus a constant.
pub(super) fn constant_term(module: &Module, body: &Body, value: Value) -> Option<(Value, i64)> {
    let (op @ (Op::IAdd | Op::ISub | Op::Or), &[a, b]) = (body.op_of(value)?, body.args(value)) else { return None };
    let (rest, term) = if a.is_local() || op == Op::ISub { (a, b) } else { (b, a) };
    let term = body[value].ty.scalar()?.sign_extend(module.known(term)?);
    match op {
        Op::IAdd => Some((rest, term)),
        Op::ISub => Some((rest, term.wrapping_neg())),
        _ => (term > 0 && term.ilog2() < low_zeros(module, body, rest)).then_some((rest, term)),
    }
}

/// Whether this is one of the workgroup blocks that overlap each other.
pub(super) fn is_workgroup_block(module: &Module, global: Global) -> bool {
    let global = &module.globals[global];
    global.space == StorageClass::Workgroup
        && block(module, global).is_some_and(|block| block.decorations.has(Decoration::Block))
        && global.decorations.has(Decoration::Aliased)
}

impl Legalizer<'_, '_, '_, '_> {
    /// Whether `ty` points into a space that has byte addresses.
    #[inline]
    pub fn is_addressed(&self, ty: Type) -> bool {
        !ty.is_numeric()
            && self
                .out
                .module
                .types
                .pointee(ty)
                .is_some_and(|(space, _)| self.shared.target.offset_type(space).is_some())
    }

    fn offset_type(&self, address: &Address) -> Type {
        self.shared.target.offset_type(address.space).unwrap_or(Type::U32)
    }

    /// The stand-in for a pointer of type `ty`.
    pub fn pointer(&mut self, ty: Type, address: Address) -> Value {
        self.addresses.push(address);
        self.add_stand_in(ty, StandIn::Pointer(self.addresses.len() as u32 - 1))
    }

    /// What a pointer stands for.
    pub fn address(&mut self, pointer: Value) -> Address {
        if let Some((_, StandIn::Pointer(index))) = self.stand_in(pointer) {
            return self.addresses[index as usize];
        }
        let (space, pointee) = self.out.pointee(pointer);
        let is_variable = self.out.body.op_of(pointer) == Some(Op::Variable);
        let is_typed = self.shared.target.offset_type(space).is_none();
        let is_buffer = matches!(space, StorageClass::StorageBuffer | StorageClass::PhysicalStorageBuffer);
        let mut address = Address {
            root: pointer,
            space,
            is_typed,
            pointee: pointee.into(),
            qualifiers: if is_buffer || space == StorageClass::Workgroup { self.shared.escaped_qualifiers } else { 0 },
            dynamic: None,
            constant: 0,
            modulus: if is_variable { BASE_ALIGNMENT } else { 1 },
            residue: 0,
            picks_buffer: false,
        };
        let base = if is_typed { self.out.body.base_pointer(pointer) } else { pointer };
        if let Some(global) = self.out.module.as_global(base) {
            let module = &mut *self.out.module;
            let overlapped = self.shared.workgroup_block.filter(|_| !is_typed && is_workgroup_block(module, global));
            address.space = module.globals[global].space;
            if overlapped.is_some() || address.space != space {
                address.root = module.address(overlapped.unwrap_or(global)).into();
            }
            address.qualifiers = self.shared.qualifiers[global];
            address.modulus = BASE_ALIGNMENT;
            address.picks_buffer = matches!(space, StorageClass::Uniform | StorageClass::StorageBuffer)
                && matches!(module.types[pointee], TypeData::Array { .. });
        }
        address
    }

    /// The address of a member, or of an element, column or lane whose index is known.
    pub fn part_address(&mut self, whole: Address, index: u32) -> Address {
        if whole.is_typed {
            let index = self.u32(index);
            return self.index(whole, index);
        }
        let module = &*self.out.module;
        let (offset, pointee) = self.shared.layout.part(module, whole.pointee, index);
        let member = module.types.as_struct(whole.pointee.ty).map(|block| &block.members[index as usize]);
        let qualifiers = whole.qualifiers | member.map_or(0, |member| qualifiers(&member.decorations));
        Address { qualifiers, ..whole.advance(offset, pointee) }
    }

    /// Follows one index of an access chain.
    pub fn index(&mut self, whole: Address, index: Value) -> Address {
        let module = &*self.out.module;
        if whole.is_typed || whole.picks_buffer {
            let root = self.typed_access(whole.root, &[index]);
            let pointee = self.out.pointee(root).1;
            let picks_buffer = whole.picks_buffer && matches!(self.out.module.types[pointee], TypeData::Array { .. });
            Address { root, pointee: pointee.into(), picks_buffer, ..whole }
        } else if module.types.as_struct(whole.pointee.ty).is_some() {
            self.part_address(whole, module.known(index).unwrap_or(0) as u32)
        } else {
            let stride = self.shared.layout.stride(module, whole.pointee);
            let first = self.part_address(whole, 0);
            self.stride_over(first, index, stride)
        }
    }

    /// The address `index` times `stride` bytes further on, where the index is signed.
    pub fn stride_over(&mut self, mut address: Address, mut index: Value, stride: u64) -> Address {
        let (ty, index_type) = (self.offset_type(&address), self.type_of(index));
        let steps =
            |address: Address, count: i64| address.advance((count as u64).wrapping_mul(stride), address.pointee);
        if let Some((bits, scalar)) = self.out.module.known(index).zip(index_type.scalar()) {
            return steps(address, scalar.sign_extend(bits));
        }
        // Widening the rest of an index is exact unless the rest alone overflows. That takes an index near 2^31, which
        // only a physical pointer or elements narrower than a word can have.
        let is_bounded = address.space != StorageClass::PhysicalStorageBuffer && stride >= 4;
        let mut peeled = 0i64;
        for _ in 0..INDEX_DEPTH {
            let Some((rest, term)) = constant_term(self.out.module, &self.out.body, index) else { break };
            peeled = peeled.wrapping_add(term);
            let safe = if is_bounded { -(1 << 30) } else { 0 }..1 << 30;
            if index_type != ty && !(index_type == Type::U32 && safe.contains(&peeled)) {
                break;
            }
            (index, address) = (rest, steps(address, term));
        }
        let zeros = low_zeros(self.out.module, &self.out.body, index) + stride.trailing_zeros();
        address.modulus = address.modulus.min(1 << zeros.min(31));
        let (index, factor) = (self.apply(Op::SConvert, ty, 0, &[index]), self.bits(ty, stride));
        let bytes = if stride == 1 { index } else { self.out.push(Op::IMul, ty, 0, &[index, factor]) };
        address.dynamic = Some(address.dynamic.map_or(bytes, |sum| self.out.push(Op::IAdd, ty, 0, &[sum, bytes])));
        address
    }

    /// One `access` for a typed pointer and further indices.
    pub fn typed_access(&mut self, base: Value, indices: &[Value]) -> Value {
        let mut args = Values::from(self.out.body.matches(base, Op::Access).unwrap_or(&[base]));
        args.extend(indices);
        if args.len() == 1 {
            return base;
        }
        let access = self.out.access(args[0], &args[1..]);
        let inherited = |value: &Value| value.is_local().then(|| self.out.body[*value].flags & Flags::NON_UNIFORM);
        let inherited: Flags = indices.iter().chain([&base]).filter_map(inherited).collect();
        self.out.body[access].flags |= inherited;
        access
    }

    /// Passes the current `NonUniform` on to the `access` that picked the descriptor, if there is one.
    pub fn mark_non_uniform(&mut self, root: Value) {
        if self.out.flags.contains(Flags::NON_UNIFORM) && self.out.body.op_of(root) == Some(Op::Access) {
            self.out.body[root].flags |= Flags::NON_UNIFORM;
        }
    }

    /// The pointer through which to access a `pointee` at an address.
    pub fn pointer_to(&mut self, address: &Address, pointee: Type) -> Value {
        self.mark_non_uniform(address.root);
        if address.is_typed {
            return address.root;
        }
        let ty = self.out.module.types.pointer(address.space, pointee);
        self.offset(address, ty)
    }

    /// The `offset` instruction for an address, as a pointer of type `ty`.
    fn offset(&mut self, address: &Address, ty: Type) -> Value {
        let offset_type = self.offset_type(address);
        let bytes = match address.dynamic {
            Some(dynamic) if address.constant == 0 => dynamic,
            dynamic => {
                let constant = self.bits(offset_type, address.constant);
                dynamic.map_or(constant, |dynamic| self.out.push(Op::IAdd, offset_type, 0, &[dynamic, constant]))
            }
        };
        self.out.push(Op::Offset, ty, 0, &[address.root, bytes])
    }

    /// A pointer as a value of its own, to be passed, chosen or stored. Its type must then tell its whole layout.
    pub fn escape(&mut self, pointer: Value, ty: Type) -> Value {
        let address = self.address(pointer);
        let (layout, module, pointee) = (&self.shared.layout, &*self.out.module, address.pointee);
        let innermost = Stored { ty: module.types.innermost(pointee.ty), ..pointee };
        if layout.stride(module, innermost) != layout.stride(module, innermost.ty) {
            return self.fail(ty, error!(Unsupported, "passing a pointer to a padded or row-major matrix"));
        }
        if module.types.pointee(ty).is_some_and(|(space, _)| space != address.space) {
            return self.fail(ty, error!(Unsupported, "passing a pointer into a `BufferBlock`"));
        }
        let is_root = address.dynamic.is_none() && address.constant == 0 && self.type_of(address.root) == ty;
        if is_root { address.root } else { self.offset(&address, ty) }
    }

    /// The length of the runtime array that is a member of a buffer.
    pub fn array_length(&mut self, buffer: Address, member: u32) -> Value {
        self.mark_non_uniform(buffer.root);
        let array = self.part_address(buffer, member);
        let (ty, stride) =
            (self.offset_type(&buffer), self.shared.layout.stride(self.out.module, array.pointee).max(1));
        let mut bytes = self.out.push(Op::BufferSize, ty, 0, &[buffer.root]);
        if array.constant != 0 {
            let start = self.bits(ty, array.constant);
            let whole = self.op(Op::UMax, &[bytes, start]);
            bytes = self.op(Op::ISub, &[whole, start]);
        }
        let (op, operand) =
            if stride.is_power_of_two() { (Op::UShr, stride.ilog2().into()) } else { (Op::UDiv, stride) };
        let operand = self.bits(ty, operand);
        let count = self.op(op, &[bytes, operand]);
        self.apply(Op::UConvert, Type::U32, 0, &[count])
    }
}
