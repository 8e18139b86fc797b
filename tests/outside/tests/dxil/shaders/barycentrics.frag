// Also inputs and outputs of 16 bits.
// model: 6.2
#version 450
#extension GL_EXT_fragment_shader_barycentric : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_16bit_storage : require
layout(location = 0) pervertexEXT in vec2 corners[];
layout(location = 1) pervertexEXT in uint ids[];
layout(location = 2) pervertexEXT in float16_t halves[];
layout(location = 3) pervertexEXT in int16_t shorts[];
layout(location = 4) in float16_t h;
layout(location = 5) flat in uint16_t s;
layout(location = 0) out vec4 color;
layout(location = 1) out f16vec4 narrow;
layout(location = 2) out i16vec2 counts;

void main() {
    color = vec4(corners[ids[1]], gl_BaryCoordEXT.y, gl_BaryCoordNoPerspEXT.z);
    narrow = f16vec4(h + halves[2], dFdxFine(vec2(h)).x, 0.0, 1.0);
    counts = i16vec2(s, shorts[0]);
}
