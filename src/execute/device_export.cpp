#include "execute/device_export.h"

#include <bit>

#include "backends/gpu/gpu_device.h"
#include "backends/gpu/stream.h"
#include "graph/lock.h"
#include "graph/node.h"
#include "ir/error.h"

namespace omnum::schedule {
namespace {

class Loan final : public NonCopyable {
 public:
  Loan(Device& device, MemoryPtr memory) : device_(device), memory_(std::move(memory)) { ++memory_->loans; }

  // The borrower may have let go with work still queued.
  ~Loan() override {
    try {
      device_.wait_for_others();
      --memory_->loans;
    } catch (const std::exception&) {
      return;  // Then each later use waits instead.
    }
  }

 private:
  Device& device_;
  MemoryPtr memory_;
};

}  // namespace

Device* lending_device(const Buffer& buffer) {
  const Lock lock;
  Device* const device = buffer.is_shared() ? buffer.shared_device() : buffer.named_device();
  const bool can_lend = device != nullptr && device->capabilities.has_pointers && device->is_usable();
  return can_lend ? device : nullptr;
}

DeviceExport::DeviceExport(BufferPtr buffer, Device* device)
    : buffer_(std::move(buffer)), device_(device != nullptr ? device : lending_device(*buffer_)) {
  if (device != nullptr && buffer_->is_shared() && buffer_->shared_device() != device)
    throw InvalidArgument("the array is shared elsewhere, so " + device->name() + " can have only a copy");
  Lock lock;
  const MemoryPtr memory = device_ != nullptr ? buffer_->settle_on(lock, *device_, Reason::Export) : nullptr;
  if (!memory || (buffer_->is_shared() && buffer_->shared_device() != device_))
    throw InvalidArgument("the array is not on a CUDA or HIP device: use to_device");
  loan_ = std::make_shared<Loan>(*device_, memory);
  buffer_->address_ = memory->address();
  buffer_->device_ = device_;
  ++buffer_->sharers_;
}

DeviceExport::~DeviceExport() {
  loan_.reset();
  --buffer_->sharers_;
}

void DeviceExport::make_permanent() {
  const Lock lock;
  if (!buffer_->permanent_loan_) buffer_->permanent_loan_ = loan_;
  buffer_->sharers_ |= Buffer::kForever;
}

NativeLoan::NativeLoan(const View& view, Device& device) : device_(device) {
  struct Exported final : Memory {
    explicit Exported(std::byte* address) { address_ = address; }
    bool is_foreign() const override { return true; }
  };
  const Exported memory(device.uses_host_memory() ? on_host_.emplace(view.buffer, Intent::Write).address()
                                                  : on_device_.emplace(view.buffer, &device).address());
  if (on_host_ && on_host_->is_snapshot()) throw InvalidArgument("the array is shared on another device");
  if (on_host_) on_host_->hand_out();
  gpu::Place place{memory.address()};
  if (gpu::GpuStream* const stream = gpu::stream_of(device); stream != nullptr && on_host_)
    place = stream->driver().place_of(memory, {0, view.buffer->bytes()}, true);
  buffer = std::bit_cast<std::uintptr_t>(place.buffer);
  offset = place.start + view.layout.offset * size_of(view.dtype);
  place_ = std::make_shared<gpu::Place>(place);
}

NativeLoan::~NativeLoan() {
  try {
    if (!on_host_) return;
    device_.wait_for_others();
    gpu::GpuStream* const stream = gpu::stream_of(device_);
    if (const EventPtr copy = stream != nullptr ? stream->driver().write_back({place_.get(), 1}) : nullptr)
      copy->wait();
  } catch (const std::exception&) {
    return;  // The device's next use fails too.
  }
}

BufferPtr adopt_on(Device& device, MemoryPtr memory, std::int64_t bytes) {
  auto buffer = std::make_shared<Buffer>(bytes);
  {
    const Lock lock;
    buffer->set_value(std::make_shared<Node>(bytes, Storage(bytes, std::move(memory), &device)));
    buffer->home = &device;
  }
  DeviceExport(buffer).make_permanent();
  return buffer;
}

}  // namespace omnum::schedule
