// Making room on a device that is full.
#pragma once

#include "fusion/job.h"
#include "graph/lock.h"

namespace omnum::placement {

// Moves the nodes that were used longest ago to the host, sparing the job's own. False if there are none.
// It waits, so the job is void afterwards.
bool make_room(Lock& lock, Device& device, const fusion::Job& job);

}  // namespace omnum::placement
