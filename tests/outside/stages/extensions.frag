// Instructions that shirr knows only from the grammar, among ones that it knows well.
// keeps: OpImageSparseSampleImplicitLod, OpImageSparseTexelsResident, 2 OpReadClockKHR, FMid3AMD, PerVertexKHR
// keeps: OpBeginInvocationInterlockEXT, OpEndInvocationInterlockEXT, OpGroupNonUniformRotateKHR, OpSDotAccSat, ConstOffsets
// keeps: OpDemoteToHelperInvocation, InterpolateAtOffset, OpGroupNonUniformQuadAllKHR, OpAtomicIAdd, SubpassData
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_ARB_sparse_texture2 : require
#extension GL_ARB_fragment_shader_interlock : require
#extension GL_AMD_shader_trinary_minmax : require
#extension GL_EXT_shader_realtime_clock : require
#extension GL_EXT_fragment_shader_barycentric : require
#extension GL_EXT_demote_to_helper_invocation : require
#extension GL_EXT_integer_dot_product : require
#extension GL_EXT_shader_quad_control : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_KHR_shader_subgroup_rotate : require
#include "common.glsl"
layout(pixel_interlock_ordered) in;
layout(binding = 0) uniform sampler2D pages;
layout(binding = 1, r32ui) coherent uniform uimage2D counts;
layout(binding = 2, input_attachment_index = 0) uniform subpassInput below;
layout(location = 0) in vec2 uv;
layout(location = 1) pervertexEXT in vec3 corner[];
layout(location = 0) out vec4 color;

void main() {
    uint start = clockRealtime2x32EXT().x;
    vec4 texel;
    if (!sparseTexelsResidentARB(sparseTextureARB(pages, interpolateAtOffset(uv, vec2(0.25)), texel))) demote;
    const ivec2 offsets[4] = { ivec2(0), ivec2(1, 0), ivec2(0, -1), ivec2(-1) };
    texel += textureGatherOffsets(pages, uv, offsets) + subpassLoad(below);
    texel.xyz += mid3(corner[0], corner[1], corner[2]) * gl_BaryCoordEXT;
    color = subgroupQuadAll(texel.w > 0.0) ? subgroupRotate(texel, 1) : texel;
    beginInvocationInterlockARB();
    int elapsed = int(eighth(clockRealtime2x32EXT().x - start));
    imageAtomicAdd(counts, ivec2(uv), uint(dotPacked4x8AccSatEXT(elapsed, elapsed, 1)));
    endInvocationInterlockARB();
}
