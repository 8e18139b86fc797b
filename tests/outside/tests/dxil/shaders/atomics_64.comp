// model: 6.6
#version 450
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_image_int64 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(local_size_x = 4) in;
layout(binding = 0) buffer Cells { uint64_t cell; uint64_t seen[]; };
layout(binding = 1, r64ui) uniform u64image2D depths;
shared int64_t lowest;

void main() {
    uint i = gl_LocalInvocationIndex;
    seen[i] = atomicMax(cell, 1ul << (32u + i)) + atomicCompSwap(cell, 0ul, 1ul) + uint64_t(atomicMin(lowest, -int64_t(i)));
    imageStore(depths, ivec2(i), imageLoad(depths, ivec2(0)) + imageAtomicMax(depths, ivec2(1), cell));
}
