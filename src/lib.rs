//! An optimizing compiler for GPU shaders and kernels.
