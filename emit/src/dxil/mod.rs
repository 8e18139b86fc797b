//! Writes a signed DXIL container: LLVM 3.7 bitcode, and the parts that describe it to the runtime.

mod bitcode;
mod bitstream;
mod container;
mod function;
mod library;
mod metadata;
mod pipeline;
mod tables;

use md5::{Digest, Md5};
use shirr_lower::dxil::{Metadata, Program, ShaderFlags};

use container::Bytes;

/// The number that stands for a library where a shader has its stage.
const LIBRARY: u32 = 6;

/// The container for a lowered module.
pub fn emit(program: &Program) -> Vec<u8> {
    let (metadata, bitcode) = (&program.metadata, bitcode::write(program));
    let mut parts = vec![(b"SFI0", features(metadata.flags).to_le_bytes().to_vec())];
    if metadata.library {
        parts.push((b"RDAT", library::runtime_data(metadata)));
    } else {
        let entry = &metadata.entries[0];
        parts.push((b"ISG1", pipeline::signature(&entry.inputs, false)));
        parts.push((b"OSG1", pipeline::signature(&entry.outputs, true)));
        parts.push((b"PSV0", pipeline::validation_state(metadata, entry)));
    }
    parts.push((b"HASH", [&[0; 4], &Md5::digest(&bitcode)[..]].concat()));
    parts.push((b"DXIL", program_part(metadata, &bitcode)));
    container::sign(&parts)
}

fn program_part(metadata: &Metadata, bitcode: &[u8]) -> Vec<u8> {
    let kind = if metadata.library { LIBRARY } else { metadata.entries[0].stage as u32 };
    let (minor, size) = (u32::from(metadata.shader_model.minor()), bitcode.len() as u32);
    let mut part = Vec::with_capacity(24 + bitcode.len());
    part.put(&[kind << 16 | 6 << 4 | minor, 6 + size / 4, u32::from_le_bytes(*b"DXIL"), 1 << 8 | minor, 16, size]);
    part.extend(bitcode);
    part
}

/// The flags as the runtime numbers them.
fn features(flags: ShaderFlags) -> u64 {
    use ShaderFlags as F;
    const BITS: [(F, u32); 18] = [
        (F::DOUBLES, 0),
        (F::UAVS_IN_EVERY_STAGE, 2),
        (F::MANY_UAVS, 3),
        (F::DOUBLE_EXTENSIONS, 5),
        (F::TILED_RESOURCES, 8),
        (F::STENCIL_REF, 9),
        (F::TYPED_UAV_LOADS, 11),
        (F::LAYER_OR_VIEWPORT, 13),
        (F::WAVE_OPS, 14),
        (F::INT64, 15),
        (F::VIEW_ID, 16),
        (F::BARYCENTRICS, 17),
        (F::NATIVE_16_BIT.union(F::LOW_PRECISION), 18),
        (F::TYPED_ATOMICS_64, 22),
        (F::SHARED_ATOMICS_64, 23),
        (F::ADVANCED_TEXTURE_OPS, 29),
        (F::WRITABLE_MULTISAMPLED, 30),
        (F::COMPARE_WITH_BIAS_OR_GRADIENT, 31),
    ];
    BITS.iter().filter(|(flag, _)| flags.contains(*flag)).map(|(_, bit)| 1 << bit).sum()
}
