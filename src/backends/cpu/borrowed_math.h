// NumPy's own loops of transcendental functions, which a binding lends to the engine.
#pragma once

#include <cstdint>

#include "ir/ops.h"

namespace omnum::cpu {

// In the form of a ufunc's inner loop. It must treat each element alike, and need no lock.
struct BorrowedLoop {
  void (*function)(char** operands, const std::intptr_t* count, const std::intptr_t* strides,
                   void* data) = nullptr;
  void* data = nullptr;
  int vector_bytes = 0;  // 0 if it is scalar code
};

// For float32 or float64. It is set before any work is.
BorrowedLoop& borrowed_loop(Op op, DType dtype);

}  // namespace omnum::cpu
