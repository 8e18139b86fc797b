//! `dxil-to-spirv FILE` writes SPIR-V for a DXIL container to standard output.
//!
//! A register becomes the binding of its number in the set of its space, with two exceptions that
//! `tests/outside/src/dxil.rs` also knows: samplers move out of the way of textures, and space 1000 is set 7.

use std::error::Error;
use std::io::Write;

use dxil_spirv::binding::{self as map, D3dBinding, ResourceKind, VulkanBinding, VulkanDescriptorType};
use dxil_spirv::options::ConverterOption as Setting;

const FIRST_SAMPLER: u32 = 64;
const LAST_SET: u32 = 7;

fn descriptor(register: &D3dBinding) -> VulkanBinding {
    let (shift, descriptor_type) = match register.kind {
        ResourceKind::Sampler => (FIRST_SAMPLER, VulkanDescriptorType::Identity),
        ResourceKind::RawBuffer | ResourceKind::StructuredBuffer => (0, VulkanDescriptorType::Ssbo),
        _ => (0, VulkanDescriptorType::Identity),
    };
    let (set, binding) = (register.register_space.min(LAST_SET), register.register_index + shift);
    let bindless = map::Bindless { use_heap: false, heap_root_offset: 0 };
    VulkanBinding { set, binding, descriptor_type, bindless, root_constant_index: 0 }
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: dxil-to-spirv FILE")?;
    let container = dxil_spirv::ParsedBlob::parse(&std::fs::read(path)?)?;
    let mut converter = dxil_spirv::Converter::new(&container)?;
    converter.add_option(&Setting::SsboAlignment { alignment: 1 })?;
    converter.add_option(&Setting::TypedUavReadWithoutFormat { supported: true })?;
    converter.add_option(&Setting::ShaderDemoteToHelper { supported: true })?;
    converter.set_sampler_remapper(|register| Some(descriptor(register)));
    converter.set_cbv_remapper(|register| Some(map::CbvVulkanBinding::Uniform(descriptor(register))));
    converter.set_srv_remapper(|register| {
        let [buffer_binding, offset_binding] = [register; 2].map(descriptor);
        Some(map::SrvVulkanBinding { buffer_binding, offset_binding })
    });
    converter.set_uav_remapper(|uav| {
        let [buffer_binding, counter_binding, offset_binding] = [&uav.binding; 3].map(descriptor);
        Some(map::UavVulkanBinding { buffer_binding, counter_binding, offset_binding })
    });
    // Varyings are left to dxil-spirv, which pairs them by register as Direct3D does.
    converter.set_vertex_input_remapper(|input| Some(map::VulkanVertexInput { location: input.semantic_index }));
    converter.run()?;
    let words = converter.compiled_spirv()?;
    Ok(std::io::stdout().write_all(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())?)
}
