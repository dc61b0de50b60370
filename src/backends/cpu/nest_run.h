// How a loop nest's tiles are shared among threads, and one launch of it.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "backends/cpu/interpreter.h"

namespace omnum::cpu {

struct CpuNestPlan final : NestPlan {
  explicit CpuNestPlan(const LoopNest& nest);

  TilePlan tile_plan;
  std::int64_t tiles;
  std::int64_t parts = 1;  // of each reduction
  std::int64_t rounds = 1;
  std::int64_t chunks = 1;  // of each round
  int workers = 1;
  std::size_t memory_needed = 0;  // by a run
};

class NestRun {
 public:
  // The nest has its plan. It borrows all three, and has `memory` to itself from its first round to its last.
  NestRun(const LoopNest& nest, std::span<std::byte* const> buffers, std::byte* memory);

  // Faults are reported on the calling thread. After a pause it goes on where it was.
  void run();

 private:
  std::span<std::atomic<unsigned>> faults() const;
  Interpreter interpreter(int worker);
  std::byte* partial(std::int64_t index) const;
  void run_round(std::atomic<bool>& is_decided);

  const KernelArguments& arguments_;
  const CpuNestPlan& plan_;
  std::span<std::byte* const> buffers_;
  std::byte* memory_;  // each worker's, then the partial results, and last the faults
  std::int64_t round_ = 0;
};

}  // namespace omnum::cpu
