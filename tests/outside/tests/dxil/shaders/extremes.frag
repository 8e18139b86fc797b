// Constants that Vulkan takes and the validator looks at, and derivatives of what a wave operation gave.
// model: 6.0
// check: float -1.600000e+01, float undef)  ; SampleBias
#version 450
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_quad : require
layout(binding = 0) uniform sampler2D picture;
layout(binding = 1) uniform Index { uint index; };
layout(binding = 2) uniform sampler2D only[1];
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    color = texture(picture, uv, -100.0) + texture(picture, uv, 100.0) + textureGatherOffset(picture, uv, ivec2(-32, 31));
    color += texture(only[index], subgroupBroadcastFirst(uv)) + subgroupQuadBroadcast(uv.x, 7u);
}
