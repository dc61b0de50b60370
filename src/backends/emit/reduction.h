// Kernels that reduce.
#pragma once

#include "backends/emit/body.h"

namespace omnum::emit {

// A team of work-items shares the steps of one result, and joins them in a tree. Each stage is one loop.
// The tree passes through local memory, and through shuffles within a warp where the language has those.
void write_reduction(Writer& out, Library& library, Body& body, const Kernel& kernel, const Variant& variant);

}  // namespace omnum::emit
