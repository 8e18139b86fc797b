// Each shape of texture, and each way to sample it.
// model: 6.0
// run
#version 450
layout(binding = 0) uniform sampler1D line;
layout(binding = 1) uniform sampler1DArray lines;
layout(binding = 2) uniform texture2D plane;
layout(binding = 3) uniform sampler filtered;
layout(binding = 4) uniform sampler2DArray planes;
layout(binding = 5) uniform sampler3D volume;
layout(binding = 6) uniform samplerCube cube;
layout(binding = 7) uniform samplerCubeArray cubes;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 a;
layout(location = 1) out vec4 b;
layout(location = 2) out vec4 c;
layout(location = 3) out vec4 d;
layout(location = 4) out vec4 e;
layout(location = 5) out vec4 f;
layout(location = 6) out vec4 g;
#define PLANE sampler2D(plane, filtered)

void main() {
    vec3 at = vec3(uv, uv.x * 2.0);
    a = vec4(texture(line, uv.x).x, texture(lines, at.yz, 1.0).y, texture(planes, at).z, texture(volume, at).w);
    b = vec4(texture(cube, at - 0.5).xy, texture(cubes, vec4(at - 0.5, 1.0)).zw);
    c = vec4(textureOffset(PLANE, uv, ivec2(1, -1)).xy, textureLodOffset(volume, at, 0.5, ivec3(-1, 0, 1)).zw);
    d = vec4(textureGrad(PLANE, uv, uv, uv.yx).xy, textureGradOffset(lines, uv, 0.5, 0.25, 1).z, textureGrad(cube, at, at, at.zxy).w);
    e = vec4(textureProj(PLANE, vec3(uv, 2.0)).xy, textureProjLod(line, vec4(uv, 3.0, 4.0), 0.0).zw);
    f = textureGather(planes, at, 2);
    g = vec4(textureQueryLod(PLANE, uv * 4.0).y, textureGather(cube, at, 1).x, textureGatherOffset(PLANE, uv, ivec2(gl_FragCoord.xy) - 2).yz);
}
