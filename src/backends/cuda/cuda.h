// The CUDA back end's entrance.
#pragma once

#include "backends/gpu/gpu_device.h"

namespace omnum::cuda {

// Named cuda:0 and so on, as CUDA numbers them. Throws Unavailable, saying what to install, if there is none.
gpu::Devices find_devices();

}  // namespace omnum::cuda
