// One step of heat diffusion on the inside of a grid.
struct Args { width: u32, height: u32, rate: f32 }

@group(0) @binding(0) var<storage, read> before: array<f32>;
@group(0) @binding(1) var<storage, read_write> after: array<f32>;
var<immediate> args: Args;

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x == 0 || id.y == 0 || id.x + 1 >= args.width || id.y + 1 >= args.height {
        return;
    }
    let i = id.y * args.width + id.x;
    let around = before[i - 1] + before[i + 1] + before[i - args.width] + before[i + args.width];
    after[i] = before[i] + args.rate * (around - 4.0 * before[i]);
}
