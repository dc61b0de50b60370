// From a finished draft to a step of a plan.
#pragma once

#include "fusion/draft.h"
#include "fusion/plan.h"

namespace omnum::fusion {

// Appends the draft's nests to the step. If it has some already, the new ones follow them, and may use their outputs.
void add_to_step(const Subgraph& graph, Draft& draft, Step& step);

}  // namespace omnum::fusion
