//! Memory, and the instructions that point into it, read it and write it.

use std::collections::BTreeMap;

use spirv::StorageClass;

use super::datum::{Datum, Pointer};
use super::dispatch::Machine;
use super::ports::{MAX_VARIABLE, descriptors, slot};
use super::{Inputs, Slot, Step, Stop};
use crate::*;

/// The most bytes that a workgroup's own variables may take.
const MAX_LOCAL_BYTES: usize = 1 << 26;
const OUT_OF_BOUNDS: &str = "an access out of bounds";

pub(super) fn read_lane(bytes: &[Option<u8>], scalar: Scalar) -> Option<u64> {
    let bytes = bytes.get(..scalar.bytes() as usize)?;
    let bits = bytes.iter().rev().try_fold(0, |bits, &byte| Some(bits << 8 | u64::from(byte?)))?;
    Some(if scalar == Scalar::Bool { u64::from(bits != 0) } else { bits })
}

/// A physical pointer that was made from an integer may point into the middle of a lane.
fn aligned(pointer: Pointer) -> Step<Pointer> {
    let width = pointer.stored.ty.scalar().map_or(1, Scalar::bytes);
    if pointer.offset % i64::from(width) == 0 { Ok(pointer) } else { Err(Stop::Undefined("a misaligned access")) }
}

/// What a pointer points into. Several views may show one allocation.
#[derive(Clone, Copy, Debug, Default)]
struct View {
    allocation: usize,
    /// The size of each invocation's own copy, if it has one.
    private_size: Option<usize>,
    /// How many views, from this one on, are the elements of an array of buffers.
    descriptors: u32,
}

#[derive(Debug, Default)]
pub(super) struct Memory {
    allocations: Vec<Vec<Option<u8>>>,
    views: Vec<View>,
    slots: BTreeMap<Slot, usize>,
    /// The allocations that end with the workgroup.
    locals: Vec<usize>,
    local_bytes: usize,
}

impl Memory {
    pub fn new(inputs: &Inputs) -> Self {
        let mut memory = Self { allocations: vec![Vec::new()], ..Self::default() };
        for (&slot, bytes) in &inputs.memory {
            memory.slots.insert(slot, memory.allocations.len());
            memory.allocations.push(bytes.iter().copied().map(Some).collect());
        }
        for (&slot, other) in &inputs.aliases {
            memory.slots.insert(slot, memory.slots.get(other).copied().unwrap_or(0));
        }
        memory
    }

    /// Forgets the last workgroup's variables.
    pub fn start_workgroup(&mut self) {
        self.locals.drain(..).for_each(|allocation| self.allocations[allocation] = Vec::new());
        self.local_bytes = 0;
        self.views = vec![View::default()];
        (0..=u8::MAX).for_each(|index| _ = self.view_of(Slot::Heap(index), None));
    }

    pub fn finish(self) -> BTreeMap<Slot, Vec<Option<u8>>> {
        self.slots.iter().map(|(&slot, &allocation)| (slot, self.allocations[allocation].clone())).collect()
    }

    fn add_view(&mut self, allocation: usize, private_size: Option<usize>) -> u32 {
        self.views.push(View { allocation, private_size, descriptors: 0 });
        self.views.len() as u32 - 1
    }

    fn view_of(&mut self, slot: Slot, private_size: Option<usize>) -> u32 {
        self.add_view(self.slots.get(&slot).copied().unwrap_or(0), private_size)
    }

    /// Undefined memory: `size` bytes for all to share, or for each of so many invocations.
    fn allocate(&mut self, size: u64, invocations: Option<usize>) -> Step<u32> {
        let total = size.min(MAX_VARIABLE + 1) as usize * invocations.unwrap_or(1);
        self.local_bytes += total;
        if size > MAX_VARIABLE || self.local_bytes > MAX_LOCAL_BYTES {
            return Err(Stop::Unsupported("variables this large".into()));
        }
        self.locals.push(self.allocations.len());
        self.allocations.push(vec![None; total]);
        Ok(self.add_view(self.allocations.len() - 1, invocations.map(|_| size as usize)))
    }

    fn view(&self, pointer: Pointer) -> View {
        self.views.get(pointer.view as usize).copied().unwrap_or_default()
    }

