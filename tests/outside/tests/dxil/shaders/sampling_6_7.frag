// model: 6.7
#version 450
layout(binding = 0) uniform sampler2DShadow plane;
layout(binding = 1) uniform usampler2D ids;
layout(binding = 2, rgba16f) uniform image2DMS samples;
layout(binding = 3, r32i) uniform writeonly iimage2DMSArray layered;
layout(location = 0) in vec4 at;
layout(location = 0) out vec4 color;
layout(location = 1) out uvec4 id;

void main() {
    color = textureLod(plane, at.xyz, at.w) + imageLoad(samples, ivec2(at.xy), 1) + imageSamples(samples);
    id = texture(ids, at.xy) + texture(ids, at.xy, at.z) + textureLod(ids, at.xy, at.z) + textureGrad(ids, at.xy, at.zw, at.wz);
    imageStore(samples, ivec2(at.zw), 0, color);
    imageStore(layered, ivec3(at.xyz), 1, ivec4(id));
}
