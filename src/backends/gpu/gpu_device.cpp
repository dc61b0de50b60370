#include "backends/gpu/gpu_device.h"

#include <chrono>
#include <cstring>

#include "backends/gpu/library.h"
#include "backends/gpu/stream.h"
#include "runtime/host_memory.h"
#include "runtime/settings.h"

namespace omnum::gpu {
namespace {

class GpuDevice final : public Device {
 public:
  GpuDevice(std::string name, Facts facts, Opener open)
      : Device(std::move(name)), facts_(std::move(facts)), open_(std::move(open)) {
    capabilities = facts_.capabilities;
  }

  std::string description() const override { return facts_.description; }
  std::string identity() const override { return facts_.identity; }

  void open() override { stream_ = std::make_unique<GpuStream>(*this, facts_, open_(facts_)); }
  bool is_usable() const override { return !was_forked(); }

  bool uses_host_memory() const override { return stream_ && stream_->driver().uses_host_memory(); }
  MemoryPtr allocate(std::size_t bytes) override {
    return uses_host_memory() ? allocate_host(bytes) : stream_->pool().allocate(bytes);
  }
  MemoryUse memory_use() override { return stream_ && is_usable() ? stream_->pool().use() : MemoryUse{}; }
  void release_cached_memory() override {
    if (stream_ && is_usable()) stream_->pool().release_idle();
  }

  bool owns(const void* pointer) override { return stream_->driver().owns(pointer); }
  void wait_for_others() override { stream_->driver().wait_for_others(); }
  std::string product_library() override { return stream_->driver().product_library(); }

  ProgramPtr compile(const Kernel& kernel) override { return std::make_shared<GpuProgram>(kernel); }
  GpuStream& default_stream() override { return *stream_; }

 private:
  Facts facts_;
  Opener open_;
  std::unique_ptr<GpuStream> stream_;
};

}  // namespace

std::unique_ptr<Device> make_device(std::string name, Facts facts, Opener open) {
  // A tenth is left to the driver and the display.
  std::int64_t& memory = facts.capabilities.memory;
  memory = std::min(memory / 10 * 9, settings().memory_limit.value_or(memory));
  return std::make_unique<GpuDevice>(std::move(name), std::move(facts), std::move(open));
}

GpuStream* stream_of(Device& device) { return dynamic_cast<GpuStream*>(&device.default_stream()); }

double time_kernel(Device& device, const HandWritten& kernel, std::span<std::byte> data) {
  GpuStream* const own = stream_of(device);
  if (own == nullptr) throw InvalidArgument(device.name() + " takes no source");
  GpuStream& stream = *own;
  const MemoryPtr host = reserve_zeros(data.size());
  std::memcpy(host->address(), data.data(), data.size());
  std::vector<MemoryPtr> buffers;
  for (int i = 0; i < 2; ++i) {
    const MemoryPtr& buffer = buffers.emplace_back(device.uses_host_memory() ? reserve_zeros(data.size())
                                                                             : device.allocate(data.size()));
    device.uses_host_memory() ? static_cast<void>(std::memcpy(buffer->address(), data.data(), data.size()))
                              : stream.upload(buffer, host, data.size(), {})->wait();
  }
  const auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < kernel.steps; ++step) {
    stream.launch_source(kernel.source, buffers, std::ssize(data), kernel.size, kernel.grid);
    std::swap(buffers[0], buffers[1]);
  }
  stream.synchronize();
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  if (!device.uses_host_memory()) stream.download(host, buffers[1], 0, data.size(), {})->wait();
  std::memcpy(data.data(), (device.uses_host_memory() ? buffers[1] : host)->address(), data.size());
  return seconds.count();
}

}  // namespace omnum::gpu
