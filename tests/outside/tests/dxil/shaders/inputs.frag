// Every built-in of a pixel shader, and every interpolation mode.
// model: 6.0
// check: TEXCOORD                 0               centroid
// check: TEXCOORD                 1                 sample
// check: TEXCOORD                 2 noperspective centroid
// check: TEXCOORD                 3   noperspective sample
// check: SampleFrequency=1
#version 450
#extension GL_ARB_shader_stencil_export : require
layout(location = 0) centroid in vec4 a;
layout(location = 1) sample in vec4 b;
layout(location = 2) noperspective centroid in vec4 c;
layout(location = 3) noperspective sample in vec4 d;
layout(location = 4) in vec4 never_written;
in float gl_CullDistance[2];
layout(location = 0, index = 0) out vec4 color;
layout(location = 0, index = 1) out vec4 factor;

void main() {
    color = a + b + c + d + never_written + vec4(gl_SamplePosition, gl_PointCoord);
    factor = vec4(gl_Layer + gl_ViewportIndex, gl_PrimitiveID + gl_SampleID, gl_CullDistance[1], gl_HelperInvocation);
    gl_FragDepth = gl_FrontFacing ? gl_FragCoord.z : 0.0;
    gl_SampleMask[0] = gl_SampleMaskIn[0] >> 1;
    gl_FragStencilRefARB = 3;
}
