// The sum of each workgroup's 256 values.
struct Args { n: u32 }

@group(0) @binding(0) var<storage, read> values: array<f32>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;
var<immediate> args: Args;
var<workgroup> partial: array<f32, 256>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) t: u32) {
    let i = group.x * 256 + t;
    var value = 0.0;
    if i < args.n {
        value = values[i];
    }
    partial[t] = value;
    workgroupBarrier();
    for (var half = 128u; half > 0; half >>= 1) {
        if t < half {
            partial[t] += partial[t + half];
        }
        workgroupBarrier();
    }
    if t == 0 {
        sums[group.x] = partial[0];
    }
}
