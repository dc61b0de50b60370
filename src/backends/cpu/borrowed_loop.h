// The inner loops of NumPy's ufuncs, which a binding lends to the engine.
#pragma once

#include <cstdint>

#include "backends/cpu/loops.h"

namespace omnum::cpu {

// It needs no lock. Strides count bytes.
struct BorrowedLoop {
  // Always inlined, so that no build for one instruction set shares it with another.
  [[gnu::always_inline]] void operator()(const void* const* operands, const std::intptr_t* extents,
                                         const std::intptr_t* strides) const {
    function(static_cast<char**>(const_cast<void*>(static_cast<const void*>(operands))), extents, strides,
             data);
  }

  void (*function)(char** operands, const std::intptr_t* extents, const std::intptr_t* strides,
                   void* data) = nullptr;
  void* data = nullptr;
  int vector_bytes = 0;  // 0 if it is scalar code, or not known
};

// That of a transcendental function, for float32 or float64. It must treat each element alike, and is set before any work is.
BorrowedLoop& borrowed_loop(Op op, DType dtype);

// The loop of an operation of ir/lent_ops.def, which calls the borrowed one.
Loop lent_loop(Op op, DType dtype);

}  // namespace omnum::cpu
