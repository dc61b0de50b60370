// Writing past the caches, for a result that would not stay in them. A line is then not read before it is written.
#pragma once

#include "backends/cpu/loops.h"

namespace omnum::cpu {

// As `Loops::scatter`, for a packed tile. Null where the processor does that unasked.
Move streaming_scatter(DType dtype);

// Other threads see such writes only after this.
void finish_streaming();

}  // namespace omnum::cpu
