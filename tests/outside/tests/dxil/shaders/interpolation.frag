// model: 6.0
// run
#version 450
layout(location = 0) in vec2 uv;
layout(location = 4) in mat2 matrix;
layout(location = 0) out vec4 color;

void main() {
    int column = int(gl_FragCoord.y) & 1;
    color.xy = interpolateAtCentroid(uv) + interpolateAtSample(uv, 0);
    color.zw = interpolateAtOffset(matrix[column], vec2(0.25, -0.125));
}
