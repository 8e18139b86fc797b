// model: 6.0
// check: TEXCOORD                 0   xyzw        1
// run
#version 450
layout(location = 0) in vec2 uv;
layout(location = 0, component = 2) in vec2 beside;
layout(location = 1) flat in ivec3 numbers;
layout(location = 2) noperspective in float ramp;
layout(location = 4) in mat2 matrix;
layout(location = 6) in Block { float pair[2]; layout(location = 9) vec4 last; } block;
layout(location = 0) out vec4 first;
layout(location = 1) out ivec4 second;
layout(location = 3) out vec4 third;

void main() {
    int column = int(gl_FragCoord.x) & 1;
    first = vec4(uv + beside, ramp, block.pair[column]);
    second = ivec4(numbers, gl_FrontFacing);
    third = gl_FragCoord + vec4(matrix[column], block.last.yw);
}
