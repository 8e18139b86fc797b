//! The DXIL target: from an optimized module to basic blocks of DXIL's instructions, and the metadata that goes with
//! them. [`lower`] lists the steps.

mod arrays;
mod atomics;
mod binding_map;
mod buffers;
mod bytes;
mod calls;
mod container;
mod control;
mod entries;
mod flow;
mod handles;
mod images;
mod instructions;
mod interface;
mod metadata;
mod operations;
mod options;
mod requirements;
mod resources;
mod selection;
mod signature;
mod switches;
mod table;
mod waves;
mod wgpu;

use shirr_ir::{Body, Func, Global, Module, Result, Watcher};
use shirr_rewrite::{Level, Settings, float_freedoms, passes};

pub use binding_map::*;
pub use flow::{Block, Edge};
pub use metadata::*;
pub use options::*;
pub use selection::RULES;
pub use table::*;
pub use wgpu::*;

use crate::legalize::initialize::zero_workgroups;
use crate::legalize::{legalize, merge_accesses, refuse_opaque};

/// What a container holds, with nothing left to decide.
#[derive(Clone, Debug)]
pub struct Program {
    /// The types, constants and variables that the functions use. Every variable is an array of scalars, or one of
    /// `symbols`.
    pub module: Module,
    /// What the container declares.
    pub metadata: Metadata,
    /// The function of each entry of the metadata.
    pub functions: Vec<Function>,
    /// In a library, the variable for each resource of the metadata.
    pub symbols: Vec<Global>,
}

/// A function in which every instruction is one of LLVM's or a [`Call`].
///
/// An instruction that is `PRECISE` may not be rewritten by the driver. An undefined handle stands for an argument that
/// a call does not use.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its instructions, which run only as `blocks` say.
    pub body: Body,
    /// Its basic blocks, starting with the entry.
    pub blocks: Vec<Block>,
}

/// Lowers an optimized module whose specialization constants are frozen. It has one entry point, unless a library is
/// asked for.
///
/// # Errors
/// If the module needs something that DXIL, or the shader model that was asked for, does not have.
pub fn lower(mut module: Module, settings: &Settings, options: &Options, watcher: &mut dyn Watcher) -> Result<Program> {
    let mut entries = entries::describe(&mut module, options)?;
    let sources = module.entry_points.clone();
    let functions: Vec<Func> = sources.iter().map(|source| source.function).collect();
    let target = selection::Dxil { model: options.shader_model.unwrap_or(ShaderModel::LATEST) };
    let mut resources = resources::Resources::new(&module, &options.bindings);
    let invariant = entries::has_invariant_output(&module);
    // Without calls to inline, an optimized module gets no dead code that selection would not drop anyway.
    let needs_cleaning = settings.level == Level::None || module.live_functions().len() > functions.len();

    watcher.require("inline-all", &mut module, |module| passes::inline(module, passes::Inlining::Everything))?;
    watcher.require("dxil-interface", &mut module, |module| {
        refuse_opaque(module, "DXIL")?;
        zero_workgroups(module)?;
        let mut pairs = sources.iter().zip(&mut entries);
        pairs.try_for_each(|(source, entry)| interface::lower(module, source, entry, options, &mut resources))
    })?;
    watcher.require("promote", &mut module, |module| Ok(passes::promote(module)))?;
    if needs_cleaning {
        watcher.require("clean", &mut module, |module| Ok(passes::clean(module)))?;
    }
    legalize(&mut module, &target, watcher)?;
    watcher.require("dxil-operations", &mut module, |module| {
        let mut arrays = arrays::Arrays::default();
        functions.iter().zip(&entries).try_for_each(|(&function, entry)| {
            operations::lower(module, function, (entry.stage, invariant), &mut resources, &mut arrays)?;
            bytes::widen(module, function);
            Ok(())
        })
    })?;
    shirr_rewrite::select(&mut module, settings, &target, watcher)?;
    if settings.level == Level::None {
        watcher.run("clean", &mut module, |module| Ok(passes::clean(module)))?;
    } else {
        watcher.run("merge-accesses", &mut module, |module| {
            merge_accesses(module, &target);
            Ok(())
        })?;
    }
    watcher.require("dxil-instructions", &mut module, |module| {
        let freedoms = float_freedoms(module, settings.float);
        functions.iter().try_for_each(|&function| instructions::lower(module, function, freedoms, &mut resources))
    })?;
    watcher.before("dxil-container");
    container::assemble(module, entries, resources, settings, options)
}
