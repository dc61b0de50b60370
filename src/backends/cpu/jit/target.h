// The instruction sets that code is generated for.
#pragma once

#include <string_view>

namespace omnum::cpu::jit {

// An instruction set, as LLVM names it.
struct Target {
  std::string_view name;  // as the interpreter's loops have it
  std::string_view triple, features, tuning;
  int vector_bytes;
  bool has_masks;                 // on loads and stores of any element
  bool has_quiet_compare;         // of vectors: a NaN raises no flag
  bool has_narrowing_truncation;  // of vectors of float64, straight to 32 bits
};

// Null if no code is generated for it.
const Target* target_named(std::string_view name);

}  // namespace omnum::cpu::jit
