// Selection: partitioning a row at some places, in time proportional to its length.
#pragma once

#include <span>

#include "backends/cpu/routines/sort.h"

namespace omnum::cpu {

// True for the dtypes on which it beats a sort.
inline bool can_select(DType dtype) { return size_of(dtype) >= 4 && kind_of(dtype) != kComplex; }

// Partitions `part` of the row at those of the places that lie in it. NaNs come last. False for a lack of memory.
bool select_in_part(DType dtype, std::byte* row, Range part, std::span<const std::int64_t> places,
                    RowSort sort);

// True for a row of numbers that is sorted or constant, and so has each element in its place.
bool is_in_order(DType dtype, const std::byte* row, std::int64_t length);

}  // namespace omnum::cpu
