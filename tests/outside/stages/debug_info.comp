// Source-level debug information, with a function, a global and locals that optimization removes.
// glslang: --target-env vulkan1.1 -gV
// glslang: --target-env vulkan1.3 -gVS
// keeps: DebugLine, DebugScope, DebugCompilationUnit, DebugTypeComposite, DebugFunctionDefinition, DebugGlobalVariable
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_buffer_reference : require
#include "common.glsl"
layout(constant_id = 3) const uint SLOTS = 4;
layout(buffer_reference) buffer Link;
layout(buffer_reference) buffer Link { Link next; uint weight; };
struct Range { uint low; uint high; };
layout(binding = 0) buffer Data { Link head; Range ranges[]; };
layout(binding = 1) uniform Unused { float unused; };
shared uint slots[SLOTS];
uint calls = 0;

uint width(inout Range range) {
    calls++;
    if (range.high < range.low) return 0;
    switch (range.low) {
        case 0: range.high++;
        case 1: range.high *= 2; break;
        default: break;
    }
    return range.high - range.low;
}

void main() {
    Range range = ranges[gl_GlobalInvocationID.x];
    for (uint slot = 0; slot < SLOTS; slot++) {
        uint part = eighth(width(range));
        slots[slot] = part > 2 && head.next.weight > 0 ? part : calls;
    }
    ranges[0].low = slots[range.low];
}
