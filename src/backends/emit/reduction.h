// Kernels that reduce.
#pragma once

#include "backends/emit/body.h"

namespace omnum::emit {

// A team of work-items shares the steps of one result, and joins them in a tree. Each stage is one loop.
// Only barriers order the work-items, so the width of a wavefront does not matter.
void write_reduction(Writer& out, Library& library, Body& body, const Kernel& kernel, const Variant& variant);

}  // namespace omnum::emit
