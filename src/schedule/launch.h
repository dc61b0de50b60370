// Hands a planned job to its device, and then marks its values as stored.
#pragma once

#include "schedule/job.h"

namespace omnum::schedule {

// All that can fail comes before the record is changed, so after a throw the work is still pending.
// The event is null if there was nothing to run. With `only_if_compiled`, it throws Unsupported rather than wait for a
// compiler, which it starts in the background.
EventPtr launch(Value& root, Job& job, Device& device, bool only_if_compiled);

// What that would compile.
Events precompile(Value& root, Job job, Device& device);

// Only completes the nests of a job that has some, as a device would get them.
void rehearse_launch(Value& root, Job& job);

}  // namespace omnum::schedule
