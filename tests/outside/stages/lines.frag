// glslang: --target-env vulkan1.0 -g
// glslang: --target-env vulkan1.3 -g
// keeps: OpLine, OpSource GLSL 460, OpName %tint, OpImageSampleImplicitLod
#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(binding = 0) uniform sampler2D tint;
layout(location = 0) in vec2 uv;
layout(location = 1) flat in uint taps;
layout(location = 0) out vec4 color;

void main() {
    color = texture(tint, uv);
    for (uint tap = 0; tap < eighth(taps); tap++) {
        if (color.a < 0.5) discard;
        color += textureLod(tint, uv, float(tap));
    }
}
