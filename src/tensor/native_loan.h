// Lending an array to code that talks to the device's driver itself.
#pragma once

#include <optional>

#include "execute/device_export.h"
#include "execute/host_access.h"

namespace omnum::gpu {
struct Place;
}

namespace omnum::tensor {

// A view's memory as a device's driver names it, for as long as this lives. When it ends, it waits for the device.
class NativeLoan : public NonCopyable {
 public:
  NativeLoan(const View& view, Device& device);
  ~NativeLoan() override;

  // A cl_mem, or a pointer; and the byte in that at which the view's first element lies.
  std::uintptr_t buffer = 0;
  std::int64_t offset = 0;

 private:
  Device& device_;
  std::optional<execute::Export> on_host_;
  std::optional<execute::DeviceExport> on_device_;
  std::shared_ptr<gpu::Place> place_;
};

}  // namespace omnum::tensor
