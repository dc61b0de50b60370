// Just over the size of small work, a cheap operation that fuses with nothing costs less than its plan. So one that has
// often come to that, as in a loop that reads each result, runs at once.
#pragma once

#include "dispatch/submit.h"
#include "fusion/plan.h"
#include "graph/lock.h"

namespace omnum::schedule {

bool allows_habits(const Context& context);

// What work that seldom gains by fusion counts as, to tell whether it is small: a reduction of stored elements, or a
// copy of rows.
std::int64_t lone_size(const Context& context, std::int64_t size, DType dtype);

// False for work that is surely not run at once for its habits.
bool may_have_habit(const Formula& formula, std::int64_t size);

// Now and then it says no, to see whether the habit still holds.
bool runs_alone(const Locked& lock, const Formula& formula, std::int64_t size);

void note_fusion(const Node& root, const Job& job);
void forget_habits(const Locked& lock);

}  // namespace omnum::schedule
