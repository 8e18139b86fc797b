// c = a * b for square matrices whose side is a multiple of 16, in tiles.
struct Args { n: u32 }

@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;
var<immediate> args: Args;
var<workgroup> tile_a: array<array<f32, 16>, 16>;
var<workgroup> tile_b: array<array<f32, 16>, 16>;

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) t: vec3u) {
    var sum = 0.0;
    for (var start = 0u; start < args.n; start += 16) {
        tile_a[t.y][t.x] = a[id.y * args.n + start + t.x];
        tile_b[t.y][t.x] = b[(start + t.y) * args.n + id.x];
        workgroupBarrier();
        for (var k = 0u; k < 16; k++) {
            sum += tile_a[t.y][k] * tile_b[k][t.x];
        }
        workgroupBarrier();
    }
    c[id.y * args.n + id.x] = sum;
}
