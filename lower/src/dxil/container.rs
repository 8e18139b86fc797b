//! The decisions that concern a whole container: its shader model, its resources and its flags.

use hashbrown::HashSet;
use shirr_ir::spirv::StorageClass;
use shirr_ir::{EntryPoint, Global, GlobalVariable, Inst, Module, Result, TypeData, bail};
use shirr_rewrite::Settings;

use super::handles::Handles;
use super::requirements::{self, Need, type_flags};
use super::resources::Resources;
use super::{
    Class, DxOp, Entry, Function, Metadata, Options, Program, Resource, ShaderFlags, ShaderModel, Stage, control,
    entries, flow,
};

/// The version of the validator whose rules and container format are followed.
const VALIDATOR: (u8, u8) = (1, 8);

pub(super) fn assemble(
    mut module: Module,
    entries: Vec<Entry>,
    resources: Resources,
    settings: &Settings,
    options: &Options,
) -> Result<Program> {
    let (mut metadata, renumbered) = describe(&module, entries, resources, settings, options)?;
    let symbols: Vec<Global> =
        metadata.resources.iter().filter(|_| options.library).map(|resource| symbol(&mut module, resource)).collect();
    let handles = Handles { metadata: &metadata, renumbered: &renumbered, symbols: &symbols };
    let mut functions = Vec::new();
    for EntryPoint { function, .. } in std::mem::take(&mut module.entry_points) {
        handles.lower(&mut module, function);
        control::reshape(&mut module, function);
        let mut body = std::mem::take(&mut module.functions[function].body);
        functions.push(Function { blocks: flow::blocks(&mut body), body });
    }
    finish_flags(&module, &functions, &mut metadata);
    Ok(Program { module, metadata, functions, symbols })
}

/// The metadata but for its last flags, and the index in it of each resource that lowering met.
fn describe(
    module: &Module,
    mut entries: Vec<Entry>,
    mut resources: Resources,
    settings: &Settings,
    options: &Options,
) -> Result<(Metadata, Vec<usize>)> {
    let (mut kept, mut typed_loads) = (Vec::new(), Vec::new());
    for (source, entry) in module.entry_points.iter().zip(&mut entries) {
        let body = &module.functions[source.function].body;
        typed_loads.push(requirements::gather(module, body, entry, &mut resources.list, options.shader_model)?);
        entries::check_quads(source, entry)?;
        kept.extend(&entry.resources);
    }
    if settings.preserve_bindings {
        keep_declared(module, &mut resources, &mut kept)?;
    }
    let (resources, renumbered) = sort_resources(&resources.list, kept)?;
    let flags = requirements::resource_flags(&resources);
    let (shader_model, library) = (shader_model(&entries, flags, options)?, options.library);
    // Until handles are annotated, the validator does not see what an element of a library's array is.
    let is_seen = |&old: &usize| {
        !library || shader_model >= DxOp::AnnotateHandle.info().since || resources[renumbered[old]].count == Some(1)
    };
    for (entry, loads) in entries.iter_mut().zip(typed_loads) {
        entry.flags.set(ShaderFlags::TYPED_UAV_LOADS, loads.iter().any(is_seen));
        entry.resources.iter_mut().for_each(|index| *index = renumbered[*index]);
        entry.resources.sort_unstable();
    }
    let (dxil_version, validator_version) = ((1, shader_model.0), VALIDATOR);
    Ok((Metadata { shader_model, dxil_version, validator_version, library, flags, resources, entries }, renumbered))
}

/// Keeps the resources that nothing uses. A register that is in use keeps the shape that it is used with.
fn keep_declared(module: &Module, resources: &mut Resources, kept: &mut Vec<usize>) -> Result<()> {
    let place = |resources: &Resources, index: usize| (resources.list[index].source, resources.list[index].register);
    let mut taken: HashSet<_> = kept.iter().map(|&index| place(resources, index)).collect();
    for (global, variable) in &module.globals {
        if variable.decorations.binding().is_some() || variable.space == StorageClass::PushConstant {
            let declared = resources.declare(module, global)?;
            kept.extend(declared.into_iter().filter(|&index| taken.insert(place(resources, index))));
        }
    }
    Ok(())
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
        for &value in blocks.iter().flat_map(|block| block.params.iter().chain(&block.code).chain(&block.choice)) {
            let Inst { op, ty, .. } = body[value];
            entry.flags |= type_flags(op, ty);
            body.args(value).iter().for_each(|&arg| entry.flags |= type_flags(op, module.type_of(body, arg)));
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
