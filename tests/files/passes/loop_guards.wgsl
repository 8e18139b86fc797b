// A guard goes from each loop that provably ends, however the loops nest.
@group(0) @binding(0) var<storage, read_write> data: array<u32>;

@compute @workgroup_size(1)
fn main() {
    let n = data[0] & 15u;
    var sum = 0u;
    for (var i = 0u; i < data[0] % 16u; i++) {
        for (var j = i32(n); j > 0; j--) {
            sum += 1u;
        }
    }
    for (var k = 0u; k <= n; k += 4u) {
        sum += 100u;
    }
    data[1] = sum;
}
// check-count: 3 = loop
// check-not: u32x2
// input: 0:0 = 5 0
// output: 0:0 == 5 225
