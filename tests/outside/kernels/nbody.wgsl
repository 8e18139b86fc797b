// The pull of all bodies on each. A body is a position and a mass.
struct Args { n: u32, softening: f32 }

@group(0) @binding(0) var<storage, read> bodies: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> pulls: array<vec4f>;
var<immediate> args: Args;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= args.n {
        return;
    }
    let here = bodies[id.x].xyz;
    var pull = vec3f();
    for (var j = 0u; j < args.n; j++) {
        let other = bodies[j];
        let d = other.xyz - here;
        let closeness = inverseSqrt(dot(d, d) + args.softening);
        pull += d * (other.w * closeness * closeness * closeness);
    }
    pulls[id.x] = vec4f(pull, 0.0);
}
