//! Where variables live: in shared, local or constant memory, or behind a kernel parameter.

use hashbrown::{HashMap, HashSet};
use shirr_ir::spirv::StorageClass;
use shirr_ir::{Algebra, Global, GlobalVariable, Op, Result, Type, Value, bail, error};

use super::Generator;
use super::calls::Need;
use super::values::{Address, Held, Resource};
use crate::legalize::table_lanes;
use crate::ptx::ParameterKind;
use crate::ptx::program::*;
use crate::ptx::reflect::Descriptor;

/// The most static shared memory that a block may have.
const MAX_SHARED_BYTES: u64 = 48 << 10;
/// The most local memory that a thread may have.
const MAX_LOCAL_BYTES: u64 = 512 << 10;
/// The size of the constant bank. Tables that no longer fit go to global memory.
const MAX_CONSTANT_BYTES: u64 = 64 << 10;
/// The largest table.
const MAX_TABLE_BYTES: u64 = 16 << 20;

/// The variables that are declared outside every function.
#[derive(Default)]
pub(super) struct Statics {
    addresses: HashMap<Global, Address>,
    constant_bytes: u64,
}

/// The memory that one kernel uses.
#[derive(Default)]
pub(super) struct Footprint {
    shared: HashSet<Global>,
    shared_bytes: u64,
    privates: HashMap<Global, Address>,
    local_bytes: u64,
}

impl Generator<'_, '_> {
    /// The state space that a pointer of this type points into, unless it is known to point to a table.
    pub(super) fn space_of(&self, pointer: Type) -> Space {
        match self.module.types.pointee(pointer) {
            Some((StorageClass::Workgroup, _)) => Space::Shared,
            Some((StorageClass::Function | StorageClass::Private, _)) => Space::Local,
            _ => Space::Global,
        }
    }

    /// Follows a pointer into a built-in or a descriptor array, or a handle on its way to an image instruction.
    pub(super) fn resource(&mut self, value: Value) -> Result<Value> {
        let (inst, args) = (self.body[value], self.body.args(value));
        let mut resource = self.resource_of(args[0])?;
        match (inst.op, args) {
            (Op::Access, &[_, index]) if resource.index.is_none() => resource.index = Some(index),
            (Op::Access, [_, _, ..]) => bail!(Unsupported, "PTX has no nested arrays of descriptors or built-ins"),
            (Op::Combine, _) => resource.sampler = Some(self.resource_of(args[1])?.global),
            _ => {}
        }
        Ok(self.hold(inst.ty, Held::Resource(resource)))
    }

    pub(super) fn resource_of(&self, value: Value) -> Result<Resource> {
        match self.slot(value).held {
            Held::Resource(resource) => Ok(resource),
            _ => bail!(Unsupported, "PTX cannot choose among bindings at run time"),
        }
    }

    /// The value of the parameter that `kind` names for a resource, or its element of that parameter's array.
    pub(super) fn descriptor(
        &mut self,
        resource: Resource,
        kind: impl FnOnce(&Descriptor) -> ParameterKind,
    ) -> Result<Value> {
        let descriptor = Descriptor::of(self.module, resource.global)?;
        let parameter = self.parameter_index(kind(&descriptor))?;
        let value = self.need(Need::Parameter(parameter));
        if !descriptor.array {
            return Ok(value);
        }
        let index = resource.index.unwrap_or_else(|| self.zero(Type::U32));
        let index = self.resize(index, Type::U64, false);
        let bytes = match self.known(index) {
            Some(index) => self.bits(Type::U64, index.wrapping_mul(8)),
            None => self.with(Op::IMul, index, 8),
        };
        let element = self.offset(Type::U64, value, bytes);
        let element = self.address(element);
        let access = Access { cache: Some(Cache::ReadOnly), ..Access::new(Action::Load, element.space, DataType::U64) };
        Ok(self.read(access, Type::U64, element))
    }

    /// The position of a parameter. A texture that is wanted with no sampler is found with any.
    fn parameter_index(&self, wanted: ParameterKind) -> Result<usize> {
        let parameters = &self.launch.kernel.parameters;
        let index = parameters.partition_point(|parameter| parameter.kind.rank() < wanted.rank());
        match (parameters.get(index).map(|parameter| parameter.kind), wanted) {
            (Some(found), _) if found == wanted => Ok(index),
            (
                Some(ParameterKind::Texture { binding: found, .. }),
                ParameterKind::Texture { binding, sampler: None, .. },
            ) if found == binding => Ok(index),
            (Some(ParameterKind::PushConstants { .. }), ParameterKind::PushConstants { .. }) => Ok(index),
            _ => bail!(Unsupported, "the use of {wanted:?} cannot be traced to its variable before optimization"),
        }
    }

    pub(super) fn buffer_size(&mut self, buffer: Value) -> Result<Value> {
        let buffer = self.resource_of(buffer)?;
        self.descriptor(buffer, |&Descriptor { binding, array, .. }| ParameterKind::Length { binding, array })
    }

