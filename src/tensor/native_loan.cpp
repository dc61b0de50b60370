#include "tensor/native_loan.h"

#include <bit>

#include "backends/gpu/gpu_device.h"
#include "backends/gpu/stream.h"
#include "ir/error.h"

namespace omnum::tensor {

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

}  // namespace omnum::tensor
