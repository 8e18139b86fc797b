// Rows of constant buffers, matrices in either order, and values of every width.
// model: 6.2
// run
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_scalar_block_layout : require
layout(local_size_x = 4) in;
struct Light { vec3 at; uint8_t kind; float16_t range; double power; u8vec4 color; };
layout(binding = 0, std140) uniform Rows { layout(row_major) mat3x2 across[2]; mat2x3 down; uint spaced[4]; Light lights[4]; };
layout(binding = 1, scalar) uniform Packed { uint16_t shorts[5]; u8vec3 bytes[4]; uvec3 straddling[4]; uint64_t longs[4]; };
layout(push_constant) uniform Push { uint dense[6]; };
layout(binding = 2, scalar) buffer Copies { Light copies[4]; int8_t small[8]; i16vec3 medium[4]; i64vec2 large[4]; };
layout(binding = 3) buffer Out { uvec4 words[4][5]; layout(row_major) mat2 turned[4]; };
layout(binding = 4, scalar) readonly buffer In { u8vec4 quads[4]; int8_t signed_bytes[4]; f16vec2 halves[4]; dvec2 doubles[4]; };

void main() {
    int i = int(gl_LocalInvocationIndex);
    words[i][0] = floatBitsToUint(vec4(across[i & 1][i >> 1], down[i & 1].z, lights[i].at[i % 3]));
    words[i][1] = uvec4(straddling[i], spaced[(i + 1) % 4]);
    words[i][2] = uvec4(bytes[i], shorts[i + 1]);
    words[i][3] = uvec4(unpack32(longs[i]), dense[i + 2], signed_bytes[i] / int8_t(3));
    words[i][4] = uvec4(unpackDouble2x32(doubles[i].y), packFloat2x16(halves[i].yx), gl_NumWorkGroups.x);
    turned[i] = mat2(down);
    copies[i] = lights[3 - i];
    copies[i].color = quads[i].wzyx + uint8_t(200);
    small[2 * i + 1] = signed_bytes[i] >> 1;
    medium[i] = i16vec3(bytes[i]) * int16_t(-300);
    large[i] = large[i].yx - int64_t(i);
    switch (uint(quads[i].x & uint8_t(3))) {
    case 1u: small[2 * i] = int8_t(-1); break;
    case 2u: small[2 * i] = max(signed_bytes[0], signed_bytes[i]); break;
    }
}
