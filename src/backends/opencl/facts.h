// What each OpenCL device says of itself. Asking makes no context.
#pragma once

#include <string>
#include <vector>

#include "backends/emit/target.h"
#include "backends/opencl/api.h"
#include "runtime/device.h"

namespace omnum::opencl {

struct Facts {
  DeviceId id = nullptr;
  std::string name, platform;
  std::string identity;  // it changes with the driver
  bool has_unified_memory = false;
  Capabilities capabilities;
  emit::Target target;
};

// GPUs first, and those with memory of their own before the others. Throws Unavailable if there is no loader.
std::vector<Facts> list_devices();

}  // namespace omnum::opencl
