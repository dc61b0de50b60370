#include "backends/cpu/interpreter/nest_run.h"

#include <algorithm>
#include <memory>

#include "backends/cpu/interpreter/streaming.h"
#include "backends/cpu/thread_pool.h"
#include "runtime/faults.h"
#include "runtime/pause.h"

namespace omnum::cpu {

void report_faults(const LoopNest& nest, std::span<const std::atomic<unsigned>> faults) {
  bool were_raised = false;
  for (std::size_t id = 0; id < faults.size(); ++id) {
    if (faults[id] == 0) continue;
    omnum::report_faults(nest.arguments.fp_warning_masks[id], faults[id]);
    were_raised = true;
  }
  plan_of(nest).note_faults(were_raised);
}

NestRun::NestRun(const LoopNest& nest, std::span<std::byte* const> buffers)
    : nest_(nest), plan_(plan_of(nest).current()), buffers_(buffers) {}

std::span<std::atomic<unsigned>> NestRun::faults() const {
  return {reinterpret_cast<std::atomic<unsigned>*>(memory_ + plan_.faults_offset),
          nest_.arguments.fp_warning_masks.size()};
}

Interpreter NestRun::interpreter(int worker) {
  return {plan_.tile_plan, nest_.arguments, buffers_, memory_ + worker * plan_.worker_bytes, faults()};
}

std::byte* NestRun::partial(std::int64_t index) const {
  return memory_ + plan_.workers * plan_.worker_bytes + index * Interpreter::partial_bytes(plan_.tile_plan);
}

void NestRun::run_round(std::atomic<bool>& is_decided) {
  const auto run_chunk = [&](std::int64_t chunk, int worker) {
    Interpreter own = interpreter(worker);
    const Range mine =
        share(plan_.tiles * plan_.parts, plan_.rounds * plan_.chunks, round_ * plan_.chunks + chunk);
    if (plan_.parts == 1) own.run(mine);
    for (std::int64_t i = mine.begin; plan_.parts > 1 && i < mine.end && !is_decided; ++i) {
      const std::int64_t tile = i % plan_.tiles;  // Neighbouring tiles in turn: they share pages.
      const std::int64_t part = i / plan_.tiles;
      own.run_part(tile, plan_.tile_plan.part(plan_.parts, part), partial(tile * plan_.parts + part));
      if (own.is_decided()) is_decided = true;
    }
    finish_streaming();
  };
  parallel_for(plan_.chunks, plan_.workers, run_chunk, plan_.seconds);
}

void NestRun::run(std::byte* memory) {
  memory_ = memory;
  if (round_ == plan_.rounds) return;
  if (round_ == 0) std::ranges::uninitialized_value_construct(faults());
  std::atomic<bool> is_decided = false;
  while (true) {
    run_round(is_decided);
    if (++round_ == plan_.rounds || is_decided) break;
    MayPause::here();
  }
  round_ = plan_.rounds;
  if (is_decided) *partial(0) = static_cast<std::byte>(plan_.tile_plan.decisive == true);
  if (plan_.parts > 1) {
    parallel_for(plan_.tiles, plan_.workers, [&](std::int64_t tile, int worker) {
      interpreter(worker).merge_parts(tile, partial(tile * plan_.parts), is_decided ? 1 : plan_.parts);
      finish_streaming();
    });
  }
  report_faults(nest_, faults());
}

}  // namespace omnum::cpu
