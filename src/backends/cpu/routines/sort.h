// Sorting on the host: the embedder's sort of one row, on all threads.
#pragma once

#include "ir/routine.h"

namespace omnum::cpu {

// Sorts `keys` in place; or, if there are positions, those by the keys that they name. False for a lack of memory.
using RowSort = bool (*)(DType dtype, bool is_stable, std::byte* keys, std::int64_t* positions,
                         std::int64_t length);

// Without one, the standard library sorts.
void register_sort(RowSort sort);

void sort_on_host(const Sort& sort, DType dtype, const std::byte* in, std::byte* out);

}  // namespace omnum::cpu
