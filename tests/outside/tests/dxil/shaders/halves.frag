// model: 6.2
#version 450
#extension GL_AMD_gpu_shader_half_float : require
layout(location = 0) in float16_t h;
layout(location = 0) out f16vec4 slopes;
layout(location = 1) out f16vec3 elsewhere;

void main() {
    slopes = f16vec4(dFdxFine(h), dFdyFine(h), dFdxCoarse(h), dFdyCoarse(h));
    elsewhere = f16vec3(interpolateAtCentroid(h), interpolateAtSample(h, 1), interpolateAtOffset(h, f16vec2(0.25)));
}
