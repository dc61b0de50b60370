// Matrix products on the host: by a BLAS where one is registered, else by our own loops.
#pragma once

#include <cstddef>

#include "backends/cpu/loops.h"
#include "ir/kernel.h"

namespace omnum::cpu {

// It serves float32, float64 and the complex dtypes, and brings its own threads.
using BlasFunction = void (*)(const ProductCall& call);
void register_blas(BlasFunction function);

// The pointers are the buffers' starts. Faults are reported on the calling thread.
void multiply_on_host(const MatrixProduct& product, std::byte* a, std::byte* b, std::byte* out);

// One call of the BLAS, or of our own loop. It leaves the fault flags to its caller.
void multiply_matrices(const ProductCall& call);

}  // namespace omnum::cpu
