// One launch of one loop nest: its plan, and how its tiles are shared among threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/cpu/interpreter.h"

namespace omnum::cpu {

class NestRun {
 public:
  // Allocates all that `run` needs.
  NestRun(LoopNest nest, std::span<const MemoryPtr> buffers);

  // Faults are reported on the calling thread. After a pause it goes on where it was.
  void run();

  // False if nobody but the caller holds what it writes.
  bool is_wanted(std::span<const MemoryPtr> buffers) const;

 private:
  Interpreter interpreter(int worker);
  std::byte* partial(std::int64_t index) const;
  void run_round(std::atomic<bool>& is_decided);

  LoopNest nest_;
  TilePlan plan_;
  std::int64_t tiles_;
  std::int64_t parts_ = 1;  // of each reduction
  std::int64_t rounds_ = 1, round_ = 0;
  std::int64_t chunks_ = 1;  // of each round
  int workers_ = 1;
  MemoryPtr memory_;
  std::vector<std::atomic<unsigned>> faults_;
};

}  // namespace omnum::cpu
