// Workgroup variables that start as zero.
// model: 6.0
// check: FlattenedThreadIdInGroup
// run
#version 450
#extension GL_EXT_null_initializer : require
layout(local_size_x = 4, local_size_y = 2) in;
layout(binding = 0) buffer Out { uint words[8]; };
shared uint counts[3][7] = {};
shared uint total = {};

void main() {
    uint i = gl_LocalInvocationIndex;
    atomicAdd(counts[i % 3u][6u - i / 3u], i);
    atomicAdd(total, 1u);
    barrier();
    words[i] = counts[i % 3u][6] + 100u * counts[2][i % 7u] + 10000u * total;
}
