#include "backends/cpu/launch.h"

#include <algorithm>
#include <utility>

#include "runtime/host_allocator.h"
#include "runtime/pause.h"

namespace omnum::cpu {
namespace {

template <class T> void make_room(std::vector<T>& items, std::size_t more) {
  if (items.size() + more > items.capacity()) items.reserve(2 * items.size() + more);
}

// Null if there is no memory for one. The nests need none to run in turn.
std::unique_ptr<BandSchedule> schedule_of(std::span<const NestRun> runs) try {
  return std::make_unique<BandSchedule>(runs);
} catch (const std::bad_alloc&) {
  return nullptr;
}

}  // namespace

bool Launch::append(std::vector<LoopNest>& nests, const std::vector<MemoryPtr>& buffers) {
  const std::scoped_lock lock(mutex_);
  if (has_begun_) return false;
  for (LoopNest& nest : nests) {
    if (!nest.plan) nest.plan = std::make_shared<CpuNestPlan>(nest);
  }
  if (const std::size_t bytes = prepare_launch(nests); bytes > memory_bytes_) {
    memory_ = allocate_host(bytes);
    memory_bytes_ = bytes;
  }
  make_room(buffers_, buffers.size());
  make_room(runs_, nests.size());
  std::vector<std::byte*> addresses(buffers.size());
  std::ranges::transform(buffers, addresses.begin(), &Memory::address);
  const Part& part = parts_.emplace_back(Part{std::move(nests), std::move(addresses), runs_.size()});

  const auto held = [&](const MemoryPtr& memory) {
    return std::ranges::find(buffers_, memory, &Buffer::memory);
  };
  for (const MemoryPtr& memory : buffers) {
    if (held(memory) == buffers_.end()) buffers_.push_back({memory, false});
  }
  for (const LoopNest& nest : part.nests) {
    runs_.emplace_back(nest, part.addresses);
    const Kernel& kernel = program_of(nest).kernel;
    for (const Store& store : kernel.stores)
      held(buffers[kernel.buffer_of_access[store.access]])->is_written = true;
  }
  return true;
}

MemoryPtr Launch::spare(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(buffers_, [&](const Buffer& each) {
    return each.memory.use_count() == 1 && fits_exactly(*each.memory, bytes);
  });
  return found != buffers_.end() && !has_begun_ ? found->memory : nullptr;
}

std::size_t Launch::spare_bytes() {
  const std::scoped_lock lock(mutex_);
  std::size_t bytes = 0;
  for (const Buffer& each : buffers_)
    bytes += each.memory.use_count() == 1 ? each.memory->reusable_bytes() : 0;
  return bytes;
}

bool Launch::is_wanted() const {
  return std::ranges::any_of(
      buffers_, [](const Buffer& each) { return each.is_written && each.memory.use_count() > 1; });
}

void Launch::run_next() {
  if (!schedule_ && next_ < parts_.back().first_run) schedule_ = schedule_of(std::span(runs_).subspan(next_));
  if (schedule_ && schedule_->size() > 0) {
    schedule_->run();
    const std::size_t first = std::exchange(next_, next_ + schedule_->size());
    stats().pipelined += std::ranges::count_if(
        parts_, [&](const Part& part) { return first <= part.first_run && part.first_run < next_; });
  } else {
    runs_[next_].run(memory_->address());
    ++next_;
  }
  schedule_ = nullptr;
}

void Launch::run() {
  const auto begin = [&] {
    const std::scoped_lock lock(mutex_);
    return !std::exchange(has_begun_, true);
  };
  // Work that Ctrl-C has paused is given up once its results are gone.
  if (!begin() && !is_wanted()) return;
  for (double cost = 0; next_ < runs_.size();) {
    if (cost > kRoundCost) MayPause::here();
    const std::size_t first = next_;
    run_next();
    for (std::size_t i = first; i < next_; ++i) cost += cost_of(runs_[i].nest());
  }
}

}  // namespace omnum::cpu
