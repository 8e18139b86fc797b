//! The map for a wgpu layout, against the HLSL that naga writes for the same layout.

use naga::back::hlsl::{self, BindTarget};
use shirr_outside::{Checked, dxc};

use crate::interface::{bindings, wgsl, with_map};
use crate::{compile, same};

const SHADER: &str = "
    var<immediate> scale: f32;
    @group(0) @binding(0) var<uniform> moved: vec4f;
    @group(0) @binding(1) var<uniform> fixed: vec4f;
    @group(0) @binding(3) var picture: texture_2d<f32>;
    @group(0) @binding(5) var smooth_sampler: sampler;
    @group(0) @binding(6) var shadow_sampler: sampler_comparison;
    @group(1) @binding(0) var shadow: texture_depth_2d;
    @group(1) @binding(1) var<storage> source: array<f32>;
    @group(1) @binding(2) var<storage, read_write> sink: array<f32>;
    @group(1) @binding(3) var painted: texture_storage_2d<rgba8unorm, write>;
    @compute @workgroup_size(1) fn main(@builtin(num_workgroups) groups: vec3u) {
        sink[0] = source[groups.x] * scale + textureSampleCompareLevel(shadow, shadow_sampler, moved.xy, fixed.x);
        textureStore(painted, groups.xy, textureSampleLevel(picture, smooth_sampler, fixed.zw, 0));
    }";

const LAYOUT: &str = "wgpu
    immediates
    0.0 uniform dynamic
    0.1 uniform
    0.2 texture count=3    # this one and 0.4 are not in the shader
    0.3 texture
    0.4 sampler
    0.5 sampler
    0.6 sampler
    1.0 texture
    1.1 read_only_storage dynamic
    1.2 storage
    1.3 storage_texture";

/// What wgpu tells naga for that layout.
fn naga_options() -> hlsl::Options {
    let at = |space, register| BindTarget { space, register, ..Default::default() };
    let dynamic = BindTarget { dynamic_storage_buffer_offsets_index: Some(0), ..at(0, 6) };
    let targets = [
        (0, 0, at(1, 2)),
        (0, 1, at(1, 1)),
        (0, 3, at(0, 3)),
        (0, 5, at(255, 1)),
        (0, 6, at(255, 2)),
        (1, 0, at(0, 5)),
        (1, 1, dynamic),
        (1, 2, at(0, 0)),
        (1, 3, at(0, 1)),
    ];
    hlsl::Options {
        shader_model: hlsl::ShaderModel::V6_0,
        binding_map: targets.map(|(group, binding, target)| (naga::ResourceBinding { group, binding }, target)).into(),
        fake_missing_bindings: false,
        immediates_target: Some(at(0, 0)),
        special_constants_binding: Some(at(1, 4)),
        sampler_heap_target: hlsl::SamplerHeapBindTargets {
            standard_samplers: at(0, 0),
            comparison_samplers: at(0, 2048),
        },
        sampler_buffer_binding_map: [(hlsl::SamplerIndexBufferKey { group: 0 }, at(0, 4))].into(),
        dynamic_storage_buffer_offsets_targets: [(1, hlsl::OffsetsBindTarget { space: 1, register: 3, size: 1 })]
            .into(),
        ..Default::default()
    }
}

pub fn check() -> Checked {
    let module = naga::front::wgsl::parse_str(SHADER).map_err(|error| error.to_string())?;
    let mut validator =
        naga::valid::Validator::new(naga::valid::ValidationFlags::all(), naga::valid::Capabilities::all());
    let (info, mut source) = (validator.validate(&module).map_err(|error| error.to_string())?, String::new());
    hlsl::Writer::new(&mut source, &naga_options(), &Default::default())
        .write(&module, &info, None)
        .map_err(|error| error.to_string())?;
    let (ours, theirs) = (compile(&wgsl(SHADER)?, &with_map(LAYOUT)?)?, dxc::compile(&source, "main", "cs_6_0")?);
    same("the number of resources", bindings(&theirs)?.len(), 13)?;
    same("the resources", bindings(ours.bytes())?, bindings(&theirs)?)?;
    // Both read the heap indices of their samplers from the same elements.
    let elements = |container| {
        let listing = dxc::disassemble(container)?;
        let loads =
            listing.lines().filter(|line| line.contains("@dx.op.bufferLoad.i32(i32 68") && line.contains(", i32 0)"));
        let mut elements: Vec<String> = loads.filter_map(|line| line.split(", ").nth(2)).map(Into::into).collect();
        elements.sort();
        Ok::<_, String>(elements)
    };
    [ours.bytes(), &theirs]
        .into_iter()
        .try_for_each(|container| same("the samplers", elements(container)?, vec!["i32 1".into(), "i32 2".into()]))
}
