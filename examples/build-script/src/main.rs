//! A program whose shaders were compiled by `build.rs`.

const SPIRV: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/invert.spv"));
const DXIL: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/invert.dxil"));
const WORKGROUP_SIZE: [u32; 3] = include!(concat!(env!("OUT_DIR"), "/workgroup_size.rs"));

fn main() {
    assert!(SPIRV.starts_with(&0x0723_0203_u32.to_le_bytes()) && DXIL.starts_with(b"DXBC"));
    assert_eq!(WORKGROUP_SIZE, [8, 8, 1]);
    println!("{} bytes of SPIR-V and {} of DXIL, for workgroups of {WORKGROUP_SIZE:?}", SPIRV.len(), DXIL.len());
}
