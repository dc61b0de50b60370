// Small work on evenly spaced elements, which needs no loop nest.
#pragma once

#include <cstddef>
#include <span>

#include "ir/kernel.h"

namespace omnum::cpu {

// The stride counts elements. A scalar has none.
struct Line {
  std::byte* data = nullptr;
  std::int64_t stride = 0;
};

// out = op(operands), which have the dtype `from` and are not cast first. An operand may be `out` itself, but
// may not overlap it otherwise. False, with nothing done, if no one loop does that.
bool apply_to_lines(Op op, DType from, DType to, std::span<const Line> operands, Line out, std::int64_t n,
                    const FpWarningMask& fp_warning_mask);

// True if one of `n` booleans is `wanted`. It stops soon after the first.
bool contains(Line booleans, std::int64_t n, bool wanted);
// The first of `n` contiguous booleans that is `wanted`, or else `n`.
std::int64_t find(const std::byte* booleans, std::int64_t n, bool wanted);

}  // namespace omnum::cpu
