#include "backends/cpu/nest_run.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "backends/cpu/interpreter.h"
#include "backends/cpu/streaming.h"
#include "backends/cpu/thread_pool.h"
#include "runtime/faults.h"
#include "runtime/pause.h"
#include "runtime/settings.h"

namespace omnum::cpu {
namespace {

// Some 10 microseconds of additions of float64: less is not worth handing to another thread.
constexpr double kLeastChunkCost = 150'000;
// Enough that a thread that is slowed down holds nobody up for long.
constexpr std::int64_t kChunksPerWorker = 16;
// A long reduction with few results is cut into parts. The cuts never change a result: see sum_tree.h.
constexpr std::int64_t kWantedParts = 256;
constexpr std::int64_t kLeastElementsPerPart = 1 << 16;
constexpr double kMostPartCost = 1e8;
constexpr double kMostParts = 1 << 20;
// What each thread does between two chances to pause: 20 to 200 milliseconds.
constexpr double kRoundCost = 4e8;
// A kernel of up to some 100 microseconds runs under the graph's lock and the GIL, like small work.
constexpr double kMostBriefCost = 1.5e6;

std::size_t fault_bytes(const KernelArguments& arguments) {
  return whole_lines(arguments.watches.size() * sizeof(unsigned));
}

}  // namespace

CpuNestPlan::CpuNestPlan(const LoopNest& nest)
    : tile_plan(plan_tiles(static_cast<const CpuProgram&>(*nest.program), nest.arguments)),
      tiles(tile_count(tile_plan.tiling.parallel)) {
  const auto& program = static_cast<const CpuProgram&>(*nest.program);
  const double cost =
      static_cast<double>(product(nest.arguments.extents)) * static_cast<double>(program.cost);
  if (program.can_split) {
    const auto wanted =
        std::max(kWantedParts, static_cast<std::int64_t>(std::min(cost / kMostPartCost, kMostParts)));
    const std::int64_t reduced = tile_count(tile_plan.tiling.reduced);
    const std::int64_t most =
        std::min(reduced, reduced * tile_plan.tiling.size.count(kFull) / kLeastElementsPerPart);
    parts = std::max<std::int64_t>(std::min(wanted / tiles, most), 1);
  }
  if (program.tree) {
    const std::int64_t subtrees = tile_plan.tiling.reduced_length / (2 * program.tree->longest_leaf());
    parts = static_cast<std::int64_t>(
        std::bit_floor<std::uint64_t>(std::max<std::int64_t>(std::min(parts, subtrees), 1)));
  }
  const int threads = settings().threads;
  const auto items = static_cast<double>(tiles * parts);
  rounds = static_cast<std::int64_t>(std::max(std::min(cost / kRoundCost, items) / threads, 1.0));
  const double most_chunks =
      std::min<double>(std::floor(items / static_cast<double>(rounds)), kChunksPerWorker * threads);
  const double narrowness = static_cast<double>(std::min<std::int64_t>(program.widest_element, 8)) / 8;
  chunks = static_cast<std::int64_t>(std::clamp(cost * narrowness / kLeastChunkCost, 1.0, most_chunks));
  workers = static_cast<int>(std::min<std::int64_t>(chunks, threads));
  const std::size_t partials = parts > 1 ? tiles * parts * Interpreter::partial_bytes(tile_plan) : 0;
  memory_needed =
      whole_lines(workers * Interpreter::memory_needed(tile_plan) + partials) + fault_bytes(nest.arguments);
  is_brief = cost <= kMostBriefCost;
}

NestRun::NestRun(const LoopNest& nest, std::span<std::byte* const> buffers, std::byte* memory)
    : arguments_(nest.arguments),
      plan_(static_cast<const CpuNestPlan&>(*nest.plan)),
      buffers_(buffers),
      memory_(memory) {}

std::span<std::atomic<unsigned>> NestRun::faults() const {
  return {reinterpret_cast<std::atomic<unsigned>*>(memory_ + plan_.memory_needed - fault_bytes(arguments_)),
          arguments_.watches.size()};
}

Interpreter NestRun::interpreter(int worker) {
  return {plan_.tile_plan, arguments_, buffers_,
          memory_ + worker * Interpreter::memory_needed(plan_.tile_plan), faults()};
}

std::byte* NestRun::partial(std::int64_t index) const {
  return memory_ + plan_.workers * Interpreter::memory_needed(plan_.tile_plan) +
         index * Interpreter::partial_bytes(plan_.tile_plan);
}

void NestRun::run_round(std::atomic<bool>& is_decided) {
  parallel_for(plan_.chunks, plan_.workers, [&](std::int64_t chunk, int worker) {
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
  });
}

void NestRun::run() {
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
  for (std::size_t id = 0; const std::atomic<unsigned>& raised : faults()) {
    if (const FpWarningMask& watch = arguments_.watches[id++]; raised != 0) report_faults(watch, raised);
  }
}

}  // namespace omnum::cpu
