// c = a * b for square matrices whose side is a multiple of 16, in tiles.
extern "C" __global__ __launch_bounds__(256)
void matmul(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c, unsigned n) {
    __shared__ float tile_a[16][16], tile_b[16][16];
    unsigned tx = threadIdx.x, ty = threadIdx.y, x = blockIdx.x * 16 + tx, y = blockIdx.y * 16 + ty;
    float sum = 0.0f;
    for (unsigned start = 0; start < n; start += 16) {
        tile_a[ty][tx] = a[y * n + start + tx];
        tile_b[ty][tx] = b[(start + ty) * n + x];
        __syncthreads();
        for (unsigned k = 0; k < 16; k++) {
            sum += tile_a[ty][k] * tile_b[k][tx];
        }
        __syncthreads();
    }
    c[y * n + x] = sum;
}
