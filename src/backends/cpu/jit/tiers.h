// A loop nest's two tiers. It is interpreted until it has proved hot and its compiled loops have their code.
#pragma once

#include <atomic>
#include <memory>

#include "backends/cpu/interpreter/run_plan.h"

namespace omnum::cpu {

class CpuNestPlan final : public NestPlan {
 public:
  explicit CpuNestPlan(const LoopNest& nest);

  // Comes before each launch, and counts it. Callers take turns.
  void warm(const LoopNest& nest) const;

  bool is_compiled() const override { return state_ == kCompiled && !has_faulted_; }
  const RunPlan& current() const { return is_compiled() ? *compiled_ : interpreted_; }
  // By a run of either tier.
  std::size_t memory_needed() const;

  // The interpreter has to repeat a tile that faults, so a nest that does so in every run is quicker left to it.
  void note_faults(bool were_raised) const { has_faulted_.store(were_raised, std::memory_order_relaxed); }

 private:
  enum State : std::uint8_t { kCold, kAwaitingCode, kCompiled, kStaysInterpreted };

  State draft(const LoopNest& nest) const;
  State ask_for_code() const;

  RunPlan interpreted_;
  double seconds_each_;
  mutable std::unique_ptr<const RunPlan> compiled_;
  mutable State state_ = kCold;
  mutable double seconds_ = 0;
  mutable std::atomic<bool> has_faulted_{false};
};

inline const CpuNestPlan& plan_of(const LoopNest& nest) {
  return static_cast<const CpuNestPlan&>(*nest.plan);
}

// Warms the nests of one launch and counts its tier. It gives the memory that they need, if they run in turn.
std::size_t prepare_launch(std::span<const LoopNest> nests);

}  // namespace omnum::cpu
