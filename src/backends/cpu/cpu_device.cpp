#include "backends/cpu/cpu_device.h"

#include <algorithm>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "backends/cpu/launch.h"
#include "backends/cpu/routines/routines.h"
#include "backends/cpu/routines/transform.h"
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

// A pipeline pays once each thread's part of a kernel's data has outgrown its L2 cache. On less, planning it took up to
// a tenth of the time. A host with many processors adds threads only as the data grows.
constexpr double kLeastPipelinedBytes = 2 << 20;

// The CPU has no queue of its own, so kernels of different threads run side by side, ordered only by their events.
class CpuStream : public Stream {
 public:
  EventPtr launch(std::span<const LoopNest> nests, std::vector<MemoryPtr> buffers, Events after) override {
    const auto launch = std::make_shared<Launch>();
    std::vector kept(nests.begin(), nests.end());
    launch->append(kept, buffers);
    return start(launch, std::move(after));
  }

  EventPtr start(const std::shared_ptr<Launch>& launch, Events after) {
    return enqueue([launch] { launch->run(); }, {}, std::move(after));
  }

  EventPtr run(Routine routine, std::vector<MemoryPtr> buffers, Events after) override {
    std::vector<std::byte*> starts(buffers.size());
    std::ranges::transform(buffers, starts.begin(), &Memory::address);
    const auto work = [routine = std::move(routine), starts = std::move(starts)] {
      run_on_host(routine, starts);
    };
    return enqueue(work, std::move(buffers), std::move(after));
  }

  EventPtr upload(MemoryPtr /*to*/, MemoryPtr /*from*/, Transfer /*part*/, Events /*after*/) override {
    throw InternalError("the CPU works on host memory, and copies nothing");
  }
  EventPtr download(MemoryPtr /*to*/, MemoryPtr /*from*/, Transfer /*part*/, Events /*after*/) override {
    throw InternalError("the CPU works on host memory, and copies nothing");
  }

  MarkPtr mark(Events after) override { return std::make_shared<HostMark>(std::move(after)); }

  std::pair<EventPtr, double> measure_peak_flops(DType dtype, std::int32_t steps, Events after) override {
    const int threads = thread_count();
    const auto work = [dtype, steps, threads] {
      parallel_for(threads, threads,
                   [&](std::int64_t /*chunk*/, int /*worker*/) { loops().measure_peak_flops(dtype, steps); });
    };
    return {enqueue(work, {}, std::move(after)),
            static_cast<double>(loops().measure_peak_flops(dtype, 1)) * steps * threads};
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

class CpuPipeline final : public Pipeline {
 public:
  explicit CpuPipeline(CpuStream& stream) : stream_(stream) {}

  // Any other event may itself wait for ours, so work that follows one begins anew.
  EventPtr launch(std::vector<LoopNest> nests, std::vector<MemoryPtr> buffers, Events after) override {
    std::erase_if(after, [&](const EventPtr& event) { return event == event_ || event->is_known_done(); });
    std::shared_ptr<Launch> launch = launch_.lock();
    if (launch && after.empty() && launch->append(nests, buffers)) return event_;
    if (event_) after.push_back(event_);
    launch = std::make_shared<Launch>();
    launch->append(nests, buffers);
    event_ = stream_.start(launch, std::move(after));
    launch_ = launch;
    return event_;
  }

  MemoryPtr spare(std::size_t bytes) override {
    const std::shared_ptr<Launch> launch = launch_.lock();
    return launch ? launch->spare(bytes) : nullptr;
  }

  std::size_t spare_bytes() override {
    const std::shared_ptr<Launch> launch = launch_.lock();
    return launch ? launch->spare_bytes() : 0;
  }

 private:
  CpuStream& stream_;
  std::weak_ptr<Launch> launch_;  // Its event owns it, until it has run.
  EventPtr event_;
};

class CpuDevice final : public Device {
 public:
  CpuDevice() : Device("cpu") { capabilities.has_wrapped_loads = true; }

  std::string description() const override {
    const int threads = thread_count();
    return std::to_string(threads) + (threads == 1 ? " thread, " : " threads, ") + loops().name;
  }
  std::string identity() const override { return system::host_name() + "; " + description(); }
  std::string transform_library() override { return fft_library() != nullptr ? fft_library()->name : ""; }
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
    if (const std::size_t bytes = prepare_launch(nests); bytes > scratch_bytes_) {
      scratch_ = allocate_host(bytes);
      scratch_bytes_ = bytes;
    }
    for (const LoopNest& nest : nests) NestRun(nest, buffers).run(scratch_->address());
  }
  std::string source_of(const Kernel& kernel, const KernelArguments& arguments) override {
    return listing(kernel, arguments);
  }
  Stream& default_stream() override { return stream_; }
  std::unique_ptr<Pipeline> new_pipeline(double bytes) override {
    const bool pays = settings().pipelines == Eagerness::WhereItPays &&
                      bytes >= kLeastPipelinedBytes * std::min(thread_count(), threads_worth(0));
    return pays || settings().pipelines == Eagerness::Always ? std::make_unique<CpuPipeline>(stream_)
                                                             : nullptr;
  }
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
