// Indices are clamped, workgroup memory starts at zero, and a division by zero gives its dividend.
@group(0) @binding(0) var<storage, read_write> data: array<u32>;
var<workgroup> tile: array<u32, 4>;

@compute @workgroup_size(1)
fn main() {
    let far = data[0];
    var table = array(10u, 20u, 30u);
    data[1] = table[far];
    data[2] = tile[far] + 1u;
    data[3] = far / data[3];
    data[far] = 9u;
}
// input: 0:0 = 1000 0 0 0 0
// output: 0:0 == 1000 30 1 1000 9
