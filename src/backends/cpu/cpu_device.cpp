#include "backends/cpu/cpu_device.h"

#include <algorithm>
#include <functional>
#include <mutex>
#include <utility>

#include "backends/cpu/matrix_product.h"
#include "backends/cpu/nest_run.h"
#include "backends/cpu/routines.h"
#include "backends/cpu/thread_pool.h"
#include "ir/error.h"
#include "runtime/host_memory.h"
#include "runtime/lazy_event.h"
#include "runtime/settings.h"
#include "runtime/system.h"

namespace omnum::cpu {
namespace {

// The CPU has no queue of its own, so kernels of different threads run side by side, ordered only by their events.
class CpuStream final : public Stream {
 public:
  EventPtr launch(std::vector<LoopNest> nests, std::vector<MemoryPtr> buffers, Events after) override {
    auto runs = std::make_shared<std::vector<NestRun>>();
    runs->reserve(nests.size());
    for (LoopNest& nest : nests) runs->emplace_back(std::move(nest), buffers);
    const auto work = [runs] {
      for (NestRun& run : *runs) run.run();
    };
    return enqueue(work, std::move(buffers), std::move(after));
  }

  EventPtr multiply(MatrixProduct product, std::vector<MemoryPtr> buffers, Events after) override {
    const auto work = [product = std::move(product), a = buffers[0]->address(), b = buffers[1]->address(),
                       out = buffers[2]->address()] { multiply_on_host(product, a, b, out); };
    return enqueue(work, std::move(buffers), std::move(after));
  }

  EventPtr run(Routine routine, std::vector<MemoryPtr> buffers, Events after) override {
    std::vector<std::byte*> starts(buffers.size());
    std::ranges::transform(buffers, starts.begin(), &Memory::address);
    const auto work = [routine = std::move(routine), starts = std::move(starts)] {
      run_on_host(routine, starts);
    };
    return enqueue(work, std::move(buffers), std::move(after));
  }

  EventPtr upload(MemoryPtr /*to*/, MemoryPtr /*from*/, std::size_t /*bytes*/, Events /*after*/) override {
    throw InternalError("the CPU works on host memory, and copies nothing");
  }
  EventPtr download(MemoryPtr /*to*/, MemoryPtr /*from*/, std::size_t /*offset*/, std::size_t /*bytes*/,
                    Events /*after*/) override {
    throw InternalError("the CPU works on host memory, and copies nothing");
  }

  MarkPtr mark(Events after) override { return std::make_shared<HostMark>(std::move(after)); }

  std::pair<EventPtr, double> exercise(DType dtype, std::int32_t steps, Events after) override {
    const auto work = [dtype, steps, threads = settings().threads] {
      parallel_for(threads, threads,
                   [&](std::int64_t /*chunk*/, int /*worker*/) { loops().exercise(dtype, steps); });
    };
    return {enqueue(work, {}, std::move(after)),
            static_cast<double>(loops().exercise(dtype, 1)) * steps * settings().threads};
  }

  void synchronize() override {
    std::unique_lock lock(mutex_);
    const Events tasks = unfinished_;
    lock.unlock();
    for (const EventPtr& task : tasks) task->wait();
  }

 private:
  EventPtr enqueue(std::function<void()> work, std::vector<MemoryPtr> buffers, Events after) {
    auto task = std::make_shared<LazyEvent>([work = std::move(work), held = std::move(buffers)] { work(); },
                                            std::move(after));
    const std::scoped_lock lock(mutex_);
    std::erase_if(unfinished_, [](const EventPtr& event) { return event->done(); });
    unfinished_.push_back(task);
    return task;
  }

  std::mutex mutex_;
  Events unfinished_;
};

class CpuDevice final : public Device {
 public:
  CpuDevice() : Device("cpu") {}

  std::string description() const override {
    return std::to_string(settings().threads) + (settings().threads == 1 ? " thread, " : " threads, ") +
           loops().name;
  }
  std::string identity() const override { return system::host_name() + "; " + description(); }
  bool uses_host_memory() const override { return true; }
  MemoryPtr allocate(std::size_t bytes) override { return allocate_host(bytes); }
  MemoryUse memory_use() override { return {.cached = static_cast<std::int64_t>(host_pool_bytes())}; }
  void release_cached_memory() override { release_host_pool(); }
  ProgramPtr compile(const Kernel& kernel) override {
    ++stats().compiles;
    return std::make_shared<CpuProgram>(kernel);
  }
  Stream& default_stream() override { return stream_; }

 private:
  CpuStream stream_;
};

}  // namespace

Device& device() {
  static auto* const cpu = new CpuDevice;
  return *cpu;
}

}  // namespace omnum::cpu
