// y = a * x + y.
extern "C" __global__ __launch_bounds__(256)
void saxpy(const float* __restrict__ x, float* __restrict__ y, unsigned n, float a) {
    unsigned i = blockIdx.x * 256 + threadIdx.x;
    if (i < n) {
        y[i] = a * x[i] + y[i];
    }
}
