// Hands a job to its device, and then marks its outputs as stored.
#pragma once

#include "fusion/job.h"

namespace omnum::execute {

// All that can fail comes before the graph is changed, so after a throw the work is still pending.
// The event is null if the work has ended.
EventPtr launch(const fusion::Job& job, Device& device, Pipeline* pipeline = nullptr);

// The change of the graph alone. `fresh` has one for each buffer of the step that is new.
void commit(const fusion::Job& job, std::span<Storage> fresh);

}  // namespace omnum::execute
