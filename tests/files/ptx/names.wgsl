// Each compute entry point is a kernel, other stages are left out, and names that PTX cannot spell are escaped.
@group(0) @binding(0) var<storage, read_write> größe: u32;

@compute @workgroup_size(1) fn zähle() { größe += 1; }
@compute @workgroup_size(1) fn z_e4_hle() { größe += 2; }
@compute @workgroup_size(1) fn WARP_SZ() { größe += 3; }
@compute @workgroup_size(1) fn add() { größe += 4; }
@fragment fn shade() -> @location(0) vec4f { return vec4f(); }
// options: -t ptx
// check: .entry z_e4_hle(
// check: .entry z_e4_hle_1(
// check: .entry WARP_SZ_0(
// check: .entry add(
// check-count: 4 .entry
// check-not: ö
