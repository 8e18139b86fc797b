// Each geometry and way of reading a texture. An image has one texture object for each sampler that it is used with.
@group(0) @binding(0) var line: texture_1d<i32>;
@group(0) @binding(1) var plane: texture_2d<f32>;
@group(0) @binding(2) var layers: texture_2d_array<u32>;
@group(0) @binding(3) var volume: texture_3d<f32>;
@group(0) @binding(4) var cube: texture_cube<f32>;
@group(0) @binding(5) var cubes: texture_cube_array<f32>;
@group(0) @binding(6) var depths: texture_depth_2d_array;
@group(1) @binding(0) var soft: sampler;
@group(1) @binding(1) var hard: sampler;
@group(1) @binding(2) var shadow: sampler_comparison;
@group(2) @binding(0) var<storage, read_write> out: array<vec4f, 12>;

fn sample(image: texture_2d<f32>, how: sampler, at: vec2f, level: f32) -> vec4f {
    return textureSampleLevel(image, how, at, level, vec2(1, -2));
}

@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let at = vec3f(id) + 0.25;
    out[0] = vec4f(textureLoad(line, id.x, 0));
    out[1] = sample(plane, soft, at.xy, at.z);
    out[2] = sample(plane, hard, at.xy, 0);
    out[3] = textureLoad(plane, id.xy, id.z);
    out[4] = vec4f(textureGather(2, layers, hard, at.xy, id.z));
    out[5] = textureSampleGrad(volume, soft, at, at.yzx, at.zxy);
    out[6] = textureSampleLevel(cube, soft, at, 1);
    out[7] = textureSampleLevel(cubes, soft, at, id.x, 1);
    out[8] = vec4f(textureSampleCompareLevel(depths, shadow, at.xy, id.z, 0.5));
    out[9] = textureGatherCompare(depths, shadow, at.xy, id.z, 0.5);
    out[10] = vec4f(vec3f(textureDimensions(volume, id.x)), f32(textureNumLayers(layers)));
    out[11] = vec4f(f32(textureNumLevels(plane)), 0, 0, 0);
}
// options: -t ptx
// check-count: 2 .param .u64 plane$
// check-count: 9 .param .u64
// check: tex.1d.v4.s32.s32
// check: tex.level.2d.v4.f32.f32 {...}, [%d..., {...}], %r..., {%r..., %r...};
// check: tex.2d.v4.f32.f32
// check: tex.level.2d.v4.f32.s32
// check: tld4.b.a2d.v4.u32.f32
// check: tex.grad.3d.v4.f32.f32
// check: tex.level.cube.v4.f32.f32
// check: tex.level.acube.v4.f32.f32
// check: tex.a2d.v4.f32.f32 {...}, [%d..., {...}], %r
// check: tld4.r.a2d.v4.f32.f32 {...}, [%d..., {...}], %r
// check: txq.level.depth.b32
// check: txq.array_size.b32
// options: -t ptx -O0
// check-count: 9 .param .u64
