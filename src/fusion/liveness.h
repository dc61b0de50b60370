// The memory of a batch's intermediates: the vertices that the program no longer holds, and that only the batch reads.
#pragma once

#include <vector>

#include "fusion/subgraph.h"

namespace omnum::fusion {

// For each pending vertex, the bytes of the intermediates that NumPy would have while it computed that.
std::vector<std::int64_t> bytes_live_in_numpy(const Subgraph& graph);

// Of those that the plan has stored so far, and still needs.
std::int64_t bytes_live_in_plan(const Subgraph& graph);

// The pending vertices before `position` that are needed from there on, and that keep a stored intermediate alive. Once
// they are stored, the plan has no more than NumPy has there.
std::vector<VertexId> frontier_at(const Subgraph& graph, VertexId position);

}  // namespace omnum::fusion
