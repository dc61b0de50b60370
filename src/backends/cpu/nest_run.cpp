#include "backends/cpu/nest_run.h"

#include <algorithm>

#include "backends/cpu/interpreter.h"
#include "backends/cpu/thread_pool.h"
#include "runtime/faults.h"
#include "runtime/host_memory.h"
#include "runtime/settings.h"

namespace omnum::cpu {
namespace {

// Some 15 microseconds of additions: less is not worth handing to another thread.
constexpr double kLeastChunkCost = 150'000;
// Enough that a thread that is slowed down holds nobody up for long.
constexpr std::int64_t kChunksPerWorker = 16;

// A long reduction with few results is cut into parts. The cuts depend on the shape alone, never on the
// number of threads, so the result has the same bits on every run.
constexpr std::int64_t kWantedParts = 256;
constexpr std::int64_t kLeastTilesPerPart = 32;

}  // namespace

NestRun::NestRun(LoopNest nest, std::span<const MemoryPtr> buffers)
    : nest_(std::move(nest)),
      plan_(make_plan(static_cast<const CpuProgram&>(*nest_.program), nest_.arguments, buffers)),
      tiles_(tile_count(plan_.tiling.parallel)),
      reduced_tiles_(tile_count(plan_.tiling.reduced)),
      faults_(nest_.arguments.watches.size()) {
  const auto& program = static_cast<const CpuProgram&>(*nest_.program);
  if (!program.keeps_order) {
    parts_ = std::max<std::int64_t>(std::min(kWantedParts / tiles_, reduced_tiles_ / kLeastTilesPerPart), 1);
  }
  const double cost =
      static_cast<double>(product(nest_.arguments.extents)) * static_cast<double>(program.cost);
  const auto most_chunks =
      static_cast<double>(std::min(tiles_ * parts_, kChunksPerWorker * settings().threads));
  chunks_ = static_cast<std::int64_t>(std::clamp(cost / kLeastChunkCost, 1.0, most_chunks));
  workers_ = static_cast<int>(std::min<std::int64_t>(chunks_, settings().threads));
  const std::size_t partials = parts_ > 1 ? tiles_ * parts_ * Interpreter::partial_bytes(plan_) : 0;
  memory_ = allocate_host(workers_ * Interpreter::memory_needed(plan_) + partials);
}

void NestRun::run() {
  const std::size_t each = Interpreter::memory_needed(plan_);
  const auto interpreter = [&](int worker) {
    return Interpreter(plan_, nest_.arguments, memory_->address() + worker * each, faults_);
  };
  if (parts_ == 1) {
    parallel_for(chunks_, workers_, [&](std::int64_t chunk, int worker) {
      interpreter(worker).run(share(tiles_, chunks_, chunk));
    });
  } else {
    const auto partial = [&](std::int64_t index) {
      return memory_->address() + workers_ * each + index * Interpreter::partial_bytes(plan_);
    };
    parallel_for(chunks_, workers_, [&](std::int64_t chunk, int worker) {
      Interpreter own = interpreter(worker);
      const Range mine = share(tiles_ * parts_, chunks_, chunk);
      for (std::int64_t i = mine.begin; i < mine.end; ++i) {
        const std::int64_t tile = i % tiles_;  // Neighbouring tiles in turn: they share pages.
        const std::int64_t part = i / tiles_;
        own.run_part(tile, share(reduced_tiles_, parts_, part), partial(tile * parts_ + part));
      }
    });
    parallel_for(tiles_, workers_, [&](std::int64_t tile, int worker) {
      interpreter(worker).merge_parts(tile, partial(tile * parts_), parts_);
    });
  }
  for (std::size_t id = 0; id < faults_.size(); ++id) report_faults(nest_.arguments.watches[id], faults_[id]);
}

}  // namespace omnum::cpu
