//! `naga-spirv IN.wgsl OUT.spv`: SPIR-V as wgpu would make it, so that no corpus module has been through shirr.

use std::error::Error;
use std::{env, fs};

use naga::proc::BoundsCheckPolicies;
use naga::proc::BoundsCheckPolicy::Restrict;
use naga::valid::{Capabilities, ValidationFlags, Validator};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, input, output] = &env::args().collect::<Vec<_>>()[..] else { Err("usage: naga-spirv IN.wgsl OUT.spv")? };
    let module = naga::front::wgsl::parse_str(&fs::read_to_string(input)?)?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module)?;
    let options = naga::back::spv::Options {
        lang_version: (1, 3),
        flags: naga::back::spv::WriterFlags::empty(),
        bounds_check_policies: BoundsCheckPolicies { index: Restrict, buffer: Restrict, ..Default::default() },
        ..Default::default()
    };
    let words = naga::back::spv::write_vec(&module, &info, &options, None)?;
    Ok(fs::write(output, words.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>())?)
}
