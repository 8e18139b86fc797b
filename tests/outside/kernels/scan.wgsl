// The running sums within each workgroup's 256 values.
struct Args { n: u32 }

@group(0) @binding(0) var<storage, read> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> sums: array<u32>;
var<immediate> args: Args;
var<workgroup> partial: array<u32, 256>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) t: u32) {
    let i = group.x * 256 + t;
    var sum = 0u;
    if i < args.n {
        sum = values[i];
    }
    for (var reach = 1u; reach < 256; reach <<= 1) {
        partial[t] = sum;
        workgroupBarrier();
        if t >= reach {
            sum += partial[t - reach];
        }
        workgroupBarrier();
    }
    if i < args.n {
        sums[i] = sum;
    }
}
