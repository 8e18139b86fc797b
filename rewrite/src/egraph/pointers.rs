//! What the graph knows about pointers, and which loads it has seen the value of.

use egg::Id;
use hashbrown::HashMap;
use shirr_ir::spirv::{BuiltIn, StorageClass};
use shirr_ir::{Constant, GlobalVariable, Op, set_bits};

use super::graph::Graph;
use super::node::Node;
use crate::Facts;
use crate::memory::Footprint;

/// How many writes a load looks back past.
const MAX_WRITES: usize = 24;

impl Graph<'_> {
    /// The base of an access, and its indices.
    fn path<'g>(&'g self, pointer: &'g Id) -> (Id, &'g [Id]) {
        self.first_as(*pointer, Op::Access).map_or((*pointer, &[]), |args| (args[0], &args[1..]))
    }

    fn global(&self, pointer: Id) -> Option<&GlobalVariable> {
        match self.module.constants[self.node(pointer).as_const()?] {
            Constant::Global(global) => Some(&self.module.globals[global]),
            _ => None,
        }
    }

    /// Whether a load cannot fault: it is of a fixed part of an input or of the push constants.
    pub(super) fn is_always_readable(&self, pointer: Id) -> bool {
        let (base, indices) = self.path(&pointer);
        let Some(global) = self.global(base) else { return false };
        let inside = |ty, &index: &Id| {
            let index =
                self[index].facts.known().filter(|&index| index < self.module.part_count(ty).unwrap_or(0).into())?;
            self.module.types.part(ty, index as u32)
        };
        matches!(global.space, StorageClass::Input | StorageClass::PushConstant)
            && indices.iter().try_fold(global.ty, inside).is_some()
    }

    /// Whether every invocation of a workgroup or draw sees the same contents at one address.
    pub(super) fn is_shared_by_all(&self, pointer: Id) -> bool {
        let built_in = || self.global(self.path(&pointer).0)?.decorations.built_in();
        self.module.types.pointee(self[pointer].ty).is_some_and(|(space, _)| space != StorageClass::Input)
            || matches!(built_in(), Some(BuiltIn::WorkgroupId | BuiltIn::NumWorkgroups | BuiltIn::SubgroupSize))
    }

    /// The range of a built-in that a node loads, or extracts a lane of.
    pub(super) fn built_in_facts(&self, op: Op, node: &Node) -> Option<Facts> {
        let pointer = if op == Op::Load { &node.args[0] } else { &self.first_as(node.args[0], Op::Load)?[0] };
        let (base, indices) = self.path(pointer);
        let lane = if op == Op::Load {
            indices.first().and_then(|&index| self[index].facts.known())
        } else {
            Some(node.imm.into())
        };
        let size = self.context.workgroup_size.map(|size| size.map(u64::from));
        let count = match self.global(base)?.decorations.built_in()? {
            BuiltIn::LocalInvocationIndex => size?.into_iter().try_fold(1, u64::checked_mul)?,
            BuiltIn::LocalInvocationId => {
                lane.map_or(size?.into_iter().max(), |lane| size?.get(lane as usize).copied())?
            }
            BuiltIn::SubgroupLocalInvocationId => 128,
            _ => return None,
        };
        Some(Facts::range(0, count.checked_sub(1).filter(|&max| max <= u32::MAX.into())?))
    }

    /// An integer as a variable part, if it has one, and a constant added to that.
    fn split_offset(&self, id: Id) -> (Option<Id>, u64) {
        match (self[id].facts.known(), self.first_as(id, Op::IAdd)) {
            (Some(constant), _) => (None, constant),
            (_, Some(&[variable, step])) if let Some(constant) = self[step].facts.known() => (Some(variable), constant),
            _ => (Some(id), 0),
        }
    }

    /// How far `b` is beyond `a`, modulo 2^32, if that is a constant.
    fn distance(&self, a: Id, b: Id) -> Option<u32> {
        let ((a_variable, a_constant), (b_variable, b_constant)) = (self.split_offset(a), self.split_offset(b));
        let is_wide = |id: Id| self[id].ty.scalar().is_some_and(|scalar| scalar.bits() >= 32);
        (a_variable == b_variable && is_wide(a) && is_wide(b)).then(|| b_constant.wrapping_sub(a_constant) as u32)
    }

    /// Whether two pointers lead to different parts of one thing.
    fn are_apart(&self, a: Id, b: Id) -> bool {
        if let (Some(&[a_base, a_bytes]), Some(&[b_base, b_bytes])) =
            (self.first_as(a, Op::Offset), self.first_as(b, Op::Offset))
        {
            let size = |pointer: Id| {
                let ty = self.module.types.pointee(self[pointer].ty).map(|(_, ty)| ty).filter(|ty| ty.is_numeric())?;
                Some(ty.scalar()?.bits().max(32) / 8 * ty.lanes())
            };
            let gaps = self.distance(a_bytes, b_bytes).zip(size(a).zip(size(b)));
            return a_base == b_base && gaps.is_some_and(|(gap, (a, b))| gap >= a && gap.wrapping_neg() >= b);
        }
        let ((a_base, a_path), (b_base, b_path)) = (self.path(&a), self.path(&b));
        // The elements of a descriptor array may be one buffer.
        let is_descriptor_array = self.global(a_base).is_some_and(|global| {
            global.decorations.binding().is_some() && self.module.types.as_struct(global.ty).is_none()
        });
        let differ = |(&a, &b): (&Id, &Id)| self.distance(a, b).is_some_and(|gap| gap != 0);
        a_base == b_base && a_path.iter().zip(b_path).skip(is_descriptor_array.into()).any(differ)
    }
}

/// A write, or anything else after which memory may hold something new.
struct Write {
    footprint: Footprint,
    pointer: Option<Id>,
}

/// A value that a pointer was seen to lead to.
#[derive(Clone, Copy)]
struct Sighting {
    value: Id,
    position: u32,
    /// The version of memory: how many writes came before.
    version: usize,
}

/// The versions of mutable memory, in program order.
pub(super) struct History {
    writes: Vec<Write>,
    /// For each part of memory, the version after the last write to it.
    latest: [usize; Footprint::BITS as usize],
    sightings: HashMap<Id, Sighting>,
}

impl History {
    pub fn new() -> Self {
        Self { writes: Vec::new(), latest: [0; _], sightings: HashMap::new() }
    }

    /// Starts a new version of memory. With a pointer, only what that leads to has changed.
    pub fn write(&mut self, footprint: Footprint, pointer: Option<Id>) {
        if footprint != 0 {
            self.writes.push(Write { footprint, pointer });
            set_bits(footprint).for_each(|part| self.latest[part] = self.writes.len());
        }
    }

    /// Records that `pointer` leads to `value` at the instruction being read.
    pub fn saw(&mut self, graph: &Graph, pointer: Id, value: Id) {
        self.sightings.insert(pointer, Sighting { value, position: graph.here, version: self.writes.len() });
    }

    /// What `pointer` leads to at the instruction being read, if that is known.
    pub fn recall(&self, graph: &Graph, pointer: Id, footprint: Footprint) -> Option<Id> {
        let sighting = self.sightings.get(&pointer).filter(|sighting| graph.dominates_here(sighting.position))?;
        let latest = set_bits(footprint).map(|part| self.latest[part]).fold(sighting.version, usize::max);
        let since = &self.writes[sighting.version..latest];
        let misses = |write: &Write| {
            write.footprint & footprint == 0 || write.pointer.is_some_and(|to| graph.are_apart(to, pointer))
        };
        (since.len() <= MAX_WRITES && since.iter().all(misses)).then_some(sighting.value)
    }
}
