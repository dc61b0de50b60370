#include "backends/cpu/interpreter/run_plan.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "backends/cpu/interpreter/interpreter.h"
#include "runtime/settings.h"
#include "runtime/thread_count.h"

namespace omnum::cpu {
namespace {

// Some 10 microseconds of additions of float64: less is not worth handing to another thread.
constexpr double kLeastChunkCost = 150'000, kLeastChunkSeconds = 10e-6;
// A compiled loop does simple work in a third of the time.
constexpr double kSavedByCompiling = 2.0 / 3;
// Enough that a thread that is slowed down holds nobody up for long.
constexpr std::int64_t kChunksPerWorker = 16;
// A long reduction with few results is cut into parts. The cuts never change a result: see sum_tree.h.
constexpr std::int64_t kWantedParts = 256;
constexpr std::int64_t kLeastElementsPerPart = 1 << 16;
constexpr double kMostPartCost = 1e8;
constexpr double kMostParts = 1 << 20;

}  // namespace

double cost_of(const LoopNest& nest) {
  return static_cast<double>(product(nest.arguments.extents)) * static_cast<double>(program_of(nest).cost);
}

RunPlan::RunPlan(TilePlan plan, const LoopNest& nest)
    : tile_plan(std::move(plan)),
      tiles(tile_count(tile_plan.tiling.parallel)),
      worker_bytes(Interpreter::memory_needed(tile_plan)) {
  const CpuProgram& program = program_of(nest);
  const double cost = cost_of(nest);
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
  rounds = static_cast<std::int64_t>(std::max(std::min(cost / kRoundCost, items) / thread_count(), 1.0));
  const double most_chunks =
      std::min<double>(std::floor(items / static_cast<double>(rounds)), kChunksPerWorker * threads);
  const double narrowness = static_cast<double>(std::min<std::int64_t>(program.widest_element, 8)) / 8;
  const double saved =
      tile_plan.compiled_loops.empty()
          ? 0
          : kSavedByCompiling * static_cast<double>(program.simple_cost * product(nest.arguments.extents));
  chunks =
      static_cast<std::int64_t>(std::clamp((cost - saved) * narrowness / kLeastChunkCost, 1.0, most_chunks));
  seconds = (cost - saved) * narrowness / kLeastChunkCost * kLeastChunkSeconds;
  workers = static_cast<int>(std::min<std::int64_t>(chunks, threads));
  const std::size_t partials = parts > 1 ? tiles * parts * Interpreter::partial_bytes(tile_plan) : 0;
  faults_offset = whole_lines(workers * worker_bytes + partials);
  memory_needed = faults_offset + whole_lines(nest.arguments.fp_warning_masks.size() * sizeof(unsigned));
}

}  // namespace omnum::cpu
