// Every invocation zeroes its share: whole rounds, a part of one, rows, a loop's worth, and members. The interpreter
// starts workgroup memory undefined, so an element that is missed shows in the sum.
struct Both { flag: u32, items: array<u32, 9> }
var<workgroup> ragged: array<u32, 10>;
var<workgroup> rows: array<array<u32, 8>, 3>;
var<workgroup> odd_rows: array<array<u32, 3>, 5>;
var<workgroup> large: array<u32, 101>;
var<workgroup> both: Both;
@group(0) @binding(0) var<storage, read_write> out: array<u32, 4>;

@compute @workgroup_size(2, 2)
fn main(@builtin(local_invocation_index) id: u32) {
    var sum = id + both.flag;
    for (var i = 0u; i < 101u; i++) {
        sum += ragged[i % 10u] + rows[i % 3u][i % 8u] + odd_rows[i % 5u][i % 3u] + large[i] + both.items[i % 9u];
    }
    out[id] = sum;
}
// check-not: , zero
// output: 0:0 == 0 1 2 3
