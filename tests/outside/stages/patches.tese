// keeps: SpacingFractionalOdd, VertexOrderCw, TessCoord, ClipDistance, Patch
#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(triangles, fractional_odd_spacing, cw) in;
layout(location = 0) in vec3 normal[];
layout(location = 1) patch in uint lift;
layout(binding = 0) uniform Camera { layout(row_major) mat4 view; mat4 projection; };
out float gl_ClipDistance[1];

void main() {
    vec4 point = vec4(0.0);
    for (int corner = 0; corner < 3; corner++) {
        point += gl_TessCoord[corner] * (gl_in[corner].gl_Position + vec4(normal[corner], 0.0) * float(eighth(lift)));
    }
    gl_Position = projection * view * point;
    gl_ClipDistance[0] = point.y;
}
