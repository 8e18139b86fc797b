// error: set 0 binding 0 and set 0 binding 1 both take register t1,space0
#version 450
layout(binding = 0) uniform sampler2D several[2];
layout(binding = 1) uniform sampler2D next;
layout(location = 0) out vec4 color;

void main() { color = texture(several[0], vec2(0.0)) + texture(next, vec2(0.0)); }
