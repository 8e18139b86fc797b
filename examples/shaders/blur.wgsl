// A Gaussian blur of a row of samples. Each workgroup first copies its part, with a margin, to shared memory.

override sigma: f32 = 2.0;

const WIDTH = 64u;
const RADIUS = 4u;

@group(0) @binding(0) var<storage, read> source: array<f32>;
@group(0) @binding(1) var<storage, read_write> blurred: array<f32>;

var<workgroup> tile: array<f32, WIDTH + 2 * RADIUS>;

fn weight(distance: f32) -> f32 {
    return exp(-distance * distance / (2.0 * sigma * sigma));
}

@compute @workgroup_size(WIDTH)
fn blur(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let start = group.x * WIDTH;
    let last = arrayLength(&source) - 1u;
    for (var i = lane; i < WIDTH + 2 * RADIUS; i += WIDTH) {
        tile[i] = source[min(max(start + i, RADIUS) - RADIUS, last)];
    }
    workgroupBarrier();

    var sum = 0.0;
    var total = 0.0;
    for (var tap = 0u; tap <= 2 * RADIUS; tap++) {
        let share = weight(f32(tap) - f32(RADIUS));
        sum += share * tile[lane + tap];
        total += share;
    }
    if start + lane <= last {
        blurred[start + lane] = sum / total;
    }
}
