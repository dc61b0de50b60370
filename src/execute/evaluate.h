// Running pending work.
#pragma once

#include <vector>

#include "fusion/plan.h"
#include "graph/lock.h"

namespace omnum::schedule {

// Stores the values, and only what they depend on. Work on the CPU's default stream has ended when this returns; other
// devices have been given theirs. After a throw, whatever was not launched is still pending.
void evaluate(Lock& lock, const std::vector<Node*>& values, Reason reason);

// Stores every pending value that the program holds.
void evaluate_all(Lock& lock, Reason reason);

// Does that if the graph has grown too long, or keeps too much memory alive. A value for which there is no memory stays
// pending, and fails only the read that needs it.
void enforce_caps(Lock& lock);

}  // namespace omnum::schedule
