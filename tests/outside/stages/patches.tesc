// Invocations share their outputs, so the load after the barrier cannot take the value of the store before it.
// keeps: 1 OpControlBarrier, OutputVertices, Patch, OpLoad %float
#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(vertices = 3) out;
layout(location = 0) in uint level[];
layout(location = 0) out float weight[];
layout(location = 1) patch out float shared_level;

void main() {
    gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
    shared_level = 1.0;
    weight[gl_InvocationID] = float(eighth(level[gl_InvocationID]));
    barrier();
    for (int edge = 0; edge < 3; edge++) gl_TessLevelOuter[edge] = shared_level;
    gl_TessLevelInner[0] = float(gl_PatchVerticesIn);
}
