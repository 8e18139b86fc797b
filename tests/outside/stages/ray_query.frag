// A ray query is a variable that is never loaded, and what it answers changes with each step.
// keeps: 1 OpRayQueryInitializeKHR, 1 OpRayQueryProceedKHR, 2 OpRayQueryGetIntersectionTKHR, OpRayQueryConfirmIntersectionKHR
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_ray_query : require
#include "common.glsl"
layout(binding = 0) uniform accelerationStructureEXT scene;
layout(location = 0) in vec3 origin;
layout(location = 1) flat in uint mask;
layout(location = 0) out float light;

bool step_on(rayQueryEXT query) { return rayQueryProceedEXT(query); }

void main() {
    rayQueryEXT query;
    rayQueryInitializeEXT(query, scene, 0, eighth(mask), origin, 0.01, vec3(0, 1, 0), 100.0);
    while (step_on(query)) {
        if (rayQueryGetIntersectionTEXT(query, false) > 1.0) rayQueryConfirmIntersectionEXT(query);
    }
    light = rayQueryGetIntersectionTEXT(query, true);
}
