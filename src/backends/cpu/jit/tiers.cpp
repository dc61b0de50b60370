#include "backends/cpu/jit/tiers.h"

#include <algorithm>

#include "runtime/settings.h"
#include "runtime/thread_count.h"

namespace omnum::cpu {
namespace {

// A kernel of up to some 100 microseconds runs under the graph's lock and the GIL, like small work.
constexpr double kMostBriefCost = 1.5e6;
// Time is estimated, since reading a clock would cost a small kernel more than its plan does.
constexpr double kCostPerSecond = 15e9;
// Writing a kernel's IR and looking for it in the disk cache takes some 150 microseconds. Planning one more nest of that
// kernel takes 20.
constexpr double kHotKernelSeconds = 500e-6, kHotNestSeconds = 40e-6;

}  // namespace

CpuNestPlan::CpuNestPlan(const LoopNest& nest)
    : interpreted_(plan_tiles(program_of(nest), nest.arguments), nest),
      seconds_each_(cost_of(nest) / kCostPerSecond) {
  is_brief = cost_of(nest) <= kMostBriefCost;
}

CpuNestPlan::State CpuNestPlan::draft(const LoopNest& nest) const try {
  const jit::Target* const target = jit::target();
  std::optional<TilePlan> tiles =
      target != nullptr ? plan_compiled_tiles(program_of(nest), nest.arguments, *target) : std::nullopt;
  if (!tiles) return kStaysInterpreted;
  compiled_ = std::make_unique<RunPlan>(*std::move(tiles), nest);
  return kAwaitingCode;
} catch (const InternalError&) {
  ++stats().jit_failed;
  return kStaysInterpreted;
}

CpuNestPlan::State CpuNestPlan::ask_for_code() const {
  State state = kCompiled;
  bool may_crowd = thread_count() > 1;  // It counts once for the nest, and not for each of its loops.
  for (const CompiledLoop& loop : compiled_->tile_plan.compiled_loops) {
    if (loop.function->entry() == nullptr)
      jit::Function::charge(loop.function, seconds_each_, std::exchange(may_crowd, false));
    if (loop.function->has_failed() || jit::target() == nullptr) return kStaysInterpreted;
    if (loop.function->entry() == nullptr) state = kAwaitingCode;
  }
  return state;
}

void CpuNestPlan::warm(const LoopNest& nest) const {
  if (state_ == kCold) {
    seconds_ += seconds_each_;
    const double kernel_seconds = program_of(nest).interpreted_seconds += seconds_each_;
    if ((kernel_seconds >= kHotKernelSeconds && seconds_ >= kHotNestSeconds) ||
        settings().jit == Eagerness::Always)
      state_ = draft(nest);
  }
  if (state_ == kAwaitingCode) state_ = ask_for_code();
}

std::size_t CpuNestPlan::memory_needed() const {
  return std::max(interpreted_.memory_needed, state_ == kCompiled ? compiled_->memory_needed : 0);
}

std::size_t prepare_launch(std::span<const LoopNest> nests) {
  std::size_t bytes = 0;
  bool is_compiled = false;
  for (const LoopNest& nest : nests) {
    plan_of(nest).warm(nest);
    bytes = std::max(bytes, plan_of(nest).memory_needed());
    is_compiled |= plan_of(nest).is_compiled();
  }
  ++(is_compiled ? stats().compiled : stats().interpreted);
  return bytes;
}

}  // namespace omnum::cpu
