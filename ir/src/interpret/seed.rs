//! Inputs for any shader, from a seed.

use spirv::{Decoration, ExecutionModel, StorageClass};

use super::{Inputs, Slot, ports};
use crate::{EntryPoint, Module, Type};

/// A small generator of pseudo-random numbers (SplitMix64) that is the same on every platform.
#[derive(Clone, Debug)]
pub struct Random(pub u64);

impl Random {
    /// The next 64 bits.
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// A number below `bound`, which is not zero.
    pub fn below(&mut self, bound: u64) -> u64 {
        self.bits() % bound
    }

    /// A lane that is likely to keep a real shader within its buffers and its budget. Integers are at most `limit`.
    fn lane(&mut self, ty: Type, limit: u64) -> u64 {
        match ty.scalar() {
            None => Slot::heap_address(0) + 256 * self.below(8),
            Some(scalar) if scalar.is_float() => scalar.encode((self.below(2000) as f64 - 500.0) / 999.0),
            Some(_) if ty.is_bool() || self.below(8) == 0 => self.below(2),
            Some(_) => 1 + self.below(limit),
        }
    }
}

/// About how many bytes a runtime array gets.
const ARRAY_BYTES: usize = 1 << 14;

impl Inputs {
    /// Contents for every slot that an entry point uses: small integers, and floats near the unit interval. Some seeds
    /// bind one buffer twice, where the module allows that.
    pub fn seeded(module: &Module, entry: &EntryPoint, seed: u64) -> Self {
        let mut random = Random(seed);
        let is_small = module.known_workgroup_size(entry).is_some_and(|size| size.iter().all(|&axis| axis <= 32));
        let mut inputs = Self { invocations: 8, subgroup_size: 32, ..Self::default() };
        inputs.groups[0] += u32::from(entry.stage == ExecutionModel::GLCompute && is_small);
        let limit = [3, 8, 1, 40][seed as usize % 4];
        let mut buffers = Vec::new();
        for port in ports(module, entry.function, &inputs) {
            let size = port.size(ARRAY_BYTES.div_ceil(port.stride.max(1)));
            let is_larger = inputs.memory.get(&port.slot).is_none_or(|bytes| bytes.len() < size);
            if is_larger && !matches!(port.slot, Slot::Output(_)) {
                inputs.memory.insert(port.slot, port.fill(size, |ty| Some(random.lane(ty, limit))));
                buffers.extend(may_alias(module, port.slot).then_some((port.slot, size)));
            }
        }
        if module.header.addressing != spirv::AddressingModel::Logical {
            let words = (0..ARRAY_BYTES / 4).map(|_| random.lane(Type::F32, limit) as u32);
            inputs.memory.insert(Slot::Heap(0), words.flat_map(u32::to_le_bytes).collect());
        }
        buffers.sort_by_key(|buffer| buffer.1);
        if let ([.., (smaller, _), (larger, _)], 3) = (&buffers[..], seed % 5) {
            inputs.aliases.insert(*smaller, *larger);
        }
        inputs
    }
}

/// Whether a slot is a storage buffer whose declarations allow it to overlap another.
fn may_alias(module: &Module, slot: Slot) -> bool {
    let mut variables =
        module.globals.values().filter(|variable| ports::slot(module, variable, 0) == Some(slot)).peekable();
    let allows = |variable: &crate::GlobalVariable| {
        let members = module.types.as_struct(variable.ty).map_or(&[][..], |data| &data.members);
        let mut all = members.iter().map(|member| &member.decorations).chain([&variable.decorations]);
        variable.space == StorageClass::StorageBuffer && !all.any(|decorations| decorations.has(Decoration::Restrict))
    };
    !module.no_alias && variables.peek().is_some() && variables.all(allows)
}
