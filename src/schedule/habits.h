// Just over the size of small work, a cheap operation that fuses with nothing costs less than its plan. So one that has
// often come to that, as in a loop that reads each result, runs at once.
#pragma once

#include "schedule/job.h"
#include "schedule/lock.h"
#include "schedule/submit.h"

namespace omnum::schedule {

// What a reduction counts as, to tell whether it is small. Of stored elements it has little to fuse with.
std::int64_t reduction_size(const Context& context, const View& source);

// False for work that is surely not run at once for its habits.
bool may_have_habit(const Formula& formula, std::int64_t size);

// Now and then it says no, to see whether the habit still holds.
bool runs_alone(const Locked& lock, const Formula& formula, std::int64_t size);

void note_fusion(const Value& root, const Job& job);

}  // namespace omnum::schedule
