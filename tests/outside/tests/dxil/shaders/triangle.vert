// A triangle that covers the target, with a varying of each shape.
// model: 6.0
#version 450
layout(location = 0) out vec2 uv;
layout(location = 0, component = 2) out vec2 beside;
layout(location = 1) flat out ivec3 numbers;
layout(location = 2) noperspective out float ramp;
layout(location = 4) out mat2 matrix;
layout(location = 6) out Block { float pair[2]; layout(location = 9) vec4 last; } block;

void main() {
    uv = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 2.0;
    beside = uv.yx + 4.0;
    numbers = ivec3(-7, gl_InstanceIndex, 9);
    ramp = uv.x * 8.0;
    matrix = mat2(uv, 3.0, 4.0);
    block.pair[0] = 5.0;
    block.pair[1] = uv.y;
    block.last = vec4(1.0, 2.0, uv);
    gl_Position = vec4(uv * 2.0 - 1.0, 0.25, 1.0) * 2.0;
    gl_PointSize = 1.0;
}
