// Hands a planned job to its device, and then marks its values as stored.
#pragma once

#include "schedule/job.h"

namespace omnum::schedule {

// All that can fail comes before the record is changed, so after a throw the work is still pending.
// The event is null if there was nothing to run.
EventPtr launch(Value& root, Job& job, Device& device);

}  // namespace omnum::schedule
