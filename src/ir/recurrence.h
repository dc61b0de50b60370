// The routine that filters lines: a cascade of linear sections, each in the transposed direct form II.
#pragma once

#include <array>
#include <cstdint>

namespace omnum {

// All operands are float32, or all float64:
//
// - the lines, of shape (lines, length), with any strides;
// - the dense coefficients, of shape (sections, 2, order + 1): each numerator, and then its denominator, which starts with 1;
// - the dense states, of shape (sections, order, lines);
// - the result, which is the filtered lines and then their last states.
struct Recurrence {
  std::int64_t lines = 1, length = 1, sections = 1, order = 1;
  bool is_interleaved = false;   // In the result, neighbouring elements are of neighbouring lines.
  bool adds_state_last = false;  // SciPy's `sosfilt` rounds so, and its `lfilter` adds the state first.

  std::int64_t states() const { return sections * order; }
  // From line to line, and from step to step.
  std::array<std::int64_t, 2> result_strides() const {
    return {is_interleaved ? 1 : length, is_interleaved ? lines : 1};
  }
};

}  // namespace omnum
