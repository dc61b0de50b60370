#include "delayed_device.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <functional>
#include <mutex>
#include <utility>

#include "runtime/lazy_event.h"

namespace omnum {
namespace {

// Bounds the memory that waiting work holds, and the depth of `wait`.
constexpr std::size_t kLongestQueue = 512;

std::atomic<int> calls_until_failure{-1};
std::atomic<bool> keeps_failing{false};

void may_fail() {
  if (calls_until_failure < 0) return;
  if (keeps_failing && calls_until_failure == 0) throw std::bad_alloc();
  if (calls_until_failure-- == 0) throw std::bad_alloc();
}

class DelayedStream final : public Stream {
 public:
  explicit DelayedStream(Stream& cpu) : cpu_(cpu) {}

  EventPtr launch(std::span<const LoopNest> given, std::vector<MemoryPtr> buffers, Events after) override {
    std::vector nests(given.begin(), given.end());
    // Like a GPU, it does not warn.
    for (LoopNest& nest : nests) std::ranges::fill(nest.arguments.fp_warning_masks, FpWarningMask{});
    return enqueue([=, this] { cpu_.launch(nests, buffers, {})->wait(); }, std::move(after));
  }

  EventPtr run(Routine routine, std::vector<MemoryPtr> buffers, Events after) override {
    routine.fp_warning_mask = {};
    if (auto* const product = std::get_if<MatrixProduct>(&routine.what)) product->fp_warning_mask = {};
    return enqueue([=, this] { cpu_.run(routine, buffers, {})->wait(); }, std::move(after));
  }

  EventPtr upload(MemoryPtr to, MemoryPtr from, Transfer part, Events after) override {
    return download(std::move(to), std::move(from), part, std::move(after));
  }

  EventPtr download(MemoryPtr to, MemoryPtr from, Transfer part, Events after) override {
    return enqueue([=] { std::memcpy(to->address() + part.to, from->address() + part.from, part.bytes); },
                   std::move(after));
  }

  MarkPtr mark(Events after) override { return std::make_shared<HostMark>(std::move(after)); }

  // The newest first, which a missing dependency can't survive.
  void synchronize() override {
    std::unique_lock lock(mutex_);
    const std::deque<EventPtr> all = queue_;
    lock.unlock();
    std::for_each(all.rbegin(), all.rend(), [](const EventPtr& event) { event->wait(); });
  }

 private:
  EventPtr enqueue(std::function<void()> work, Events after) {
    may_fail();
    const std::scoped_lock lock(mutex_);
    for (; queue_.size() >= kLongestQueue || (!queue_.empty() && queue_.front()->done()); queue_.pop_front())
      queue_.front()->wait();
    return queue_.emplace_back(std::make_shared<LazyEvent>(std::move(work), std::move(after)));
  }

  Stream& cpu_;
  std::mutex mutex_;
  std::deque<EventPtr> queue_;
};

class DelayedDevice final : public Device {
 public:
  explicit DelayedDevice(Device& cpu) : Device("test"), cpu_(cpu), stream_(cpu.default_stream()) {}

  std::string description() const override { return "separate memory and delayed execution, for tests"; }
  bool uses_host_memory() const override { return false; }

  MemoryPtr allocate(std::size_t bytes) override {
    may_fail();
    MemoryPtr memory = cpu_.allocate(bytes);
    std::memset(memory->address(), 0x5b, bytes);
    return memory;
  }

  ProgramPtr compile(const Kernel& kernel) override {
    may_fail();
    return cpu_.compile(kernel);
  }

  std::string source_of(const Kernel& kernel, const KernelArguments& arguments) override {
    return cpu_.source_of(kernel, arguments);
  }

  Stream& default_stream() override { return stream_; }

 private:
  Device& cpu_;
  DelayedStream stream_;
};

}  // namespace
}  // namespace omnum

omnum::Device* omnum_make_delayed_device(omnum::Device* cpu) { return new omnum::DelayedDevice(*cpu); }

void omnum_delayed_device_fail_after(int calls) {
  omnum::keeps_failing = false;
  omnum::calls_until_failure = calls;
}

void omnum_delayed_device_fail_from(int calls) {
  omnum::keeps_failing = true;
  omnum::calls_until_failure = calls;
}
