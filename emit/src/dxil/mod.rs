//! Writes a signed DXIL container.

use shirr_lower::dxil::Program;

/// The container for a lowered module.
pub fn emit(_: &Program) -> Vec<u8> {
    unreachable!("no program is lowered to DXIL")
}
