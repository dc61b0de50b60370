// Loops that a binding lends to the AVX-512 set, for functions in which they beat SLEEF.
#pragma once

#include <cstdint>

#include "ir/ops.h"

namespace omnum::cpu {

// In the form of a ufunc's inner loop. It must keep to 4 ULP, treat each element alike, and need no lock.
struct BorrowedLoop {
  void (*function)(char** operands, const std::intptr_t* count, const std::intptr_t* strides,
                   void* data) = nullptr;
  void* data = nullptr;
};

// For float32 or float64. It is set before any work is.
BorrowedLoop& borrowed_loop(Op op, DType dtype);

}  // namespace omnum::cpu
