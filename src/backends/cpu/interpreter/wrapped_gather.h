// Packing a tile that has the wraps of a roll within it.
#pragma once

#include <cstddef>

#include "backends/cpu/loops.h"
#include "ir/small_vector.h"

namespace omnum::cpu {

// The rows or the columns from `start` up to the next stretch lie `shift` bytes further than their strides say.
struct Stretch {
  std::int64_t start, shift;
};
using Stretches = SmallVector<Stretch, 4>;

void gather_wrapped(std::byte* packed, const std::byte* first, std::int64_t element_bytes, const Block& tile,
                    const Stretches& rows, const Stretches& cols);

}  // namespace omnum::cpu
