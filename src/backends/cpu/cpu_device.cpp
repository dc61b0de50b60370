#include "backends/cpu/cpu_device.h"

#include <algorithm>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "backends/cpu/matrix_product.h"
#include "backends/cpu/nest_run.h"
#include "backends/cpu/routines.h"
#include "backends/cpu/thread_pool.h"
#include "ir/error.h"
#include "ir/listing.h"
#include "runtime/host_allocator.h"
#include "runtime/lazy_event.h"
#include "runtime/settings.h"
#include "runtime/system.h"
#include "runtime/trace.h"

namespace omnum::cpu {
namespace {

// The nests run in turn, and so share one block.
std::size_t memory_needed(std::span<const LoopNest> nests) {
  std::size_t bytes = 0;
  for (const LoopNest& nest : nests)
    bytes = std::max(bytes, static_cast<const CpuNestPlan&>(*nest.plan).memory_needed);
  return bytes;
}

// It allocates all that it needs before it runs.
class Launch : NonCopyable {
 public:
  Launch(std::vector<LoopNest> nests, std::vector<MemoryPtr> buffers)
      : nests_(std::move(nests)), buffers_(std::move(buffers)) {
    for (LoopNest& nest : nests_) {
      if (!nest.plan) nest.plan = std::make_shared<CpuNestPlan>(nest);
    }
    memory_ = allocate_host(memory_needed(nests_));
    for (const MemoryPtr& buffer : buffers_) addresses_.push_back(buffer->address());
    runs_.reserve(nests_.size());
    for (const LoopNest& nest : nests_) runs_.emplace_back(nest, addresses_, memory_->address());
  }

  void run() {
    // Work that Ctrl-C has paused is given up once its results are gone.
    if (std::exchange(has_begun_, true) &&
        std::ranges::none_of(nests_, [&](const LoopNest& nest) { return is_wanted(nest); }))
      return;
    for (NestRun& each : runs_) each.run();
  }

 private:
  bool is_wanted(const LoopNest& nest) const {
    const Kernel& kernel = static_cast<const CpuProgram&>(*nest.program).kernel;
    return std::ranges::any_of(kernel.stores, [&](const Store& store) {
      return buffers_[kernel.buffer_of_access[store.access]].use_count() > 1;
    });
  }

  std::vector<LoopNest> nests_;
  std::vector<MemoryPtr> buffers_;
  std::vector<std::byte*> addresses_;
  MemoryPtr memory_;
  std::vector<NestRun> runs_;
  bool has_begun_ = false;
};

// The CPU has no queue of its own, so kernels of different threads run side by side, ordered only by their events.
class CpuStream : public Stream {
 public:
  EventPtr launch(std::vector<LoopNest> nests, std::vector<MemoryPtr> buffers, Events after) override {
    const auto work = [launch = std::make_shared<Launch>(std::move(nests), std::move(buffers))] {
      launch->run();
    };
    return enqueue(work, {}, std::move(after));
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

  std::pair<EventPtr, double> measure_peak_flops(DType dtype, std::int32_t steps, Events after) override {
    const auto work = [dtype, steps, threads = settings().threads] {
      parallel_for(threads, threads,
                   [&](std::int64_t /*chunk*/, int /*worker*/) { loops().measure_peak_flops(dtype, steps); });
    };
    return {enqueue(work, {}, std::move(after)),
            static_cast<double>(loops().measure_peak_flops(dtype, 1)) * steps * settings().threads};
  }

  void synchronize() override {
    std::unique_lock lock(mutex_);
    const Events tasks = unfinished_;
    lock.unlock();
    for (const EventPtr& task : tasks) task->wait();
  }

 protected:
  virtual EventPtr enqueue(std::function<void()> work, std::vector<MemoryPtr> buffers, Events after) {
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

// Its work runs in order, on a thread that lasts for as long as there is any. Whoever waits may get to a task first.
class BackgroundStream final : public CpuStream {
 public:
  MarkPtr mark(Events after) override {
    MarkPtr mark = std::make_shared<HostMark>(Events{});
    mark->event = enqueue([stamp = mark->event] { stamp->wait(); }, {}, std::move(after));
    return mark;
  }

  // It sees the thread out too, so that a fork or an exit finds none.
  void synchronize() override {
    CpuStream::synchronize();
    for (;; std::this_thread::yield()) {
      const std::scoped_lock lock(mutex_);
      if (!unfinished_.empty() && !unfinished_.back()->done()) return;
      if (is_working_) continue;
      if (worker_.joinable()) worker_.join();
      return;
    }
  }

 private:
  // A wait for the last task goes down through all before it, on the stack.
  static constexpr std::size_t kMostWaiting = 64;

  EventPtr enqueue(std::function<void()> work, std::vector<MemoryPtr> buffers, Events after) override {
    std::unique_lock lock(mutex_);
    const EventPtr oldest = unfinished_.size() >= kMostWaiting ? unfinished_.front() : nullptr;
    if (!unfinished_.empty()) after.push_back(unfinished_.back());
    lock.unlock();
    if (oldest) oldest->wait();
    EventPtr task = CpuStream::enqueue(std::move(work), std::move(buffers), std::move(after));
    lock.lock();
    if (is_working_) return task;
    if (worker_.joinable()) worker_.join();
    try {
      worker_ = std::thread([this] { drain(); });
      is_working_ = true;
    } catch (const std::system_error&) {
      return task;  // It runs when it is waited for.
    }
    return task;
  }

  void drain() noexcept {
    std::unique_lock lock(mutex_);
    for (bool has_failed = false; !has_failed && !unfinished_.empty() && !unfinished_.back()->done();
         lock.lock()) {
      const EventPtr last = unfinished_.back();
      lock.unlock();
      try {
        last->wait();
      } catch (...) {
        has_failed = true;  // Whoever waits for it next is told.
      }
    }
    is_working_ = false;
  }

  std::thread worker_;
  bool is_working_ = false;
};

class CpuDevice final : public Device {
 public:
  CpuDevice() : Device("cpu") { capabilities.has_wrapped_loads = true; }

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
    if (trace::is_on) trace::add({.kind = "compile"});
    return std::make_shared<CpuProgram>(kernel);
  }
  std::shared_ptr<const NestPlan> plan(const LoopNest& nest) override {
    return std::make_shared<CpuNestPlan>(nest);
  }
  // Its callers take turns, so one block of scratch memory serves them all, and stays in the cache.
  void run_now(std::span<const LoopNest> nests, std::span<std::byte* const> buffers) override {
    if (const std::size_t bytes = memory_needed(nests); bytes > scratch_bytes_) {
      scratch_ = allocate_host(bytes);
      scratch_bytes_ = bytes;
    }
    for (const LoopNest& nest : nests) NestRun(nest, buffers, scratch_->address()).run();
  }
  std::string source_of(const Kernel& kernel, const KernelArguments& arguments) override {
    return listing(kernel, arguments);
  }
  Stream& default_stream() override { return stream_; }
  std::unique_ptr<Stream> create_stream() override { return std::make_unique<BackgroundStream>(); }

 private:
  CpuStream stream_;
  MemoryPtr scratch_;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace

Device& device() {
  static auto* const cpu = new CpuDevice;
  return *cpu;
}

}  // namespace omnum::cpu
