// Running pending work.
#pragma once

#include <span>

#include "graph/lock.h"
#include "graph/node.h"

namespace omnum::execute {

// Stores the goals, with what they depend on and what `Batch` adds. Work on the CPU's default stream has ended when this
// returns; other devices have been given theirs. After a throw, whatever was not launched is still pending.
void evaluate(Lock& lock, std::span<Node* const> goals, Reason reason);
void evaluate(Lock& lock, Node& goal, Reason reason);

// The same for goals that nobody has asked for. One for which there is no memory stays pending, and fails only the read
// that needs it.
void evaluate_if_possible(Lock& lock, std::span<Node* const> goals, Reason reason);

// Stores every pending node that the program holds.
void evaluate_all(Lock& lock, Reason reason);

// Runs the oldest work if the graph has grown too long, or keeps too much memory alive.
void enforce_caps(Lock& lock);

}  // namespace omnum::execute
