#include "execute/device_export.h"

#include "execute/host_access.h"
#include "graph/lock.h"
#include "graph/node.h"
#include "ir/error.h"

namespace omnum::execute {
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
  const MemoryPtr memory = device_ != nullptr ? settle_on(lock, *buffer_, *device_, Reason::Export) : nullptr;
  if (!memory || (buffer_->is_shared() && buffer_->shared_device() != device_))
    throw InvalidArgument("the array is not on a CUDA or HIP device: use to_device");
  loan_ = std::make_shared<Loan>(*device_, memory);
  buffer_->address_ = memory->address();
  buffer_->extras().shared_device = device_;
  ++buffer_->sharers_;
}

DeviceExport::~DeviceExport() {
  loan_.reset();
  --buffer_->sharers_;
}

void DeviceExport::make_permanent() {
  const Lock lock;
  if (!buffer_->extras().permanent_loan) buffer_->extras().permanent_loan = loan_;
  buffer_->sharers_ |= Buffer::kForever;
}

BufferPtr adopt_on(Device& device, MemoryPtr memory, std::int64_t bytes) {
  auto buffer = std::make_shared<Buffer>(bytes);
  {
    const Lock lock;
    buffer->set_node(make_recycled<Node>(bytes, Storage(bytes, std::move(memory), &device)));
    buffer->home = &device;
  }
  DeviceExport(buffer).make_permanent();
  return buffer;
}

}  // namespace omnum::execute
