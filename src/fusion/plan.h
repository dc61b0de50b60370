// Planning one launch: which nests it has, which values it stores, and whose memory it may overwrite.
#pragma once

#include <vector>

#include "fusion/fuse.h"

namespace omnum::schedule {

// A value that is computed on the way, and stored for later.
struct SideOutput {
  Node* value;
  std::size_t nest;
  std::size_t visit;
};

struct Job {
  std::vector<Nest> nests;
  std::vector<SideOutput> side_outputs;
  std::vector<Node*> fused;  // every value computed besides the root, newest first
  Node* donor = nullptr;     // the root is written over this value's storage, and takes it

  // If there are any, the rest means nothing: store these first, and plan again.
  std::vector<Node*> needs;
};

// Changes nothing in the graph.
Job plan_job(Node& root);

// What to evaluate so that nothing pending reads `value` any more. These are the values that the program
// holds, not their temporaries, which stay fused.
std::vector<Node*> readers_to_run(const Node& value);

}  // namespace omnum::schedule
