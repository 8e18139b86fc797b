// Every built-in of a vertex shader.
// model: 6.1
// check: SV_CullDistance
#version 460
#extension GL_ARB_shader_viewport_layer_array : require
#extension GL_EXT_multiview : require
layout(location = 3) in mat2x4 rows;
layout(location = 7) in uvec2 unread;
layout(binding = 0) buffer Log { uint count; };
layout(location = 0) centroid out vec4 a;
layout(location = 1) sample out vec4 b;
layout(location = 2) noperspective centroid out vec4 c;
layout(location = 3) noperspective sample out vec4 d;
layout(location = 4) out vec4 never_written;
out gl_PerVertex { invariant vec4 gl_Position; float gl_ClipDistance[5]; float gl_CullDistance[2]; };

void main() {
    a = b = c = d = rows[gl_ViewIndex];
    gl_Position = a * rows[0].x + rows[1];
    for (int i = 0; i < gl_BaseVertex; i++) gl_ClipDistance[i] = a[i & 3];
    gl_CullDistance[1] = float(atomicAdd(count, 1));
    gl_Layer = gl_BaseInstance;
    gl_ViewportIndex = gl_InstanceIndex;
}