    /// Where a global variable starts.
    pub(super) fn global_address(&mut self, resource: Resource) -> Result<Address> {
        let global = resource.global;
        let GlobalVariable { space, initializer, name, .. } = self.module.globals[global];
        let (space, pointer) = match space {
            StorageClass::StorageBuffer | StorageClass::Uniform => {
                let kind = |&Descriptor { binding, array, .. }: &Descriptor| ParameterKind::Buffer { binding, array };
                (Some(Space::Global), self.descriptor(resource, kind)?)
            }
            StorageClass::PushConstant => {
                let index = self.parameter_index(ParameterKind::PushConstants { size: 0 })?;
                if self.is_kernel {
                    return Ok(Address::of(Space::Param, self.launch.parameters[index]));
                }
                (None, self.need(Need::Parameter(index)))
            }
            StorageClass::Workgroup => return self.shared(global),
            StorageClass::Private if initializer.is_some() => return self.table(global),
            StorageClass::Private if self.is_kernel => return Ok(self.private(global)),
            StorageClass::Private => (Some(Space::Local), self.need(Need::Private(global))),
            _ => bail!(Unsupported, "`{}` is in {space:?} storage, which PTX lacks", self.module.name(name)),
        };
        Ok(Address { space, base: Base::Register(self.register(pointer)), offset: 0 })
    }

    /// The bytes that a variable of this type takes up.
    fn size_of(&self, ty: Type) -> u64 {
        let size = self.unit.layout.size(self.module, ty).clamp(1, u32::MAX.into());
        size.next_multiple_of(Program::ALIGNMENT.into())
    }

    fn declare_static(&mut self, global: Global, space: Space, shape: Shape) -> Address {
        let symbol = self.unit.symbol(self.module.name(self.module.globals[global].name));
        self.unit.program.variables.push(Variable { symbol, space, shape });
        self.unit.statics.addresses.insert(global, Address::of(space, symbol));
        Address::of(space, symbol)
    }

    fn shared(&mut self, global: Global) -> Result<Address> {
        let size = self.size_of(self.module.globals[global].ty);
        let footprint = &mut self.launch.footprint;
        if footprint.shared.insert(global) {
            footprint.shared_bytes += size;
        }
        if footprint.shared_bytes > MAX_SHARED_BYTES {
            let entry = &self.launch.kernel.entry_point;
            bail!(Limit, "`{entry}` has more than the {MAX_SHARED_BYTES} bytes of workgroup memory that CUDA allows");
        }
        let declared = self.unit.statics.addresses.get(&global).copied();
        Ok(declared.unwrap_or_else(|| self.declare_static(global, Space::Shared, Shape::Bytes(size as u32))))
    }

    fn table(&mut self, global: Global) -> Result<Address> {
        if let Some(&address) = self.unit.statics.addresses.get(&global) {
            return Ok(address);
        }
        let size = self.size_of(self.module.globals[global].ty);
        if size > MAX_TABLE_BYTES {
            bail!(Limit, "a constant table has {size} bytes; the limit is {MAX_TABLE_BYTES}");
        }
        let mut words = vec![0; size as usize / 4];
        for (offset, scalar, bits) in table_lanes(self.module, &self.unit.layout, global) {
            for (at, byte) in (offset as usize..).zip(bits.to_le_bytes()).take(scalar.bytes() as usize) {
                words[at / 4] |= u32::from(byte) << (at % 4 * 8);
            }
        }
        let fits = self.unit.statics.constant_bytes + size <= MAX_CONSTANT_BYTES;
        self.unit.statics.constant_bytes += if fits { size } else { 0 };
        Ok(self.declare_static(global, if fits { Space::Const } else { Space::Global }, Shape::Table(words)))
    }

    /// A `Private` variable, which lies in the kernel's local memory.
    pub(super) fn private(&mut self, global: Global) -> Address {
        let GlobalVariable { name, ty, .. } = self.module.globals[global];
        let declared = self.launch.footprint.privates.get(&global).copied();
        let address = declared.unwrap_or_else(|| self.declare_local(self.module.name(name), ty));
        self.launch.footprint.privates.insert(global, address);
        address
    }

    pub(super) fn local(&mut self, variable: Value) -> Value {
        let pointer = self.body[variable].ty;
        let contents = self.module.types.pointee(pointer).map_or(Type::VOID, |(_, contents)| contents);
        let address = self.declare_local(self.module.name(self.body.origin(variable).name.expand()), contents);
        self.hold(pointer, Held::Address(address))
    }

    fn declare_local(&mut self, name: &str, ty: Type) -> Address {
        let (size, symbol) = (self.size_of(ty), self.unit.symbol(name));
        self.launch.footprint.local_bytes += size;
        if self.launch.footprint.local_bytes > MAX_LOCAL_BYTES {
            self.fail(error!(
                Limit,
                "local variables take more than the {MAX_LOCAL_BYTES} bytes that CUDA allows a thread"
            ));
        }
        self.out.locals.push(Variable { symbol, space: Space::Local, shape: Shape::Bytes(size as u32) });
        Address::of(Space::Local, symbol)
    }
}