    /// Whether all invocations see the same bytes behind a pointer.
    pub fn is_shared(&self, pointer: Pointer) -> bool {
        self.view(pointer).private_size.is_none()
    }

    /// All that an invocation sees through a pointer's view.
    pub fn bytes(&mut self, pointer: Pointer, invocation: usize) -> &mut [Option<u8>] {
        let view = self.view(pointer);
        let bytes = &mut self.allocations[view.allocation];
        match view.private_size {
            Some(size) => bytes.get_mut(size * invocation..size * (invocation + 1)).unwrap_or_default(),
            None => bytes,
        }
    }

    /// The bytes of the scalar that a pointer points to, if they are within bounds.
    pub fn lane(&mut self, pointer: Pointer, scalar: Scalar, invocation: usize) -> Option<&mut [Option<u8>]> {
        self.bytes(pointer, invocation)
            .get_mut(usize::try_from(pointer.offset).ok()?..)?
            .get_mut(..scalar.bytes() as usize)
    }
}

impl Machine<'_> {
    /// Memory for one more variable of which each invocation has its own copy.
    pub fn allocate_private(&mut self, ty: Type) -> Step<Pointer> {
        let view = self.memory.allocate(self.layout.size(self.module, ty), Some(self.invocations))?;
        Ok(Pointer { view, offset: 0, stored: ty.into() })
    }

    /// Gives a global variable its memory for this workgroup.
    pub fn bind(&mut self, global: Global) -> Step<Pointer> {
        let (module, variable) = (self.module, &self.module.globals[global]);
        let (size, (element, count)) = (self.layout.size(module, variable.ty), descriptors(module, variable));
        let pointer = |view: u32| Pointer { view, offset: 0, stored: variable.ty.into() };
        let pointer = match (variable.space, slot(module, variable, 0)) {
            (StorageClass::Private, _) => self.allocate_private(variable.ty)?,
            (StorageClass::Workgroup, _) => pointer(self.memory.allocate(size, None)?),
            (_, Some(Slot::Input(varying))) => match self.built_in_input(varying, variable.ty)? {
                Some(pointer) => pointer,
                None => pointer(self.memory.view_of(Slot::Input(varying), Some(size as usize))),
            },
            (_, Some(slot @ Slot::Output(_))) => {
                let pointer = self.allocate_private(variable.ty)?;
                self.memory.slots.insert(slot, self.memory.view(pointer).allocation);
                pointer
            }
            (space, Some(_)) if !matches!(module.types[element], TypeData::Array { .. } | TypeData::Opaque(_)) => {
                let first = self.memory.views.len() as u32;
                let slots = (0..count.unwrap_or(1)).filter_map(|element| slot(module, variable, element));
                let views: Vec<_> = slots.map(|slot| (slot, self.memory.view_of(slot, None))).collect();
                self.memory.views[first as usize].descriptors = count.unwrap_or(0);
                pointer(if space == StorageClass::UniformConstant { self.bind_handles(&views)? } else { first })
            }
            (space, _) => {
                return Err(Stop::Unsupported(format!(
                    "this {space:?} variable of type {}",
                    module.type_name(variable.ty)
                )));
            }
        };
        if let Some(initializer) = variable.initializer {
            let (datum, copies) =
                (self.constant(initializer)?, if self.memory.is_shared(pointer) { 1 } else { self.invocations });
            (0..copies).try_for_each(|invocation| self.store(pointer, &datum, invocation))?;
        }
        Ok(pointer)
    }

    /// A table of handles. Each has the view of its texels above, and below a number that tells samplers apart.
    fn bind_handles(&mut self, views: &[(Slot, u32)]) -> Step<u32> {
        let table = self.memory.allocate(8 * views.len() as u64, None)?;
        for (&(slot, view), index) in views.iter().zip(0..) {
            let Slot::Binding { binding, element, .. } = slot else { continue };
            let handle = Datum::splat(Type::U64, u64::from(view) << 32 | u64::from(binding.wrapping_add(element)));
            self.store(Pointer { view: table, offset: 8 * index, stored: Type::U64.into() }, &handle, 0)?;
        }
        Ok(table)
    }

    fn part(&self, pointer: Pointer, index: u32) -> Pointer {
        let (offset, stored) = self.layout.part(self.module, pointer.stored, index);
        Pointer { offset: pointer.offset.saturating_add_unsigned(offset), stored, ..pointer }
    }

    /// One step of an `access`. An index that is undefined or past a declared length makes the pointer stray.
    fn index(&self, pointer: Pointer, index: Option<i64>) -> Pointer {
        let count = self.module.part_count(pointer.stored.ty).unwrap_or(1 << 24);
        let index = index.and_then(|index| u32::try_from(index).ok()).filter(|&index| index < count);
        let part = self.part(pointer, index.unwrap_or(0));
        let is_array = matches!(self.module.types[pointer.stored.ty], TypeData::Array { .. });
        let of_blocks = is_array
            && self.module.types.as_struct(part.stored.ty).is_some_and(|data| {
                data.decorations.has(spirv::Decoration::Block) || data.decorations.has(spirv::Decoration::BufferBlock)
            });
        match (index, self.memory.view(pointer).descriptors) {
            (Some(index), bound @ 1..) if of_blocks => {
                Pointer { view: if index < bound { pointer.view + index } else { 0 }, offset: 0, ..part }
            }
            (Some(_), _) => part,
            (None, _) => Pointer { view: 0, ..part },
        }
    }

    /// The instructions that make or measure pointers. `first` is the type of the first operand.
    pub fn point(&mut self, inst: &Inst, first: Type, args: &[&Datum]) -> Step<Datum> {
        let module = self.module;
        let pointee = module.types.pointee(inst.ty).map(|(_, pointee)| pointee);
        let (&Datum::Pointer(mut pointer), indices) = (args[0], &args[1..]) else {
            let address = args[0]
                .known()
                .map_or(0, |words| words.bits.iter().rev().fold(0, |high: u64, &word| high << 32 | word));
            return Ok(Datum::Pointer(Pointer::from_address(address, pointee.unwrap_or(Type::U32))));
        };
        let step = |pointer: Pointer, count: &Datum, stride: u64| match count.signed() {
            Some(count) => {
                Pointer { offset: pointer.offset.saturating_add(count.saturating_mul(stride as i64)), ..pointer }
            }
            None => Pointer { view: 0, ..pointer },
        };
        let size = self.memory.bytes(pointer, 0).len() as u64;
        Ok(match (inst.op, pointee) {
            (Op::BufferSize, _) => Datum::splat(inst.ty, size),
            (Op::ArrayLength, _) => {
                let array = self.part(pointer, inst.imm);
                let length =
                    size.saturating_sub(array.offset as u64).checked_div(self.layout.stride(module, array.stored));
                Datum::from_lanes(Type::U32, [length])
            }
            (Op::Offset, Some(pointee)) => {
                Datum::Pointer(Pointer { stored: pointee.into(), ..step(pointer, indices[0], 1) })
            }
            (Op::PointerCast, Some(pointee)) => Datum::Pointer(Pointer { stored: pointee.into(), ..pointer }),
            (_, None) if inst.ty == Type::U64 => Datum::splat(inst.ty, pointer.address()),
            (_, None) => {
                Datum::from_lanes(inst.ty, [pointer.address() & 0xffff_ffff, pointer.address() >> 32].map(Some))
            }
            _ => {
                let steps = usize::from(inst.op == Op::PointerAccess);
                if let (TypeData::Pointer { stride, .. }, 1) = (module.types[first], steps) {
                    pointer = step(
                        pointer,
                        indices[0],
                        stride.map_or(self.layout.natural_stride(module, pointer.stored), u64::from),
                    );
                }
                Datum::Pointer(
                    indices[steps..].iter().fold(pointer, |pointer, index| self.index(pointer, index.signed())),
                )
            }
        })
    }

    /// How many parts an array or struct has; `None` for any other type that the interpreter can hold.
    pub fn count_parts(&mut self, ty: Type) -> Step<Option<u32>> {
        self.spend(1)?;
        match self.module.types[ty] {
            TypeData::Opaque(_) => Err(Stop::Unsupported(format!("values of type {}", self.module.type_name(ty)))),
            TypeData::Array { .. } | TypeData::Struct(_) => match self.module.part_count(ty) {
                Some(count) if u64::from(count) <= MAX_VARIABLE => Ok(Some(count)),
                _ => Err(Stop::Unsupported("values this large".into())),
            },
            _ => Ok(None),
        }
    }

    /// A pointer to one lane of a scalar, vector or matrix.
    fn lane_pointer(&self, pointer: Pointer, lane: u32) -> Pointer {
        match pointer.stored.ty {
            ty if ty.is_matrix() => self.part(self.part(pointer, lane / ty.lanes()), lane % ty.lanes()),
            ty if ty.is_vector() => self.part(pointer, lane),
            _ => pointer,
        }
    }

    pub fn load(&mut self, pointer: Pointer, invocation: usize) -> Step<Datum> {
        let ty = aligned(pointer)?.stored.ty;
        if let Some(count) = self.count_parts(ty)? {
            let parts = (0..count).map(|index| self.load(self.part(pointer, index), invocation));
            return parts.collect::<Step<_>>().map(Datum::Aggregate);
        }
        let (scalar, is_arbitrary) = (ty.scalar().unwrap_or(Scalar::U64), self.mode.is_arbitrary);
        let lanes = (0..ty.lanes() * ty.columns()).map(|lane| {
            let bytes = self.memory.lane(self.lane_pointer(pointer, lane), scalar, invocation);
            self.fault = self.fault.or(bytes.is_none().then_some(OUT_OF_BOUNDS));
            let Some(bytes) = bytes else { return (self.inputs.is_robust && pointer.view != 0).then_some(0) };
            // Part of a word may have been written, as by a packed store.
            bytes.iter_mut().filter(|byte| is_arbitrary && byte.is_none()).for_each(|byte| *byte = Some(0x5a));
            read_lane(bytes, scalar)
        });
        let datum = Datum::from_lanes(if ty.scalar().is_some() { ty } else { Type::U64 }, lanes);
        Ok(match self.module.types.pointee(ty) {
            Some((_, pointee)) => Datum::Pointer(Pointer::from_address(datum.lane(0).unwrap_or(0), pointee)),
            None => self.settle(datum),
        })
    }

    /// A store past the end of a buffer is dropped, as with robust buffer access.
    pub fn store(&mut self, pointer: Pointer, datum: &Datum, invocation: usize) -> Step {
        self.spend(1)?;
        aligned(pointer)?;
        match datum {
            Datum::Absent => Ok(()),
            Datum::Aggregate(parts) => parts
                .iter()
                .zip(0..)
                .try_for_each(|(part, index)| self.store(self.part(pointer, index), part, invocation)),
            Datum::Pointer(target) => self.store(pointer, &Datum::splat(Type::U64, target.address()), invocation),
            Datum::Number(number, _) => (0..number.bits.len()).try_for_each(|lane| {
                let (scalar, bits) = (datum.scalar().unwrap_or(Scalar::U64), datum.lane(lane));
                match self.memory.lane(self.lane_pointer(pointer, lane as u32), scalar, invocation) {
                    Some(bytes) => bytes
                        .iter_mut()
                        .zip(0..)
                        .for_each(|(byte, at)| *byte = bits.map(|bits| (bits >> (8 * at)) as u8)),
                    None if pointer.view == 0 => return Err(Stop::Undefined("a store through a stray pointer")),
                    None => self.fault = self.fault.or(Some(OUT_OF_BOUNDS)),
                }
                Ok(())
            }),
        }
    }

    pub fn atomic(&mut self, inst: &Inst, pointer: Pointer, args: &[&Datum], invocation: usize) -> Step<Datum> {
        let old = self.load(pointer, invocation)?;
        let new = match Atomic::unpack(inst.imm) {
            None | Some(Atomic::Load) => return Ok(old),
            Some(Atomic::CompareExchange) => match old.lane(0).zip(args[5].lane(0)) {
                Some((old, expected)) if old == expected => args[4].clone(),
                Some(_) => return Ok(old),
                None => self.undefined(inst.ty)?,
            },
            Some(atomic) => match atomic.combine() {
                Some(op) => self.arithmetic(op, inst.ty, 0, Flags::empty(), &[&old, args[3]])?,
                None => args[3].clone(),
            },
        };
        self.store(pointer, &new, invocation).map(|()| old)
    }
}
