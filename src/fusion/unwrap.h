// Rewrites wrapped accesses for a device whose kernels have only affine ones.
#pragma once

#include "fusion/plan.h"

namespace omnum::fusion {

// A loop is cut at its wraps, so that the large piece keeps its vector loads. A wrap along a reduced axis, or one that
// would make too many nests, becomes a lookup.
std::vector<PlannedNest> without_wraps(const std::vector<PlannedNest>& nests);

}  // namespace omnum::fusion
