// model: 6.8
#version 450
layout(binding = 0) uniform sampler2DShadow plane;
layout(location = 0) in vec4 at;
layout(location = 0) out vec4 color;

void main() { color = vec4(texture(plane, at.xyz, at.w), textureGrad(plane, at.xyz, at.xy, at.zw), textureQueryLod(plane, at.xy)); }
