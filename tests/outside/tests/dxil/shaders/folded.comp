// Once its constants are known it divides by zero, indexes past an end, takes the logarithm of infinity, stores an
// undefined value and never leaves a loop. None of that is reached, and the validator would refuse all of it.
// model: 6.0
// check: llvm.loop.unroll.disable
// check: dx.controlflow.hints
// run
#version 450
#extension GL_EXT_control_flow_attributes : require
layout(local_size_x = 4) in;
layout(constant_id = 0) const uint ZERO = 0u;
layout(constant_id = 1) const bool STOPS = false;
layout(binding = 0) buffer Data { uint words[8]; };
shared uint cells[4];

void main() {
    uint i = gl_LocalInvocationIndex, unset;
    cells[i] = words[i];
    [[dont_flatten]] if (gl_NumWorkGroups.z == 99u) {
        words[0] = words[1] / ZERO + uint(int(words[2]) % int(ZERO)) + cells[ZERO + 4u];
        words[3] = floatBitsToUint(asin(1.0 / float(ZERO)) + log2(uintBitsToFloat(0x7f800000u + ZERO)) * float(i));
        words[4] = unset;
        while (!STOPS) words[5]++;
    }
    [[dont_unroll]] for (uint trip = 0u; trip < 3u; trip++) words[i] += cells[i] + 1u;
}
