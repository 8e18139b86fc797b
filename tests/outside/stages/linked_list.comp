// Physical pointers: a recursive type, pointers in locals, loops and calls, casts, and two that may alias.
// glslang: --target-env vulkan1.1
// glslang: --target-env vulkan1.3
// keeps: OpTypeForwardPointer, Aligned 16, OpAtomicIAdd, OpConvertPtrToU, OpConvertUToPtr
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#include "common.glsl"
layout(buffer_reference) buffer Node;
layout(buffer_reference, buffer_reference_align = 16) buffer Node { uint value; Node children[2]; mat2x3 frame; };
layout(buffer_reference, buffer_reference_align = 4) buffer Word { uint word; };
layout(push_constant) uniform Roots { Node root; uvec2 words; };

Node descend(Node node, uint key) {
    if (key < node.value) return node.children[0];
    return node.children[1];
}

void main() {
    Node trail[4], node = root;
    uint depth = 0;
    for (; uint64_t(node) != 0; depth++) {
        trail[depth & 3] = node;
        node = descend(node, eighth(gl_GlobalInvocationID.x));
    }
    Word total = Word(words) + depth;
    total.word = 1;
    trail[1].value = 2;
    trail[2].frame[1] = root.frame[0];
    atomicAdd(Word(trail[0]).word, total.word);
}
