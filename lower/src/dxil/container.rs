//! The decisions that concern a whole container: its shader model, its resources and its flags.

use hashbrown::HashSet;
use shirr_ir::spirv::StorageClass;
use shirr_ir::{Global, GlobalVariable, Module, Result, TypeData, bail};
use shirr_rewrite::Settings;

use super::handles::Handles;
use super::requirements::{self, Need};
use super::resources::Resources;
use super::{
    Class, DxOp, Entry, Function, Metadata, Options, Program, Resource, ShaderFlags, ShaderModel, Stage, control,
    entries, flow,
};

/// The version of the validator whose rules and container format are followed.
const VALIDATOR: (u8, u8) = (1, 8);

pub(super) fn assemble(
    mut module: Module,
    mut entries: Vec<Entry>,
    mut resources: Resources,
    settings: &Settings,
    options: &Options,
) -> Result<Program> {
    let (sources, mut kept) = (std::mem::take(&mut module.entry_points), Vec::new());
    for (source, entry) in sources.iter().zip(&mut entries) {
        requirements::gather(
            &module,
            &module.functions[source.function].body,
            entry,
            &mut resources.list,
            options.shader_model,
        )?;
        entries::check_quads(source, entry)?;
        kept.extend(&entry.resources);
    }
    if settings.preserve_bindings {
        // A register that is in use keeps the shape that it is used with.
        let mut taken: HashSet<_> =
            kept.iter().map(|&index: &usize| (resources.list[index].source, resources.list[index].register)).collect();
        for global in module.globals.keys().filter(|&global| is_resource(&module.globals[global])) {
            let declared = resources.declare(&module, global)?.into_iter();
            kept.extend(
                declared.filter(|&index| taken.insert((resources.list[index].source, resources.list[index].register))),
            );
        }
    }
    let (resources, renumbered) = sort_resources(&resources.list, kept)?;
    let flags = requirements::resource_flags(&resources);
    for entry in &mut entries {
        entry.resources.iter_mut().for_each(|index| *index = renumbered[*index]);
        entry.resources.sort_unstable();
    }
    let (shader_model, library) = (shader_model(&entries, flags, options)?, options.library);
    let mut metadata = Metadata {
        shader_model,
        dxil_version: (1, shader_model.0),
        validator_version: VALIDATOR,
        library,
        flags,
        resources,
        entries,
    };

    let symbols: Vec<Global> =
        metadata.resources.iter().filter(|_| library).map(|resource| symbol(&mut module, resource)).collect();
    let handles = Handles { metadata: &metadata, renumbered: &renumbered, symbols: &symbols };
    let functions: Vec<Function> = (sources.iter().map(|source| source.function))
        .map(|function| {
            handles.lower(&mut module, function);
            control::reshape(&mut module, function);
            let mut body = std::mem::take(&mut module.functions[function].body);
            Function { blocks: flow::blocks(&mut body), body }
        })
        .collect();
    finish_flags(&module, &functions, &mut metadata);
    Ok(Program { module, metadata, functions, symbols })
}

fn is_resource(variable: &GlobalVariable) -> bool {
    variable.decorations.binding().is_some() || variable.space == StorageClass::PushConstant
}

/// The resources that are kept, in the order of their registers, and the new index of each old one.
fn sort_resources(all: &[Resource], mut kept: Vec<usize>) -> Result<(Vec<Resource>, Vec<usize>)> {
    kept.sort_unstable_by_key(|&index| (all[index].register, index));
    kept.dedup();
    let mut renumbered = vec![0; all.len()];
    kept.iter().enumerate().for_each(|(new, &old)| renumbered[old] = new);
    let sorted: Vec<Resource> = kept.iter().map(|&index| all[index].clone()).collect();
    for [a, b] in sorted.array_windows() {
        let (first, second) = (a.register, b.register);
        if (first.class, first.space) != (second.class, second.space) || a.last_register() < second.index {
            continue;
        } else if a.source != b.source {
            bail!(
                Options,
                "{} and {} both take register {second}: give one of them another in a binding map",
                a.source,
                b.source
            );
        } else if first.class == Class::Sampler {
            bail!(
                Unsupported,
                "the sampler of {} is used both to compare and not to, and in DXIL it does one or the other",
                a.source
            );
        }
        bail!(Unsupported, "{} is used as two kinds of resource, and a DXIL register holds one", a.source);
    }
    Ok((sorted, renumbered))
}

fn shader_model(entries: &[Entry], flags: ShaderFlags, options: &Options) -> Result<ShaderModel> {
    let mut need = Need::new(options.shader_model);
    if options.library {
        need.at_least(DxOp::CreateHandleForLib.info().since.0, "a library")?;
    }
    if flags.contains(ShaderFlags::WRITABLE_MULTISAMPLED) {
        need.at_least(7, "a multisampled storage image")?;
    }
    Ok(options.shader_model.unwrap_or(entries.iter().map(|entry| entry.lowest_model).fold(need.model, Ord::max)))
}

/// The variable through which a library reaches a resource.
fn symbol(module: &mut Module, resource: &Resource) -> Global {
    let mut ty = module.types.intern(TypeData::Sampler);
    if resource.count != Some(1) {
        let length = resource.count.map(|count| module.constants.u32(count));
        ty = module.types.intern(TypeData::Array { element: ty, length, stride: None });
    }
    let space = StorageClass::UniformConstant;
    module.globals.push(GlobalVariable { name: None, space, ty, initializer: None, decorations: Default::default() })
}

/// The validator computes the flags again and wants the same, so these come from the final blocks.
fn finish_flags(module: &Module, functions: &[Function], metadata: &mut Metadata) {
    let is_uav = |resource: &Resource| resource.register.class == Class::Uav;
    let declares_uavs = metadata.resources.iter().any(is_uav);
    for (entry, Function { body, blocks }) in metadata.entries.iter_mut().zip(functions) {
        for value in blocks.iter().flat_map(|block| block.params.iter().chain(&block.code).chain(&block.choice)) {
            let types = [value].into_iter().chain(body.args(*value)).map(|&value| module.type_of(body, value));
            entry.flags |= requirements::type_flags(body[*value].op, types);
        }
        let uses_uavs = entry.resources.iter().any(|&index| is_uav(&metadata.resources[index]));
        let has_uavs = if metadata.library { uses_uavs } else { declares_uavs };
        entry
            .flags
            .set(ShaderFlags::UAVS_IN_EVERY_STAGE, has_uavs && entry.stage == Stage::Vertex && !metadata.library);
        entry.flags.set(ShaderFlags::NO_ALIAS, has_uavs && module.no_alias && metadata.shader_model.0 >= 7);
        metadata.flags |= entry.flags;
    }
}
