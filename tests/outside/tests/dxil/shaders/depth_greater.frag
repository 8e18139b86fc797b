// model: 6.0
// check: SV_DepthGreaterEqual
#version 450
layout(location = 0) in vec2 uv;
layout(depth_greater) out float gl_FragDepth;
in float gl_ClipDistance[1];

void main() { gl_FragDepth = uv.x + gl_ClipDistance[0]; }
