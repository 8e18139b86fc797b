//! Every texture has a level 0.

use shirr_ir::{Algebra, Module, Op};

/// Says so of each `image_levels`. The e-graph then drops the query from WGSL's bounds check on level 0, which spares
/// most kernels an instruction that CUDA's driver is reported not to load.
pub(super) fn assume_a_level(module: &mut Module) {
    for function in module.live_functions() {
        if module.functions[function].body.insts().iter().all(|inst| inst.op != Op::ImageLevels) {
            continue;
        }
        module.rebuild(function, |copier| {
            for old in copier.old.values() {
                let (inst, new) = (copier.old[old], copier.copy(old));
                if inst.op == Op::ImageLevels {
                    let one = copier.bits(inst.ty, 1);
                    let levels = copier.op(Op::UMax, &[new, one]);
                    copier.set(old, levels);
                }
            }
        });
    }
}
