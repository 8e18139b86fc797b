// Comparisons, multisampled and integer textures, and a lowest level, all without a later model.
// model: 6.0
// check: Tiled resources
#version 450
#extension GL_ARB_sparse_texture_clamp : require
layout(binding = 0) uniform sampler2DShadow plane;
layout(binding = 1) uniform samplerCubeArrayShadow cubes;
layout(binding = 2) uniform sampler2DArrayShadow cascades;
layout(binding = 3) uniform sampler2DMS samples;
layout(binding = 4) uniform isampler2DMSArray layered;
layout(binding = 5) uniform usampler2D ids;
layout(binding = 6) uniform sampler2D picture;
layout(location = 0) in vec4 at;
layout(location = 0) out vec4 color;
layout(location = 1) out vec4 other;

void main() {
    color = vec4(texture(plane, at.xyz), textureProjOffset(plane, at, ivec2(1)), texture(cubes, at, at.x), textureLod(plane, at.xyz, 0.0));
    color += textureGather(cascades, at.xyz, at.w) + textureGrad(cascades, at, vec2(0.0), vec2(0.0));
    other = texelFetch(samples, ivec2(at.xy), 1) + vec4(texelFetch(layered, ivec3(at.xyz), 0)) + vec4(textureGather(ids, at.xy));
    other += vec4(textureSize(layered), textureSamples(samples)) + textureClampARB(picture, at.xy, at.z);
}
