#include "backends/opencl/opencl_device.h"

#include <chrono>
#include <cstring>

#include "backends/opencl/stream.h"
#include "ir/error.h"
#include "runtime/host_memory.h"

namespace omnum::opencl {
namespace {

class OpenClDevice final : public Device {
 public:
  OpenClDevice(std::string name, Facts facts) : Device(std::move(name)), facts_(std::move(facts)) {
    capabilities = facts_.capabilities;
  }

  std::string description() const override { return facts_.name + " (" + facts_.platform + ")"; }
  std::string identity() const override { return facts_.identity; }

  void open() override { stream_ = std::make_unique<OpenClStream>(*this, facts_); }
  bool is_usable() const override { return !was_forked(); }

  bool uses_host_memory() const override { return stream_ && stream_->shares_host_memory(); }
  MemoryPtr allocate(std::size_t bytes) override {
    return uses_host_memory() ? allocate_host(bytes) : stream_->pool().allocate(bytes);
  }
  MemoryUse memory_use() override { return stream_ && is_usable() ? stream_->pool().use() : MemoryUse{}; }
  void release_cached_memory() override {
    if (stream_ && is_usable()) stream_->pool().release_idle();
  }

  ProgramPtr compile(const Kernel& kernel) override { return std::make_shared<OpenClProgram>(kernel); }
  OpenClStream& default_stream() override { return *stream_; }

 private:
  Facts facts_;
  std::unique_ptr<OpenClStream> stream_;
};

}  // namespace

std::vector<std::unique_ptr<Device>> find_devices() {
  std::vector<std::unique_ptr<Device>> devices;
  for (Facts& facts : list_devices())
    devices.push_back(
        std::make_unique<OpenClDevice>("opencl:" + std::to_string(devices.size()), std::move(facts)));
  if (devices.empty()) throw Unavailable("no OpenCL driver has a device");
  return devices;
}

double time_kernel(Device& device, const HandWritten& kernel, std::span<std::byte> data) {
  auto* const own = dynamic_cast<OpenClDevice*>(&device);
  if (own == nullptr) throw InvalidArgument(device.name() + " is not an OpenCL device");
  OpenClStream& stream = own->default_stream();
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
    stream.launch_source(kernel.source, buffers, std::ssize(data), kernel.size, kernel.items);
    std::swap(buffers[0], buffers[1]);
  }
  stream.synchronize();
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  if (!device.uses_host_memory()) stream.download(host, buffers[1], 0, data.size(), {})->wait();
  std::memcpy(data.data(), (device.uses_host_memory() ? buffers[1] : host)->address(), data.size());
  return seconds.count();
}

}  // namespace omnum::opencl
