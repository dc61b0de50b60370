// Saying what the scheduler does, for the profiler and for `explain`.
#pragma once

#include <string>
#include <vector>

#include "fusion/job.h"
#include "graph/buffer.h"
#include "runtime/trace.h"

namespace omnum::execute {

// A job that is about to be launched: its operations, the bytes that it moves in memory, and its places in the program.
trace::Span describe(const fusion::Job& job, const Device& device);

struct PlannedKernel {
  std::string operations, device, why, why_it_ends, source;
  std::int64_t elements = 0, bytes = 0;
  std::string tier;
};

// The kernels that reading the buffer would run, in order. It plans on a copy of the graph, and runs nothing.
std::vector<PlannedKernel> explain(const Buffer& buffer);

}  // namespace omnum::execute
