// An open OpenCL device.
#pragma once

#include "backends/gpu/driver.h"
#include "backends/opencl/api.h"

namespace omnum::opencl {

// A device that claims unified memory uses the host's, if it passes a test of that.
std::unique_ptr<gpu::Driver> open_driver(DeviceId device, const gpu::Facts& facts, bool has_unified_memory);

}  // namespace omnum::opencl
