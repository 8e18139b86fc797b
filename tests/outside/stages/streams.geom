// Each vertex takes the outputs as they are, so no store to one is dead, though the next overwrites it.
// glslang: --target-env vulkan1.0
// keeps: 3 OpEmitStreamVertex, 2 OpEndStreamPrimitive, 6 OpStore, 1 Invocations, XfbStride
#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(triangles, invocations = 2) in;
layout(points, max_vertices = 3) out;
layout(location = 0) in uint tag[];
layout(location = 0, stream = 0) out uint first;
layout(location = 1, stream = 1, xfb_buffer = 0, xfb_offset = 0) out uint second;

void main() {
    first = eighth(tag[0]);
    gl_Position = gl_in[0].gl_Position;
    EmitStreamVertex(0);
    first = eighth(tag[0]);
    gl_Position = gl_in[gl_InvocationID].gl_Position;
    gl_Layer = 1;
    EmitStreamVertex(0);
    EndStreamPrimitive(0);
    second = tag[2];
    EmitStreamVertex(1);
    EndStreamPrimitive(1);
}
