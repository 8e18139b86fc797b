//! What a module's execution modes and the user's options allow to be done to floats.

use shirr_ir::Module;
use shirr_ir::spirv::ExecutionMode as Mode;

use crate::{FloatMode, Freedoms};

fn has_mode(module: &Module, modes: &[Mode]) -> bool {
    module.entry_points.iter().flat_map(|entry| &entry.modes).any(|(mode, _)| modes.contains(mode))
}

/// Whether float arithmetic rounds as the op table does. If not, none of it may be folded or rewritten.
pub fn floats_are_ordinary(module: &Module) -> bool {
    !has_mode(module, &[Mode::RoundingModeRTZ, Mode::DenormFlushToZero])
}

/// The freedoms that `mode` gives in this module.
pub fn float_freedoms(module: &Module, mode: FloatMode) -> Freedoms {
    const CONTROLS: [Mode; 5] = [
        Mode::ContractionOff,
        Mode::DenormPreserve,
        Mode::FPFastMathDefault,
        Mode::RoundingModeRTE,
        Mode::SignedZeroInfNanPreserve,
    ];
    match mode {
        _ if !floats_are_ordinary(module) || has_mode(module, &CONTROLS) => Freedoms::empty(),
        FloatMode::Strict => Freedoms::empty(),
        FloatMode::Relaxed => Freedoms::ROUNDING | Freedoms::ZERO_SIGN,
        FloatMode::Fast => Freedoms::all(),
    }
}
