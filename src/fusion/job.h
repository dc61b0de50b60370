// A job: one step of a plan, bound to the nodes of the graph. It is valid for as long as its batch is.
#pragma once

#include <span>

#include "fusion/plan.h"
#include "graph/node.h"

namespace omnum::fusion {

struct Job {
  const Step& step;
  std::span<Node* const> nodes;  // by vertex
  const Bindings& bindings;

  Node& root() const { return *nodes[step.root]; }
  const PendingOp& work() const { return *root().pending(); }

  template <class Visit> void for_each_input(const Visit& visit) const {
    for (const PlannedBuffer& buffer : step.buffers) {
      if (buffer.input != kNoVertex) visit(*nodes[buffer.input]);
    }
  }
  template <class Visit> void for_each_output(const Visit& visit) const {
    for (const PlannedBuffer& buffer : step.buffers) {
      if (buffer.output != kNoVertex) visit(*nodes[buffer.output]);
    }
  }
};

}  // namespace omnum::fusion
