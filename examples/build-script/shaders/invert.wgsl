@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var negative: texture_storage_2d<rgba8unorm, write>;

@compute @workgroup_size(8, 8)
fn invert(@builtin(global_invocation_id) id: vec3u) {
    let color = textureLoad(picture, id.xy, 0);
    textureStore(negative, id.xy, vec4(1.0 - color.rgb, color.a));
}
