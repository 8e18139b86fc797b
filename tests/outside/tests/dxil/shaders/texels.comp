// Fetches, gathers, queries, storage images and texel buffers.
// model: 6.0
// run
#version 450
#extension GL_EXT_samplerless_texture_functions : require
#extension GL_EXT_shader_image_load_formatted : require
layout(local_size_x = 4) in;
layout(binding = 0) buffer Out { uvec4 words[4][12]; };
layout(binding = 1) uniform itexture1DArray lines;
layout(binding = 2) uniform sampler2D plane;
layout(binding = 3) uniform utexture3D volume;
layout(binding = 4) uniform textureCubeArray cubes;
layout(binding = 5) uniform textureBuffer texels;
layout(binding = 6, rgba32f) uniform image2DArray layers;
layout(binding = 7, r32i) uniform iimage1D counters;
layout(binding = 8, rgba32ui) uniform uimageBuffer list;
layout(binding = 9, rgba32f) uniform image3D colors;
layout(binding = 10, rgba32f) uniform image2DArray faces;
layout(binding = 11, r32ui) uniform uimage2DArray tallies;
layout(binding = 12, rgba32f) uniform imageBuffer floats;

void main() {
    int i = int(gl_LocalInvocationID.x);
    const ivec2 corners[4] = { ivec2(0, 1), ivec2(-1, 0), ivec2(1, 1), ivec2(2, -1) };
    words[i][0] = uvec4(texelFetch(lines, ivec2(i, 1), 0));
    words[i][1] = texelFetchOffset(volume, ivec3(i, 1, 2), 0, ivec3(0, 1, -1));
    words[i][2] = floatBitsToUint(texelFetch(texels, i));
    words[i][3] = floatBitsToUint(textureGatherOffsets(plane, vec2(0.25 * i, 0.5), corners, 1));
    words[i][4] = uvec4(textureSize(lines, 0), textureSize(plane, 0));
    words[i][5] = uvec4(textureSize(cubes, 0), textureQueryLevels(volume));
    words[i][6] = uvec4(imageSize(faces), textureSize(texels));
    words[i][7] = uvec4(imageSize(layers), imageSize(list));
    words[i][8] = floatBitsToUint(imageLoad(faces, ivec3(i, 1, 3)));
    words[i][9] = uvec4(imageLoad(counters, i));
    words[i][10] = uvec4(imageAtomicMin(counters, i, -3), imageAtomicCompSwap(counters, i, -3, 5), imageAtomicAdd(tallies, ivec3(i, 1, 2), 2u), 0);
    imageStore(layers, ivec3(i, 2, 1), imageLoad(layers, ivec3(i, 2, 1)).wzyx);
    imageStore(list, i, imageLoad(list, i) + 1u);
    imageStore(colors, ivec3(1, i, 3), imageLoad(colors, ivec3(0, i, 2)).yxwz);
    imageStore(floats, i, vec4(i));
}
