// The choice between storing a value that is computed on the way, and computing it again later.
#pragma once

#include "fusion/plan.h"

namespace omnum::schedule {

// Fills in the job's side outputs. A value that is worth storing, but that no nest computes whole, becomes
// one of its needs.
void choose_side_outputs(const Node& root, Job& job);

}  // namespace omnum::schedule
