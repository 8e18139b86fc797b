// Local, constant and group-shared data of mixed types.
// model: 6.0
// check: internal constant [6 x float]
// check: addrspace(3) global [24 x float]
// run
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
layout(local_size_x = 4, local_size_y = 2) in;
layout(binding = 0) buffer Out { uvec4 words[8][3]; };
struct Cell { vec3 at; bool taken; uint8_t tag; int counts[2]; };
struct Step { vec2 by; uint times; };
shared Cell cells[8];
shared uint leader;
const Step steps[3] = { Step(vec2(1.0, 2.0), 3u), Step(vec2(0.0), 0u), Step(vec2(-4.0, 0.5), 7u) };

void main() {
    uint i = gl_LocalInvocationIndex, other = (i + 3u) % 8u;
    cells[i] = Cell(vec3(gl_LocalInvocationID), i % 3u == 0u, uint8_t(100u * i), int[](-int(i), 9));
    if (i == 5u) leader = i;
    barrier();
    Cell mine[2][2] = { { cells[other], cells[0] }, { cells[1], cells[i] } };
    mine[i & 1u][i >> 2].counts[i & 1u] += 40;
    Cell picked = mine[i >> 2][i & 1u];
    words[i][0] = uvec4(picked.at, picked.taken);
    words[i][1] = uvec4(picked.tag, picked.counts[0], picked.counts[1], leader);
    words[i][2] = uvec4(floatBitsToUint(steps[i % 3u].by), steps[other % 3u].times, gl_GlobalInvocationID.y);
}
