// Planning one launch: which nests it has, which values it stores, and whose memory it may overwrite.
#pragma once

#include <vector>

#include "schedule/lowering.h"

namespace omnum::schedule {

// A value that is computed on the way, and stored for later.
struct SideOutput {
  Value* value;
  std::size_t nest;
  std::size_t visit;
};

struct Job {
  std::vector<Nest> nests;
  std::vector<SideOutput> side_outputs;
  std::vector<Value*> fused;  // every value computed besides the root, newest first
  Value* donor = nullptr;     // the root is written over this value's storage, and takes it

  // If there are any, the rest means nothing: store these first, and plan again.
  std::vector<Value*> needs;
};

// Changes nothing in the record.
Job plan_job(Value& root);

// What to evaluate so that nothing pending reads `value` any more. These are the values that the program
// holds, not their temporaries, which stay fused.
std::vector<Value*> readers_to_run(const Value& value);

}  // namespace omnum::schedule
