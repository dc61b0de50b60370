// A product of float16 matrices, on a device that has no library for that.
#pragma once

#include "runtime/device.h"

namespace omnum::execute {

// As `Stream::run`. The operands are cast to float32, and the result back.
EventPtr multiply_widened(Device& device, Stream& stream, const MatrixProduct& product,
                          const std::vector<MemoryPtr>& buffers, const Events& after);

}  // namespace omnum::execute
