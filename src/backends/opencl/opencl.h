// The OpenCL back end's entrance.
#pragma once

#include "backends/gpu/gpu_device.h"

namespace omnum::opencl {

// Named opencl:0 and so on, the best first. Throws Unavailable, saying what to install, if there is none.
gpu::Devices find_devices();

}  // namespace omnum::opencl
