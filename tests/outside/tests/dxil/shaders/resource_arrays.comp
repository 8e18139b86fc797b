// model: 6.0
// check: i1 true)  ; CreateHandle
// run
#version 450
#extension GL_EXT_nonuniform_qualifier : require
layout(local_size_x = 4) in;
layout(set = 0, binding = 0) buffer Out { vec4 colors[4][3]; };
layout(set = 1, binding = 2) uniform texture2D pictures[];
layout(set = 2, binding = 1) uniform sampler samplers[2];
layout(set = 3, binding = 5) buffer Lists { uint items[]; } lists[4];
layout(set = 4, binding = 3) uniform Tints { vec4 tint; } tints[3];
layout(set = 5, binding = 0, rgba32ui) uniform uimage2D images[12];

void main() {
    uint i = gl_LocalInvocationIndex;
    colors[i][0] = textureLod(nonuniformEXT(sampler2D(pictures[nonuniformEXT(i)], samplers[nonuniformEXT(i & 1u)])), vec2(0.5), 0.0);
    colors[i][1] = tints[2].tint;
    colors[i][2] = tints[gl_WorkGroupID.y].tint;
    lists[nonuniformEXT(i)].items[1] = lists[1].items.length() + imageLoad(images[nonuniformEXT(i + 8u)], ivec2(1)).x;
}
