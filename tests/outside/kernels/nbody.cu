// The pull of all bodies on each. A body is a position and a mass.
extern "C" __global__ __launch_bounds__(256)
void nbody(const float4* __restrict__ bodies, float4* __restrict__ pulls, unsigned n, float softening) {
    unsigned i = blockIdx.x * 256 + threadIdx.x;
    if (i >= n) {
        return;
    }
    float4 here = bodies[i], pull = make_float4(0.0f, 0.0f, 0.0f, 0.0f);
    for (unsigned j = 0; j < n; j++) {
        float4 other = bodies[j];
        float x = other.x - here.x, y = other.y - here.y, z = other.z - here.z;
        float closeness = rsqrtf(x * x + y * y + z * z + softening);
        float strength = other.w * closeness * closeness * closeness;
        pull.x += x * strength;
        pull.y += y * strength;
        pull.z += z * strength;
    }
    pulls[i] = pull;
}
