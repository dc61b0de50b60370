// The HIP back end's entrance.
#pragma once

#include "backends/gpu/gpu_device.h"

namespace omnum::hip {

// Named hip:0 and so on, as HIP numbers them. Throws Unavailable, saying what to install, if there is none.
gpu::Devices find_devices();

// For the probe: a device whose rocBLAS or hipFFT is used untried, through the libraries at these paths.
std::unique_ptr<gpu::Driver> open_trusting(int ordinal, const std::string& runtime,
                                           const std::string& library);

}  // namespace omnum::hip
