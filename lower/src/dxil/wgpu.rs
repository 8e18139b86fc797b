//! The registers that wgpu 31 gives a pipeline layout on Direct3D 12.

use super::{BindingMap, Class, Register, Source};

/// How many samplers each of wgpu's two heaps holds.
pub(super) const SAMPLER_HEAP_LENGTH: u32 = 2048;

/// A wgpu pipeline layout. It has every binding, used or not, because each one shifts the registers after it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WgpuLayout {
    /// Whether the layout has immediates (push constants).
    pub immediates: bool,
    /// The entries of all bind groups, in any order.
    pub entries: Vec<WgpuEntry>,
}

/// One entry of a bind group layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct WgpuEntry {
    pub group: u32,
    pub binding: u32,
    pub kind: WgpuBinding,
    /// The length of a binding array.
    pub count: Option<u32>,
    pub dynamic_offset: bool,
}

/// What a [`WgpuEntry`] binds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum WgpuBinding {
    Uniform,
    ReadOnlyStorage,
    Storage,
    Texture,
    StorageTexture,
    Sampler,
}

impl WgpuBinding {
    pub(super) const NAMES: [(&str, Self); 6] = [
        ("uniform", Self::Uniform),
        ("read_only_storage", Self::ReadOnlyStorage),
        ("storage", Self::Storage),
        ("texture", Self::Texture),
        ("storage_texture", Self::StorageTexture),
        ("sampler", Self::Sampler),
    ];
}

/// The next free register of each class.
struct Counters([Register; 4]);

impl Counters {
    fn take(&mut self, class: Class, count: u32) -> Register {
        let next = &mut self.0[class as usize];
        std::mem::replace(next, Register { index: next.index.saturating_add(count), ..*next })
    }
}

impl BindingMap {
    /// The map for a shader that wgpu is given as DXIL, with this pipeline layout.
    pub fn wgpu(layout: &WgpuLayout) -> Self {
        let mut map = Self { vertex_inputs: Some("LOC".into()), complete: true, ..Self::default() };
        let mut next = Counters(Class::ALL.map(|class| Register { class, space: 0, index: 0 }));
        if layout.immediates {
            map.bind(Source::PushConstants, next.take(Class::Cbv, 1));
            next.0[Class::Cbv as usize].space = 1;
        }
        let mut entries = layout.entries.clone();
        entries.sort_by_key(|entry| (entry.group, entry.binding));
        for group in entries.chunk_by(|a, b| a.group == b.group) {
            map.bind_group(group, &mut next);
        }
        map.bind(Source::SystemValues, next.take(Class::Cbv, 1));
        for comparison in [false, true] {
            map.bind(Source::SamplerHeap { comparison }, next.take(Class::Sampler, SAMPLER_HEAP_LENGTH));
        }
        map
    }

    fn bind_group(&mut self, entries: &[WgpuEntry], next: &mut Counters) {
        let set = entries[0].group;
        let (mut samplers, mut offsets, mut dynamic_uniforms) = (0u32, 0, Vec::new());
        for entry in entries {
            let (source, count) = (Source::Binding { set, binding: entry.binding }, entry.count.unwrap_or(1));
            let placement = self.placements.entry(source).or_default();
            placement.count = entry.count;
            match entry.kind {
                WgpuBinding::Uniform if entry.dynamic_offset => dynamic_uniforms.push(source),
                WgpuBinding::Uniform => placement.resource = Some(next.take(Class::Cbv, count)),
                WgpuBinding::ReadOnlyStorage | WgpuBinding::Texture => {
                    placement.resource = Some(next.take(Class::Srv, count));
                }
                WgpuBinding::Storage | WgpuBinding::StorageTexture => {
                    placement.resource = Some(next.take(Class::Uav, count));
                }
                WgpuBinding::Sampler => {
                    placement.sampler_index = Some(samplers);
                    samplers = samplers.saturating_add(count);
                }
            }
            if entry.dynamic_offset && matches!(entry.kind, WgpuBinding::ReadOnlyStorage | WgpuBinding::Storage) {
                placement.dynamic_offset = Some(offsets);
                offsets += 1;
            }
        }
        if samplers > 0 {
            self.bind(Source::SamplerIndices { set }, next.take(Class::Srv, 1));
        }
        for source in dynamic_uniforms {
            self.bind(source, next.take(Class::Cbv, 1));
        }
        if offsets > 0 {
            self.bind(Source::DynamicOffsets { set }, next.take(Class::Cbv, 1));
        }
    }
}
