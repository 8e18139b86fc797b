// Each invocation has cells of its own, so that what an atomic returns is known.
// model: 6.0
// run
#version 450
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_atomic_float : require
layout(local_size_x = 4) in;
layout(binding = 0) buffer Cells { uint unsigned_cell[4]; int signed_cell[4]; float float_cell[4]; float sum; };
layout(binding = 1) buffer Out { uvec4 words[4][8]; };
shared uint shared_unsigned[4];
shared int shared_signed[4];
shared float shared_float[4];

#define EVERY(first, u, s, f) \
    atomicStore(u, 77u * i, gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsRelease); \
    s = -5; \
    f = 0.5; \
    words[i][first] = uvec4(atomicAdd(u, 9u), atomicAnd(u, 0xfdu), atomicOr(u, 0x300u), atomicXor(u, 0x111u)); \
    words[i][first + 1] = uvec4(atomicMin(u, 0xf0000000u), atomicMax(u, 0xf0000000u), atomicMin(s, 3), atomicMax(s, 3)); \
    words[i][first + 2] = uvec4(atomicExchange(u, 4u), atomicCompSwap(u, 5u, 6u), atomicCompSwap(u, 4u, 7u), s); \
    words[i][first + 3] = uvec4(atomicLoad(u, gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsAcquire), \
                                floatBitsToUint(vec3(atomicAdd(f, 2.0), atomicExchange(f, 8.0), f)));

void main() {
    if (gl_WorkGroupID.x != 0u) return;
    uint i = gl_LocalInvocationIndex;
    if (i == 0u) sum = 0.0;
    memoryBarrierBuffer();
    barrier();
    EVERY(0, unsigned_cell[i], signed_cell[i], float_cell[i])
    EVERY(4, shared_unsigned[i], shared_signed[i], shared_float[i])
    atomicAdd(sum, float(i));
}
