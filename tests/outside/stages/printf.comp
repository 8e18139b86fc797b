// Printing has no result, and stays all the same. Its operands keep their signs.
// glslang: --target-env vulkan1.1
// glslang: --target-env vulkan1.3 -g
// keeps: NonSemantic.DebugPrintf, "step %d of %u: %v2f", 2 OpExtInst %void, %int_n1
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_debug_printf : require
#include "common.glsl"
layout(binding = 0) buffer Data { uint count; vec2 points[]; };

void main() {
    debugPrintfEXT("start %d", -1);
    for (int step = 0; step < int(count); step++) {
        debugPrintfEXT("step %d of %u: %v2f", step - 1, eighth(count), points[step]);
    }
}
