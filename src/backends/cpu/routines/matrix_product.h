// Matrix products on the host: by a BLAS where one is registered, else by a blocked loop.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ir/kernel.h"

namespace omnum::cpu {

// Strides count elements.
struct Matrices {
  std::byte* data;
  std::int64_t stack_stride, row_stride, col_stride;
};

// `count` products of an m by k and a k by n matrix. None of the sizes is zero.
struct ProductCall {
  DType dtype;
  std::int64_t count, m, k, n;
  Matrices a, b, out;
};

// It serves float32, float64 and the complex dtypes, and brings its own threads.
using BlasFunction = void (*)(const ProductCall& call);
void register_blas(BlasFunction function);

// The pointers are the buffers' starts. Faults are reported on the calling thread.
void multiply_on_host(const MatrixProduct& product, std::byte* a, std::byte* b, std::byte* out);

// One call of the BLAS, or of our own loop. It leaves the fault flags to its caller.
void multiply_matrices(const ProductCall& call);

}  // namespace omnum::cpu
