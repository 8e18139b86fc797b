// What a twin needs to be CUDA C++. NVRTC chooses the instructions, except where only a header's assembly would.
typedef unsigned uint;
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
typedef float4 vec4;

#define FUNCTION __device__ __noinline__
#define TABLE __constant__
#define SHARED __shared__
#define PRECISE
#define OUT(type) type&
// The test defines PARAMETERS, as those of these that the twin uses.
#define P0 const uint* __restrict__ src
#define P1 uint (*exact)[64]
#define P3 float (*near)[64]
#define P4 cudaTextureObject_t line
#define P6 cudaTextureObject_t plane
#define P8 cudaTextureObject_t volume
#define P10 cudaTextureObject_t planes
#define P12 cudaTextureObject_t cube
#define P14 cudaTextureObject_t cubes
#define P16 cudaSurfaceObject_t wide
#define P18 cudaSurfaceObject_t deep
#define P20 cudaSurfaceObject_t layered
#define BEGIN extern "C" __global__ void twin(PARAMETERS) { uint t = threadIdx.y * blockDim.x + threadIdx.x;
#define END }
#define INLINE __device__ __forceinline__

#define as_float __uint_as_float
#define as_uint __float_as_uint
#define rounded_add __fadd_rn
#define rounded_mul __fmul_rn
#define rounded_div __fdiv_rn
#define barrier __syncthreads
#define memoryBarrier __threadfence
#define umul_high __umulhi
#define smul_high __mulhi
#define bitCount __popc
#define bitfieldReverse __brev
#define select_bytes __byte_perm
#define findLSB(x) (__ffs(x) - 1)
#define findMSB(x) (31 - __clz(x))
#define roundEven rint
#define inversesqrt rsqrt
#define saturate __saturatef
#define atomicAdd(place, x) atomicAdd(&place, x)
#define atomicMin(place, x) atomicMin(&place, x)
#define atomicMax(place, x) atomicMax(&place, x)
#define atomicAnd(place, x) atomicAnd(&place, x)
#define atomicOr(place, x) atomicOr(&place, x)
#define atomicXor(place, x) atomicXor(&place, x)
#define atomicExchange(place, x) atomicExch(&place, x)
#define atomicCompSwap(place, old, x) atomicCAS(&place, old, x)

#define ASSEMBLY(text, result, ...) asm(text : "=r"(result) : __VA_ARGS__); return result
INLINE uint bitfieldExtract(uint x, int at, int count) { ASSEMBLY("bfe.u32 %0, %1, %2, %3;", x, "r"(x), "r"(at), "r"(count)); }
INLINE int bitfieldExtract(int x, int at, int count) { ASSEMBLY("bfe.s32 %0, %1, %2, %3;", x, "r"(x), "r"(at), "r"(count)); }
INLINE uint bitfieldInsert(uint x, uint bits, int at, int count) {
    ASSEMBLY("bfi.b32 %0, %1, %2, %3, %4;", x, "r"(bits), "r"(x), "r"(at), "r"(count));
}
INLINE uint dot4(uint a, uint b, uint c) { return __dp4a(a, b, c); }
INLINE int dot4(int a, int b, int c) { return __dp4a(a, b, c); }
INLINE uint to_halves(float a, float b) { uint x; ASSEMBLY("cvt.rn.f16x2.f32 %0, %2, %1;", x, "f"(a), "f"(b)); }
INLINE float from_half(uint bits) { float x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(uint16_t(bits))); return x; }
INLINE uint add_halves(uint a, uint b) { ASSEMBLY("add.f16x2 %0, %1, %2;", a, "r"(a), "r"(b)); }
INLINE uint mul_halves(uint a, uint b) { ASSEMBLY("mul.f16x2 %0, %1, %2;", a, "r"(a), "r"(b)); }

#define FIRST (t & 24)
#define EIGHT (255u << FIRST)
#define read_lane(x, lane) __shfl_sync(EIGHT, x, lane, 8)
#define read_xor(x, mask) __shfl_xor_sync(EIGHT, x, mask, 8)
#define read_up(x, by) __shfl_up_sync(EIGHT, x, by, 8)
#define read_down(x, by) __shfl_down_sync(EIGHT, x, by, 8)
#define ballot(vote) (__ballot_sync(EIGHT, vote) >> FIRST)
#define all_of(vote) __all_sync(EIGHT, vote)
#define any_of(vote) __any_sync(EIGHT, vote)
#define sum_of(x) __reduce_add_sync(EIGHT, x)
#define least_of(x) __reduce_min_sync(EIGHT, x)
#define sum_among(members, x) __reduce_add_sync((members) << FIRST, x)
#define equals(x) (__match_any_sync(EIGHT, x) >> FIRST)

#define TEXEL(text, ...) vec4 v; asm(text : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : __VA_ARGS__); return v
INLINE vec4 shifted(cudaTextureObject_t image, float x, float y) {
    TEXEL("tex.2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%5, %6}], {1, -2};", "l"(image), "f"(x), "f"(y));
}
INLINE vec4 fetch(cudaTextureObject_t image, int x, int y) {
    TEXEL("tex.2d.v4.f32.s32 {%0, %1, %2, %3}, [%4, {%5, %6}];", "l"(image), "r"(x), "r"(y));
}
INLINE uint width(cudaTextureObject_t image) { uint x; ASSEMBLY("txq.width.b32 %0, [%1];", x, "l"(image)); }
#define sample_line(x) tex1D<vec4>(line, x)
#define sample_plane(x, y) tex2DLod<vec4>(plane, x, y, 0.0f)
#define sample_shifted(x, y) shifted(plane, x, y)
#define sample_sloped(x, y) tex2DGrad<vec4>(plane, x, y, make_float2(0.01f, 0.0f), make_float2(0.0f, 0.01f))
#define sample_volume(x, y, z) tex3D<vec4>(volume, x, y, z)
#define sample_planes(x, y, layer) tex2DLayered<vec4>(planes, x, y, layer)
#define sample_cube(x, y, z) texCubemap<vec4>(cube, x, y, z)
#define sample_cubes(x, y, z, layer) texCubemapLayered<vec4>(cubes, x, y, z, layer)
#define gather_plane(x, y, channel) tex2Dgather<vec4>(plane, x, y, channel)
#define fetch_plane(x, y) fetch(plane, x, y)
#define plane_width() width(plane)
#define load_wide(x, y) surf2Dread<vec4>(wide, 16 * (x), y)
#define store_wide(x, y, texel) surf2Dwrite(texel, wide, 16 * (x), y, cudaBoundaryModeZero)
#define load_deep(x, y, z) surf3Dread<uint>(deep, 4 * (x), y, z, cudaBoundaryModeClamp)
#define store_deep(x, y, z, word) surf3Dwrite(word, deep, 4 * (x), y, z)
#define load_layered(x, layer) surf1DLayeredread<uint2>(layered, 8 * (x), layer)
#define store_layered(x, layer, a, b) surf1DLayeredwrite(make_uint2(a, b), layered, 8 * (x), layer)
