// Sharing a buffer's memory on a device with other libraries.
//
// Their copy is then the only one that counts. Each call that touches the buffer waits for all work on that device
// first, and leaves its own finished there.
#pragma once

#include "graph/buffer.h"

namespace omnum::execute {

// The device on which other libraries may be given the buffer, or null. The program must have named it: were it our
// choice, what they get would differ from run to run.
Device* lending_device(const Buffer& buffer);

// Lets others at a buffer's memory on its lending device, for as long as this lives.
class DeviceExport : public NonCopyable {
 public:
  explicit DeviceExport(BufferPtr buffer, Device* device = nullptr);
  ~DeviceExport() override;

  Device& device() const { return *device_; }
  std::byte* address() const { return buffer_->shared_address(); }

  // For a raw pointer, whose users can't be counted.
  void make_permanent();

 private:
  BufferPtr buffer_;
  Device* device_;
  std::shared_ptr<NonCopyable> loan_;
};

// A buffer on another library's memory.
BufferPtr adopt_on(Device& device, MemoryPtr memory, std::int64_t bytes);

}  // namespace omnum::execute
