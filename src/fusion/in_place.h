// Which outputs of a launch may be written over which of its inputs.
#pragma once

#include "fusion/draft.h"

namespace omnum::fusion {

// True if writing the output over `input` could change an element before the launch has read it. Else it adds the
// guards that keep this so.
bool would_clobber(const Subgraph& graph, Draft& draft, const Output& output, VertexId input);

// An input that ends with the launch lends its memory to an output that has none yet: it is in the cache already, and
// `x += 1` needs no second array.
void choose_donors(const Subgraph& graph, Draft& draft);

}  // namespace omnum::fusion
