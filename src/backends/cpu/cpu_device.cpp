#include "backends/cpu/cpu_device.h"

#include <algorithm>
#include <functional>
#include <mutex>
#include <utility>

#include "backends/cpu/matrix_product.h"
#include "backends/cpu/nest_run.h"
#include "ir/error.h"
#include "runtime/host_memory.h"
#include "runtime/settings.h"

namespace omnum::cpu {
namespace {

// The CPU has no queue of its own: the first thread that waits for a task runs it, and others wait for
// that one. So kernels of different threads run side by side, ordered only by their events.
class Task final : public Event {
 public:
  Task(std::function<void()> work, std::vector<MemoryPtr> buffers, Events after)
      : work_(std::move(work)), buffers_(std::move(buffers)), after_(std::move(after)) {}

  bool done() const override { return done_; }

  void wait() override {
    if (done_) return;
    const std::scoped_lock lock(running_);
    if (done_) return;
    for (const EventPtr& event : after_) event->wait();
    const std::function<void()> work = std::exchange(work_, nullptr);
    if (work) work();
    after_.clear();
    buffers_.clear();
    done_ = true;
  }

 private:
  std::mutex running_;
  std::atomic<bool> done_{false};
  std::function<void()> work_;
  std::vector<MemoryPtr> buffers_;
  Events after_;
};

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

  EventPtr upload(MemoryPtr /*to*/, MemoryPtr /*from*/, std::size_t /*bytes*/, Events /*after*/) override {
    throw InternalError("the CPU works on host memory, and copies nothing");
  }
  EventPtr download(MemoryPtr /*to*/, MemoryPtr /*from*/, std::size_t /*offset*/, std::size_t /*bytes*/,
                    Events /*after*/) override {
    throw InternalError("the CPU works on host memory, and copies nothing");
  }

  void synchronize() override {
    std::unique_lock lock(mutex_);
    const Events tasks = unfinished_;
    lock.unlock();
    for (const EventPtr& task : tasks) task->wait();
  }

 private:
  EventPtr enqueue(std::function<void()> work, std::vector<MemoryPtr> buffers, Events after) {
    auto task = std::make_shared<Task>(std::move(work), std::move(buffers), std::move(after));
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
  bool uses_host_memory() const override { return true; }
  MemoryPtr allocate(std::size_t bytes) override { return allocate_host(bytes); }
  ProgramPtr compile(const Kernel& kernel) override { return std::make_shared<CpuProgram>(kernel); }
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
