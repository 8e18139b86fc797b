// A textured mesh under one directional light.

struct Scene {
    projection: mat4x4f,
    view: mat4x4f,
    to_light: vec3f,
    brightness: f32,
}

@group(0) @binding(0) var<uniform> scene: Scene;
@group(1) @binding(0) var<uniform> model: mat4x4f;
@group(1) @binding(1) var albedo: texture_2d<f32>;
@group(1) @binding(2) var smooth_sampler: sampler;

struct Surface {
    @builtin(position) position: vec4f,
    @location(0) normal: vec3f,
    @location(1) uv: vec2f,
}

@vertex
fn place(@location(0) position: vec3f, @location(1) normal: vec3f, @location(2) uv: vec2f) -> Surface {
    let clip = scene.projection * scene.view * model * vec4(position, 1.0);
    return Surface(clip, (model * vec4(normal, 0.0)).xyz, uv);
}

@fragment
fn shade(surface: Surface) -> @location(0) vec4f {
    let color = textureSample(albedo, smooth_sampler, surface.uv);
    let facing = max(dot(normalize(surface.normal), scene.to_light), 0.0);
    return vec4(color.rgb * facing * scene.brightness / 3.14159265, color.a);
}
