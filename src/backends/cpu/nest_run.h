// One launch of one loop nest: its plan, and how its tiles are shared among threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/cpu/plan.h"

namespace omnum::cpu {

class NestRun {
 public:
  // Allocates all that `run` needs.
  NestRun(LoopNest nest, std::span<const MemoryPtr> buffers);

  // Faults are reported on the calling thread.
  void run();

 private:
  LoopNest nest_;
  Plan plan_;
  std::int64_t tiles_, reduced_tiles_;
  std::int64_t parts_ = 1;  // of each reduction
  std::int64_t chunks_ = 1;
  int workers_ = 1;
  MemoryPtr memory_;
  std::vector<std::atomic<unsigned>> faults_;
};

}  // namespace omnum::cpu
