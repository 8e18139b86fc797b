// The running sums within each block's 256 values.
extern "C" __global__ __launch_bounds__(256)
void scan(const unsigned* __restrict__ values, unsigned* __restrict__ sums, unsigned n) {
    __shared__ unsigned partial[256];
    unsigned t = threadIdx.x, i = blockIdx.x * 256 + t;
    unsigned sum = i < n ? values[i] : 0;
    for (unsigned reach = 1; reach < 256; reach <<= 1) {
        partial[t] = sum;
        __syncthreads();
        if (t >= reach) {
            sum += partial[t - reach];
        }
        __syncthreads();
    }
    if (i < n) {
        sums[i] = sum;
    }
}
