//! Finds the functions that can run, and the variables that each entry point must list.

use shirr_ir::spirv::{Decoration, StorageClass};
use shirr_ir::{Func, Module, Reach};

/// Makes each entry point's interface what its version asks for. Returns the functions to write, in order.
pub fn complete(module: &mut Module) -> Vec<Func> {
    let (mut reach, lists_all) = (Reach::new(module), module.header.version >= (1, 4));
    for index in 0..module.entry_points.len() {
        let entry = &module.entry_points[index];
        let mut globals = reach.globals(module, entry.function, &entry.interface);
        globals
            .retain(|&id| lists_all || matches!(module.globals[id].space, StorageClass::Input | StorageClass::Output));
        module.entry_points[index].interface = globals;
    }
    let is_exported = |&id: &Func| module.functions[id].decorations.has(Decoration::LinkageAttributes);
    module.live_functions().into_iter().filter(is_exported).for_each(|id| _ = reach.globals(module, id, &[]));
    module.functions.keys().filter(|&function| reach.includes(function)).collect()
}
