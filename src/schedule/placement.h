// Choosing the device for one job.
#pragma once

#include "schedule/job.h"
#include "schedule/lock.h"

namespace omnum::schedule {

struct Placement {
  Device& device;
  const char* why;
};

// The device that the work was recorded for, or under "auto" the one on which it costs least; and else the CPU.
// `for_host` says that the result is to be read there. Each input and the root learn what staying has cost.
// A rehearsal changes no later choice.
Placement place(const Locked& lock, Value& root, const Job& job, bool for_host, bool is_rehearsal = false);

}  // namespace omnum::schedule
