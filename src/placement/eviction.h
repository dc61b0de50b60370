// Making room on a device that is full.
#pragma once

#include "fusion/plan.h"
#include "graph/lock.h"

namespace omnum::schedule {

// Moves the values that were used longest ago to the host, sparing the job's own. False if there are none.
// It waits, so the job must be planned again.
bool make_room(Lock& lock, Device& device, const Node& root, const Job& job);

}  // namespace omnum::schedule
