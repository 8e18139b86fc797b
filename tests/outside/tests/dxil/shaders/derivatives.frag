// model: 6.0
// run
#version 450
#extension GL_EXT_demote_to_helper_invocation : require
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 along;
layout(location = 1) out vec4 widths;

void main() {
    float bent = uv.x * uv.y;
    if (uv.x < 0.25 && uv.y < 0.25) demote;
    along = vec4(dFdxFine(bent), dFdyFine(bent), dFdxCoarse(bent), dFdyCoarse(bent));
    widths = vec4(fwidthFine(bent), fwidthCoarse(bent), dFdx(uv.x) + dFdy(3.0), helperInvocationEXT());
}
