//! What each entry point declares, and whether DXIL can say it.

use hashbrown::HashSet;
use shirr_ir::spirv::{Decoration, ExecutionMode, ExecutionModel, StorageClass};
use shirr_ir::{EntryPoint, Module, Operand, Result, bail};

use super::{Denormals, Entry, Options, ShaderFlags, ShaderModel, Stage};

const MAX_THREADS: u64 = 1024;
const MAX_THREADS_IN_Z: u32 = 64;

/// The execution modes that change what a shader does, and that DXIL has no way to say.
const REFUSED_MODES: [ExecutionMode; 11] = {
    use ExecutionMode::*;
    [
        OriginLowerLeft,
        PixelCenterInteger,
        PostDepthCoverage,
        RoundingModeRTZ,
        Xfb,
        PixelInterlockOrderedEXT,
        PixelInterlockUnorderedEXT,
        SampleInterlockOrderedEXT,
        SampleInterlockUnorderedEXT,
        ShadingRateInterlockOrderedEXT,
        ShadingRateInterlockUnorderedEXT,
    ]
};

/// Starts the metadata of each entry point, and gives each a function of its own.
pub(super) fn describe(module: &mut Module, options: &Options) -> Result<Vec<Entry>> {
    match module.entry_points.len() {
        0 => bail!(Invalid, "the module has no entry point"),
        count if count > 1 && !options.library => {
            bail!(Options, "a DXIL container holds one of the {count} entry points, unless it is a library")
        }
        _ => {}
    }
    if let Some(semantic) = options.bindings.vertex_inputs.as_ref().filter(|semantic| !is_semantic(semantic)) {
        bail!(
            Options,
            "`{semantic}` is no semantic for vertex inputs: use letters and `_`, and do not start with `SV_`"
        );
    }
    module.separate_entry_points(|_, _| false);
    let mut names = HashSet::new();
    let describe = |source: &EntryPoint| {
        // LLVM and DXIL reserve names that have dots.
        let mut name = source.name.replace(|letter: char| letter == '.' || letter.is_control(), "_");
        if name.is_empty() || !names.insert(name.clone()) {
            name = (names.len()..)
                .map(|count| format!("{name}_{count}"))
                .find(|name| names.insert(name.clone()))
                .unwrap_or(name);
        }
        entry(module, source, name, options)
    };
    module.entry_points.iter().map(describe).collect()
}

fn is_semantic(name: &str) -> bool {
    let is_reserved = name.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("SV_"));
    (1..=64).contains(&name.len())
        && !is_reserved
        && name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
}

fn entry(module: &Module, source: &EntryPoint, name: String, options: &Options) -> Result<Entry> {
    let stage = match source.stage {
        ExecutionModel::Vertex => Stage::Vertex,
        ExecutionModel::Fragment => Stage::Pixel,
        ExecutionModel::GLCompute => Stage::Compute,
        other => bail!(
            Unsupported,
            "`{name}` is a {other:?} shader, and DXIL is written for vertex, pixel and compute shaders"
        ),
    };
    if let Some(mode) = REFUSED_MODES.into_iter().find(|&mode| source.mode(mode).is_some()) {
        bail!(Unsupported, "DXIL has nothing for the execution mode {mode:?}");
    }
    let for_singles =
        |mode| source.modes.iter().any(|(other, width)| *other == mode && width[..] == [Operand::Word(32)]);
    let denormals =
        [(ExecutionMode::DenormPreserve, Denormals::Preserve), (ExecutionMode::DenormFlushToZero, Denormals::Flush)];
    let mut flags = ShaderFlags::empty();
    flags.set(
        ShaderFlags::EARLY_DEPTH,
        stage == Stage::Pixel && source.mode(ExecutionMode::EarlyFragmentTests).is_some(),
    );
    Ok(Entry {
        name,
        stage,
        threads: (stage == Stage::Compute).then(|| threads(module, source)).transpose()?,
        wave_size: options.wave_size.map(|size| size.check()).transpose()?.filter(|_| stage == Stage::Compute),
        denormals: denormals.into_iter().find_map(|(mode, denormals)| for_singles(mode).then_some(denormals)),
        shared_bytes: 0,
        flags,
        lowest_model: ShaderModel::default(),
        uses_derivatives: false,
        synchronizes: false,
        per_sample: false,
        resources: Vec::new(),
        inputs: Vec::new(),
        outputs: Vec::new(),
    })
}

fn threads(module: &Module, source: &EntryPoint) -> Result<[u32; 3]> {
    let Some(threads @ [x, y, z]) = module.known_workgroup_size(source) else {
        bail!(Invalid, "the compute shader `{}` has no workgroup size", source.name);
    };
    let total = threads.iter().fold(1u64, |total, &axis| total.saturating_mul(axis.into()));
    if !(1..=MAX_THREADS).contains(&total) || z > MAX_THREADS_IN_Z {
        bail!(
            Limit,
            "a workgroup of {x} x {y} x {z}: Direct3D 12 allows 1 to {MAX_THREADS} threads, and {MAX_THREADS_IN_Z} in z"
        );
    }
    Ok(threads)
}

/// Direct3D makes quads of four consecutive threads in a group of one row, and of 2 x 2 in any other.
pub(super) fn check_quads(source: &EntryPoint, entry: &Entry) -> Result<()> {
    let Some([x, y, z]) = entry.threads.filter(|_| entry.uses_derivatives) else { return Ok(()) };
    let is_linear = source.mode(ExecutionMode::DerivativeGroupLinearKHR).is_some();
    if if (y, z) == (1, 1) { x % 4 != 0 } else { is_linear || x % 2 != 0 || y % 2 != 0 } {
        bail!(Unsupported, "DXIL has no such derivatives in a workgroup of {x} x {y} x {z}");
    }
    Ok(())
}

pub(super) fn has_invariant_output(module: &Module) -> bool {
    module.globals.values().filter(|global| global.space == StorageClass::Output).any(|global| {
        let members = module.types.as_struct(global.ty).into_iter().flat_map(|block| &block.members);
        members
            .map(|member| &member.decorations)
            .chain([&global.decorations])
            .any(|found| found.has(Decoration::Invariant))
    })
}
