// What a twin needs to be GLSL.
#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_integer_dot_product : require
#extension GL_EXT_shader_atomic_float : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_shuffle : require
layout(local_size_x = 16, local_size_y = 4) in;

layout(binding = 0) readonly buffer Src { uint src[256]; };
layout(binding = 1) buffer Exact { uint exact[64][64]; };
layout(binding = 3) buffer Near { float near[64][64]; };
layout(binding = 4) uniform sampler1D line;
layout(binding = 6) uniform sampler2D plane;
layout(binding = 8) uniform sampler3D volume;
layout(binding = 10) uniform sampler2DArray planes;
layout(binding = 12) uniform samplerCube cube;
layout(binding = 14) uniform samplerCubeArray cubes;
layout(binding = 16, rgba32f) uniform image2D wide;
layout(binding = 18, r32ui) uniform uimage3D deep;
layout(binding = 20, rg32ui) uniform uimage1DArray layered;

#define FUNCTION
#define TABLE const
#define SHARED shared
#define PRECISE precise
#define OUT(type) out type
#define BEGIN void main() { uint t = gl_LocalInvocationIndex;
#define END }
#define as_float uintBitsToFloat
#define as_uint floatBitsToUint
#define rounded_add(a, b) ((a) + (b))
#define rounded_mul(a, b) ((a) * (b))
#define rounded_div(a, b) ((a) / (b))

uint umul_high(uint a, uint b) { uint high, low; umulExtended(a, b, high, low); return high; }
int smul_high(int a, int b) { int high, low; imulExtended(a, b, high, low); return high; }
uint dot4(uint a, uint b, uint c) { return dotPacked4x8EXT(a, b) + c; }
int dot4(int a, int b, int c) { return dotPacked4x8EXT(a, b) + c; }
uint select_bytes(uint a, uint b, uint selector) {
    uint result = 0u;
    for (uint i = 0u; i < 4u; i++) {
        uint which = selector >> (4u * i) & 7u;
        result |= ((which < 4u ? a : b) >> (8u * (which & 3u)) & 255u) << (8u * i);
    }
    return result;
}
uint to_halves(float a, float b) { return packHalf2x16(vec2(a, b)); }
float from_half(uint bits) { return unpackHalf2x16(bits).x; }
uint add_halves(uint a, uint b) { return packFloat2x16(unpackFloat2x16(a) + unpackFloat2x16(b)); }
uint mul_halves(uint a, uint b) { return packFloat2x16(unpackFloat2x16(a) * unpackFloat2x16(b)); }
#define saturate(x) clamp(x, 0.0, 1.0)
#define atan2 atan

// Subgroup operations work within eights, so that the size of a subgroup does not matter.
#define FIRST (gl_SubgroupInvocationID & ~7u)
#define LANE (gl_SubgroupInvocationID & 7u)
uint read_lane(uint x, uint lane) { return subgroupShuffle(x, FIRST + lane); }
uint read_xor(uint x, uint mask) { return subgroupShuffleXor(x, mask); }
uint read_up(uint x, uint by) { return read_lane(x, LANE >= by ? LANE - by : LANE); }
uint read_down(uint x, uint by) { return read_lane(x, LANE + by < 8u ? LANE + by : LANE); }
uint ballot(bool vote) { return subgroupBallot(vote).x >> FIRST & 255u; }
bool all_of(bool vote) { return subgroupClusteredAnd(vote, 8); }
bool any_of(bool vote) { return subgroupClusteredOr(vote, 8); }
uint sum_of(uint x) { return subgroupClusteredAdd(x, 8); }
int least_of(int x) { return subgroupClusteredMin(x, 8); }
uint sum_among(uint members, uint x) { return sum_of(x); }
uint equals(uint x) {
    uint mask = 0u;
    for (uint lane = 0u; lane < 8u; lane++) mask |= uint(read_lane(x, lane) == x) << lane;
    return mask;
}

#define sample_line(x) textureLod(line, x, 0.0)
#define sample_plane(x, y) textureLod(plane, vec2(x, y), 0.0)
#define sample_shifted(x, y) textureLodOffset(plane, vec2(x, y), 0.0, ivec2(1, -2))
#define sample_sloped(x, y) textureGrad(plane, vec2(x, y), vec2(0.01, 0.0), vec2(0.0, 0.01))
#define sample_volume(x, y, z) textureLod(volume, vec3(x, y, z), 0.0)
#define sample_planes(x, y, layer) textureLod(planes, vec3(x, y, layer), 0.0)
#define sample_cube(x, y, z) textureLod(cube, vec3(x, y, z), 0.0)
#define sample_cubes(x, y, z, layer) textureLod(cubes, vec4(x, y, z, layer), 0.0)
#define gather_plane(x, y, channel) textureGather(plane, vec2(x, y), channel)
#define fetch_plane(x, y) texelFetch(plane, ivec2(x, y), 0)
#define plane_width() uint(textureSize(plane, 0).x)
#define load_wide(x, y) imageLoad(wide, ivec2(x, y))
#define store_wide(x, y, texel) imageStore(wide, ivec2(x, y), texel)
#define load_deep(x, y, z) imageLoad(deep, ivec3(x, y, z))[0]
#define store_deep(x, y, z, word) imageStore(deep, ivec3(x, y, z), uvec4(word))
#define load_layered(x, layer) imageLoad(layered, ivec2(x, layer))
#define store_layered(x, layer, a, b) imageStore(layered, ivec2(x, layer), uvec4(a, b, 0, 0))
