// keeps: 1 OpTraceRayKHR, ObjectToWorldKHR, IncomingRayPayloadKHR, 2 OpLoad %v3float %radiance
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_ray_tracing : require
#include "common.glsl"
layout(binding = 0) uniform accelerationStructureEXT scene;
layout(location = 0) rayPayloadInEXT vec3 radiance;

void main() {
    vec3 origin = gl_ObjectToWorldEXT * vec4(radiance, 1.0);
    traceRayEXT(scene, 0, eighth(gl_InstanceCustomIndexEXT), 0, 0, 0, origin, 0.01, gl_WorldRayDirectionEXT, 9.0, 0);
    radiance *= 0.5;
}
