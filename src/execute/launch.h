// Hands a planned job to its device, and then marks its values as stored.
#pragma once

#include "fusion/plan.h"

namespace omnum::schedule {

// All that can fail comes before the graph is changed, so after a throw the work is still pending.
// The event is null if there was nothing to run. With `only_if_compiled`, it throws Unsupported rather than wait for a
// compiler, which it starts in the background.
EventPtr launch(Node& root, Job& job, Device& device, bool only_if_compiled);

// What that would compile.
Events precompile(Node& root, Job job, Device& device);

// Only completes the nests of a job that has some, as a device would get them.
void rehearse_launch(Node& root, Job& job);

}  // namespace omnum::schedule
