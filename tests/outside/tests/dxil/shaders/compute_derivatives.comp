// model: 6.6
#version 450
#extension GL_NV_compute_shader_derivatives : require
layout(local_size_x = 8, local_size_y = 8) in;
layout(derivative_group_quadsNV) in;
layout(binding = 0) uniform sampler2D picture;
layout(binding = 1) buffer Out { vec4 colors[]; };

void main() { colors[gl_LocalInvocationIndex] = dFdx(texture(picture, vec2(gl_GlobalInvocationID.xy) / 8.0)); }
