// Each of these loops is endless for some `n`, so each keeps its guard.
@group(0) @binding(0) var<storage, read_write> data: array<u32>;

@compute @workgroup_size(1)
fn main() {
    let n = data[0];
    if data[1] != 0x1234u { return; }
    var sum = 0u;
    for (var i = 0u; i <= n; i++) { sum += 1u; }
    for (var i = 0u; i < n; i += 2u) { sum += 10u; }
    for (var i = 0u; i != n; i += 2u) { sum += 100u; }
    for (var i = 0u; i < n; i += data[2]) { sum += 1000u; }
    data[3] = sum;
}
// check-count: 4 u32x2 = param
// input: 0:0 = 4 0x1234 4 0
// output: 0:0 == 4 0x1234 4 1225
