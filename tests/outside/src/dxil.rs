//! Runs DXIL on the Vulkan device, by way of dxil-spirv.

use shirr::ir::interpret::{Inputs, Outputs, Slot};

use crate::{Checked, device, dxc, run_on};

/// Where `dxil-to-spirv` puts space 1000.
const SYSTEM_SET: u32 = 7;

/// Holds a container against Microsoft's validator. A failure shows the listing.
pub fn validate(container: &[u8]) -> Checked {
    dxc::validate(container).map_err(|why| format!("{why}\n{}", dxc::disassemble(container).unwrap_or_default()))
}

/// The SPIR-V that dxil-spirv makes of a container.
///
/// Its version 2.72 finds no structure for some valid control flow, and then hangs, crashes or writes what
/// `spirv-val` refuses. It also turns `exp2(exp2(x))` into `x`. All of these are errors here.
pub fn translate(container: &[u8]) -> Checked<Vec<u8>> {
    let listing = dxc::disassemble(container)?;
    let powers = || listing.lines().filter(|line| line.ends_with("; Exp(value)"));
    let results = || powers().filter_map(|line| line.split_whitespace().next());
    if powers().any(|line| results().any(|result| line.contains(&format!(" {result})")))) {
        return Err("dxil-spirv mistranslates a power of a power".into());
    }
    let spirv = run_on("timeout", &["30s", "dxil-to-spirv"], "shader.dxil", container)?;
    let flags = ["--target-env", "vulkan1.3", "--scalar-block-layout"];
    run_on("spirv-val", &flags, "translated.spv", &spirv).map(|_| spirv)
}

/// The inputs, with the push constants and three system values in the constant buffers that DXIL has for them.
fn with_system_buffers(inputs: &Inputs, values: [u32; 3]) -> Inputs {
    let (mut inputs, values) = (inputs.clone(), values.map(u32::to_le_bytes).concat());
    let push = inputs.memory.get(&Slot::Push).cloned().unwrap_or_default();
    for (binding, mut bytes) in (0..).zip([push, values]) {
        bytes.resize((bytes.len() + 1).next_multiple_of(16), 0);
        inputs.memory.insert(Slot::binding(SYSTEM_SET, binding), bytes);
    }
    inputs
}

/// As [`device::dispatch`], for what [`translate`] gave.
pub fn dispatch(translated: &[u8], inputs: &Inputs) -> Checked<Outputs> {
    device::dispatch(translated, "main", &with_system_buffers(inputs, inputs.groups))
}

/// As [`device::draw`], for what [`translate`] gave.
pub fn draw(vertex: &[u8], pixel: &[u8], inputs: &Inputs) -> Checked<Outputs> {
    device::draw(vertex, pixel, &with_system_buffers(inputs, [0; 3]))
}
