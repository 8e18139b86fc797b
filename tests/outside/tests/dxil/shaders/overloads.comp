// Each arithmetic and wave operation on each type that has it.
// model: 6.2
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_subgroup_extended_types_float16 : require
#extension GL_EXT_shader_subgroup_extended_types_int8 : require
#extension GL_EXT_shader_subgroup_extended_types_int16 : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_vote : require
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data { float16_t h[32]; float f[32]; double d[32]; uint16_t s[32]; uint u[32]; uint64_t l[32]; int8_t b[32]; };

#define WAVES(x) \
    x[0] = subgroupAllEqual(x[1]) ? subgroupAdd(x[2]) : subgroupExclusiveMul(x[3]); \
    x[4] = subgroupBroadcastFirst(subgroupBroadcast(subgroupQuadBroadcast(subgroupQuadSwapVertical(x[5]), 1u), 2u));
#define INTEGERS(x, signed) WAVES(x) \
    x[6] = subgroupOr(min(max(x[7], x[8]), x[9])) * x[10] + x[11]; \
    x[12] = x[uint(min(max(signed(x[13]), signed(x[14])), signed(x[15])))];
#define FLOATS(x, type) WAVES(x) \
    x[6] = clamp(abs(min(max(x[7], x[8]), x[9])), type(0), type(1)) * x[10] + fma(x[11], x[12], x[13]);
#define SHORT_FLOATS(x, type, vec) FLOATS(x, type) \
    x[14] = cos(sin(tan(acos(asin(atan(cosh(sinh(tanh(exp2(fract(log2(sqrt(x[15]))))))))))))); \
    x[16] = inversesqrt(x[17]) + roundEven(x[18]) + floor(x[19]) + ceil(x[20]) + trunc(x[21]); \
    x[22] = dot(vec##2(x[23], x[24]), vec##2(x[25], x[26])); \
    x[23] = dot(vec##3(x[24], x[25], x[26]), vec##3(x[27], x[28], x[29])); \
    x[15] = dot(vec##4(x[24], x[25], x[26], x[30]), vec##4(x[17], x[18], x[19], x[31]));

void main() {
    INTEGERS(s, int16_t)
    INTEGERS(u, int)
    INTEGERS(l, int64_t)
    INTEGERS(b, int8_t)
    FLOATS(d, double)
    SHORT_FLOATS(h, float16_t, f16vec)
    SHORT_FLOATS(f, float, vec)
    u[16] = bitfieldReverse(u[17]) + bitCount(u[18]) + findLSB(u[19]) + findMSB(u[20]) + findMSB(int(u[21]));
    u[22] = bitfieldInsert(bitfieldExtract(u[23], 3, 5), bitfieldExtract(int(u[24]), int(u[25]), int(u[26])), 8, 9);
    u[27] = isnan(f[7]) || isinf(f[8]) ? packHalf2x16(unpackHalf2x16(u[28]) * f[9]) : uint(d[20] / d[21]);
}
