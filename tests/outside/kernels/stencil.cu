// One step of heat diffusion on the inside of a grid.
extern "C" __global__ __launch_bounds__(256)
void stencil(const float* __restrict__ before, float* __restrict__ after, unsigned width, unsigned height, float rate) {
    unsigned x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
    if (x == 0 || y == 0 || x + 1 >= width || y + 1 >= height) {
        return;
    }
    unsigned i = y * width + x;
    float around = before[i - 1] + before[i + 1] + before[i - width] + before[i + width];
    after[i] = before[i] + rate * (around - 4.0f * before[i]);
}
