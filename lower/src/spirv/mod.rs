//! Decides how a module is written as SPIR-V: its basic blocks, the sign of each integer, and the form of each
//! instruction.
//!
//! Any verified module is accepted, optimized or not. The version stays, and so do the capabilities.

mod capabilities;
mod choose;
mod expand;
mod flow;
mod interface;
mod layouts;
mod program;
mod relay;
mod signs;
mod size;

use shirr_ir::spirv::Scope;
use shirr_ir::{Module, Result, Watcher};
use shirr_rewrite::{Level, Settings};

pub use capabilities::declare_capabilities;
pub use layouts::is_layout;
pub use program::*;
pub(crate) use size::RULES;
pub use size::Size;

/// Decides everything about a module's SPIR-V.
pub fn lower(mut module: Module, settings: &Settings, watcher: &mut dyn Watcher) -> Result<Program> {
    watcher.require("spirv-relay", &mut module, |module| {
        relay::relay_exits(module);
        Ok(())
    })?;
    let without_layout = watcher.require("spirv-layouts", &mut module, |module| Ok(layouts::separate(module)))?;
    watcher.require("spirv-expand", &mut module, expand::expand)?;

    // SPIR-V gives execution modes to a function, and not to an entry point.
    module.separate_entry_points(|a, b| a.modes == b.modes);
    let reachable = interface::complete(&mut module);
    let mut pairs = choose::Pairs::default();
    let mut functions = Vec::with_capacity(reachable.len());
    for id in reachable {
        let mut body = std::mem::take(&mut module.functions[id].body);
        let blocks = flow::flatten(&mut module, &mut body, settings.level == Level::Size)?;
        functions.push(choose::choose(&mut module, &mut pairs, id, body, blocks));
    }

    let globals: Vec<_> = module.globals.keys().collect();
    let addresses = globals.iter().map(|&global| module.address(global)).collect();
    let is_preserved =
        |&global: &_| settings.preserve_bindings && module.globals[global].decorations.binding().is_some();
    let preserved = globals.into_iter().filter(is_preserved).collect();
    let glsl = module.text("GLSL.std.450");
    let subgroup_scope = module.constants.u32(Scope::Subgroup as u32);
    Ok(Program { module, functions, addresses, preserved, without_layout, glsl, subgroup_scope })
}
