// The order in which the CPU adds floats. It depends on the count alone, so a sum has the same bits whatever it is fused
// with, however it is tiled, and on any number of threads. It is also NumPy's order for a contiguous sum.
//
// A long sum is the sum of two halves. A leaf of that tree is added up in interleaved lanes, which are then added in pairs;
// the few elements that do not fill all lanes come last, one by one.
#pragma once

#include <cstdint>

namespace omnum::cpu {

// The functions are forced inline, since the loops of each instruction set use them: see loops/isa.h.
struct SumTree {
  std::int64_t lanes;

  // A complex number fills two of the eight.
  [[gnu::always_inline]] static constexpr SumTree of(bool is_complex) { return {is_complex ? 4 : 8}; }

  [[gnu::always_inline]] constexpr std::int64_t longest_leaf() const { return 16 * lanes; }
  [[gnu::always_inline]] constexpr std::int64_t first_half(std::int64_t length) const {
    return length / 2 & -lanes;
  }
};

}  // namespace omnum::cpu
