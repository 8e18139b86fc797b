// With early tests a depth that is written has no effect. Input attachments are textures.
// model: 6.0
// check: Texture2DMS
// check: udiv i32
// check: unorm_f32
// check: snorm_f32
#version 450
layout(early_fragment_tests) in;
layout(input_attachment_index = 0, binding = 0) uniform subpassInput albedo;
layout(input_attachment_index = 1, binding = 1) uniform usubpassInputMS material;
layout(binding = 2, r32ui) uniform coherent uimage2D heads;
layout(binding = 3, r32i) uniform iimageBuffer tallies;
layout(binding = 4, rgba8) uniform image2D unorm;
layout(binding = 5, rg16_snorm) uniform image1DArray snorm;
layout(binding = 6, rgba32f) uniform imageCubeArray cubes;
layout(location = 0) out vec4 color;

void main() {
    color = subpassLoad(albedo) + vec4(subpassLoad(material, 1)) + imageAtomicExchange(heads, ivec2(gl_FragCoord.xy), 1u);
    imageStore(unorm, ivec2(imageAtomicAdd(tallies, 1, 2)), imageLoad(snorm, ivec2(3)));
    color += imageLoad(cubes, imageSize(cubes) - 1);
    memoryBarrier();
    gl_FragDepth = 0.5;
}
