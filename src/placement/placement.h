// Choosing the device for one job.
#pragma once

#include "fusion/job.h"
#include "graph/lock.h"

namespace omnum::placement {

struct Placement {
  Device& device;
  const char* why;
  // The CPU does the job instead, if the device would first have to compile it.
  bool only_if_compiled = false;
  // The host is to get the job's whole inputs, and not only what the job touches.
  bool fetches_all = false;
  // The time that a GPU takes for it goes into the ledger.
  bool is_automatic = false;
  // Of a job that stays on the CPU, whose time is then wanted: its kind, and what an ordinary processor would take.
  std::size_t kind = 0;
  double usual_seconds = 0;
};

// The device that the work was recorded for, or under "auto" the one that suits its loop: see ledger.h.
// `for_host` says that the result is to be read there. The inputs and the outputs learn what staying has cost.
// A rehearsal changes no later choice.
Placement place(const Locked& lock, const fusion::Job& job, bool for_host, bool is_rehearsal = false);

// The GPU that is named, or with null the one that the present loop runs on; else null. It is for work that is best
// recorded in another form for a GPU. Either form must run on any device.
Device* likely_gpu(const Locked& lock, Device* named);

void note_cpu_seconds(const Locked& lock, const Placement& placement, double seconds);

// True once so many round trips to a device have taken as long as fetching so many bytes would.
bool repays_fetching(std::int64_t trips, std::int64_t bytes);

// For work of many launches on data that a GPU has, where the host's LAPACK could do it in one call. It is mostly
// products in float64, and the data would cross the bus both ways.
bool repays_staying(const Device& gpu, double operations, double launches, std::int64_t bytes);

}  // namespace omnum::placement
