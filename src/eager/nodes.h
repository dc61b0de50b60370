// Running pending nodes one by one, as their calls would have run at once. It takes no plan, and gives the same bits.
#pragma once

#include <span>

#include "graph/node.h"

namespace omnum::eager {

// Stores the nodes in turn, until one needs a kernel or another device, or lacks memory. Returns how many it stored.
std::size_t run_nodes(std::span<Node* const> nodes);

}  // namespace omnum::eager
