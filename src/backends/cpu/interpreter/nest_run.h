// One run of a loop nest, on the threads that its plan has.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "backends/cpu/interpreter/interpreter.h"
#include "backends/cpu/jit/tiers.h"

namespace omnum::cpu {

// Queues the warnings for what each instruction raised, on the calling thread.
void report_faults(const LoopNest& nest, std::span<const std::atomic<unsigned>> faults);

class NestRun {
 public:
  // It borrows both, and keeps to the tier that the nest has now.
  NestRun(const LoopNest& nest, std::span<std::byte* const> buffers);

  const LoopNest& nest() const { return nest_; }
  const RunPlan& plan() const { return plan_; }
  std::span<std::byte* const> buffers() const { return buffers_; }

  // It has `memory` to itself from its first round to its last. After a pause it goes on where it was.
  void run(std::byte* memory);

 private:
  std::span<std::atomic<unsigned>> faults() const;
  Interpreter interpreter(int worker);
  std::byte* partial(std::int64_t index) const;
  void run_round(std::atomic<bool>& is_decided);

  const LoopNest& nest_;
  const RunPlan& plan_;
  std::span<std::byte* const> buffers_;
  std::byte* memory_ = nullptr;
  std::int64_t round_ = 0;
};

}  // namespace omnum::cpu
