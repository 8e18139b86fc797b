// model: 6.4
// expands
// run
#version 450
#extension GL_EXT_integer_dot_product : require
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data { uvec4 words[4]; };

void main() {
    uint i = gl_LocalInvocationIndex, a = 0x9e3779b9u * (words[i].x + 1u), b = 0x85ebca6bu * (words[i].y + 1u);
    words[i] = uvec4(dotPacked4x8EXT(a, b), dotPacked4x8EXT(int(a), int(b)), dotPacked4x8EXT(a, a) + b, dotPacked4x8EXT(int(b), int(b)) + a);
}
