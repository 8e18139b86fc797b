// It links although it leaves most varyings out, and every way out writes the output.
// model: 6.0
// run
#version 450
layout(location = 0, component = 2) in vec2 beside;
layout(location = 9) in vec4 last;
layout(location = 0) out vec4 color;

void main() {
    color = last;
    for (float edge = 0.25; edge < last.z; edge += 0.25) {
        if (last.w > 0.75) return;
        if (last.w < 0.25 && edge > 0.5) discard;
        color.x += edge;
    }
    color.zw = beside;
}
