// Hands a planned job to its device, and then marks its values as stored.
#pragma once

#include "schedule/job.h"

namespace omnum::schedule {

// All that can fail comes before the record is changed, so after a throw the work is still pending.
// The event is null if there was nothing to run.
// A rehearsal only completes the nests of a job that has some, as the device would get them.
EventPtr launch(Value& root, Job& job, Device& device, bool is_rehearsal = false);

}  // namespace omnum::schedule
