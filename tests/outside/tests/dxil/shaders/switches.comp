// Cases that fall through, continue and return, inside a loop.
// model: 6.0
// run
#version 450
layout(local_size_x = 32) in;
layout(binding = 0) buffer Data { uint words[32][2]; };

void main() {
    uint i = gl_LocalInvocationIndex, state = i;
    words[i][1] = 0u;
    for (uint trip = 0u; trip < 2u + gl_NumWorkGroups.x; trip++) {
        switch ((state + trip) % 7u) {
        case 2u: state += 11u; continue;
        case 6u: state *= 3u;
        case 0u: if (state > 40u) break;
        default: state ^= 5u; break;
        case 4u: if (trip > 0u) return;
        }
        words[i][0] = state;
    }
    switch (state & 3u) {
    case 0u: case 2u: words[i][1] = 1u; break;
    case 1u: words[i][1] = state; break;
    }
}
