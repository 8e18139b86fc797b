// Cooperative matrices with specialized sizes: arithmetic, element access, arrays, selection and a loop.
// keeps: OpCooperativeMatrixMulAddKHR, OpCooperativeMatrixLoadKHR, OpCooperativeMatrixStoreKHR, OpCooperativeMatrixLengthKHR
// keeps: OpMatrixTimesScalar, OpFConvert, SpecId 0, MakePointerVisible
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#include "common.glsl"
layout(local_size_x = 32) in;
layout(constant_id = 0) const int SIDE = 16;
layout(binding = 0) coherent buffer In { uint steps; float16_t inputs[]; };
layout(binding = 1) buffer Out { float16_t outputs[]; };
#define Tile(type, use) coopmat<type, gl_ScopeSubgroup, SIDE, SIDE, use>
#define Sum Tile(float, gl_MatrixUseAccumulator)

Sum rectify(Sum tile) {
    for (int lane = 0; lane < tile.length(); lane++) tile[lane] = max(tile[lane], 0.0);
    return tile;
}

void main() {
    Sum sums[2] = { Sum(0.0), Sum(1.0) };
    for (uint step = 0; step < eighth(steps); step++) {
        Tile(float16_t, gl_MatrixUseA) a;
        Tile(float16_t, gl_MatrixUseB) b;
        coopMatLoad(a, inputs, step * 256, 16, gl_CooperativeMatrixLayoutRowMajor);
        coopMatLoad(b, inputs, step * 512, 16, gl_CooperativeMatrixLayoutColumnMajor);
        for (int part = 0; part < 2; part++) sums[part] = coopMatMulAdd(a, b, sums[part]);
    }
    Sum total = steps > 4 ? rectify(sums[0]) * 2.0 : -sums[1] + Sum(float(steps));
    coopMatStore(Tile(float16_t, gl_MatrixUseAccumulator)(total), outputs, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
}
