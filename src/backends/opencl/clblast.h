// Matrix products by CLBlast, where it is installed. It multiplies only if the tuner has found it the fastest.
#pragma once

#include <span>
#include <string>

#include "backends/gpu/driver.h"
#include "backends/opencl/api.h"

namespace omnum::opencl {

// As Device::product_library.
std::string clblast_path();

// False if it is absent, has no such product, or fails. Some of the result may have been written even so.
bool multiply_by_clblast(QueueId queue, const MatrixProduct& product, std::span<const gpu::Place> places);

}  // namespace omnum::opencl
