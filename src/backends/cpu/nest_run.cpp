#include "backends/cpu/nest_run.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "backends/cpu/interpreter.h"
#include "backends/cpu/streaming.h"
#include "backends/cpu/thread_pool.h"
#include "runtime/faults.h"
#include "runtime/host_allocator.h"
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

}  // namespace

NestRun::NestRun(LoopNest nest, std::span<const MemoryPtr> buffers)
    : nest_(std::move(nest)),
      plan_(plan_tiles(static_cast<const CpuProgram&>(*nest_.program), nest_.arguments, buffers)),
      tiles_(tile_count(plan_.tiling.parallel)),
      faults_(nest_.arguments.watches.size()) {
  const auto& program = static_cast<const CpuProgram&>(*nest_.program);
  const double cost =
      static_cast<double>(product(nest_.arguments.extents)) * static_cast<double>(program.cost);
  if (program.can_split) {
    const auto wanted =
        std::max(kWantedParts, static_cast<std::int64_t>(std::min(cost / kMostPartCost, kMostParts)));
    const std::int64_t tiles = tile_count(plan_.tiling.reduced);
    const std::int64_t most = std::min(tiles, tiles * plan_.tiling.size.count(kFull) / kLeastElementsPerPart);
    parts_ = std::max<std::int64_t>(std::min(wanted / tiles_, most), 1);
  }
  if (program.tree) {
    const std::int64_t subtrees = plan_.tiling.reduced_length / (2 * program.tree->longest_leaf());
    parts_ = static_cast<std::int64_t>(
        std::bit_floor<std::uint64_t>(std::max<std::int64_t>(std::min(parts_, subtrees), 1)));
  }
  const int threads = settings().threads;
  const auto items = static_cast<double>(tiles_ * parts_);
  rounds_ = static_cast<std::int64_t>(std::max(std::min(cost / kRoundCost, items) / threads, 1.0));
  const double most_chunks =
      std::min<double>(std::floor(items / static_cast<double>(rounds_)), kChunksPerWorker * threads);
  const double narrowness = static_cast<double>(std::min<std::int64_t>(program.widest_element, 8)) / 8;
  chunks_ = static_cast<std::int64_t>(std::clamp(cost * narrowness / kLeastChunkCost, 1.0, most_chunks));
  workers_ = static_cast<int>(std::min<std::int64_t>(chunks_, threads));
  const std::size_t partials = parts_ > 1 ? tiles_ * parts_ * Interpreter::partial_bytes(plan_) : 0;
  memory_ = allocate_host(workers_ * Interpreter::memory_needed(plan_) + partials);
}

Interpreter NestRun::interpreter(int worker) {
  return {plan_, nest_.arguments, memory_->address() + worker * Interpreter::memory_needed(plan_), faults_};
}

std::byte* NestRun::partial(std::int64_t index) const {
  return memory_->address() + workers_ * Interpreter::memory_needed(plan_) +
         index * Interpreter::partial_bytes(plan_);
}

void NestRun::run_round(std::atomic<bool>& is_decided) {
  parallel_for(chunks_, workers_, [&](std::int64_t chunk, int worker) {
    Interpreter own = interpreter(worker);
    const Range mine = share(tiles_ * parts_, rounds_ * chunks_, round_ * chunks_ + chunk);
    if (parts_ == 1) own.run(mine);
    for (std::int64_t i = mine.begin; parts_ > 1 && i < mine.end && !is_decided; ++i) {
      const std::int64_t tile = i % tiles_;  // Neighbouring tiles in turn: they share pages.
      const std::int64_t part = i / tiles_;
      own.run_part(tile, plan_.part(parts_, part), partial(tile * parts_ + part));
      if (own.is_decided()) is_decided = true;
    }
    finish_streaming();
  });
}

void NestRun::run() {
  if (round_ == rounds_) return;
  std::atomic<bool> is_decided = false;
  while (true) {
    run_round(is_decided);
    if (++round_ == rounds_ || is_decided) break;
    MayPause::here();
  }
  round_ = rounds_;
  if (is_decided) *partial(0) = static_cast<std::byte>(plan_.decisive == true);
  if (parts_ > 1) {
    parallel_for(tiles_, workers_, [&](std::int64_t tile, int worker) {
      interpreter(worker).merge_parts(tile, partial(tile * parts_), is_decided ? 1 : parts_);
      finish_streaming();
    });
  }
  for (std::size_t id = 0; id < faults_.size(); ++id) report_faults(nest_.arguments.watches[id], faults_[id]);
}

bool NestRun::is_wanted(std::span<const MemoryPtr> buffers) const {
  const Kernel& kernel = static_cast<const CpuProgram&>(*nest_.program).kernel;
  return std::ranges::any_of(kernel.stores, [&](const Store& store) {
    return buffers[kernel.buffer_of_access[store.access]].use_count() > 1;
  });
}

}  // namespace omnum::cpu
