// The bounds check of a load from level 0 asks for the size, and not for the number of levels.
@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var<storage, read_write> out: array<vec4f, 8>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_id) id: vec3u) {
    out[id.x] = textureLoad(picture, id.xy, 0);
}
// options: -t ptx
// check: txq.width.b32
// check-not: num_mipmap_levels
