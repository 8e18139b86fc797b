// The sum of each block's 256 values.
extern "C" __global__ __launch_bounds__(256)
void reduction(const float* __restrict__ values, float* __restrict__ sums, unsigned n) {
    __shared__ float partial[256];
    unsigned t = threadIdx.x, i = blockIdx.x * 256 + t;
    partial[t] = i < n ? values[i] : 0.0f;
    __syncthreads();
    for (unsigned half = 128; half > 0; half >>= 1) {
        if (t < half) {
            partial[t] += partial[t + half];
        }
        __syncthreads();
    }
    if (t == 0) {
        sums[blockIdx.x] = partial[0];
    }
}
