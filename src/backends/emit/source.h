// The emitter's entrance: the source of any kernel that the scheduler makes.
#pragma once

#include <string>

#include "backends/emit/launch.h"

namespace omnum::emit {

// It depends only on the kernel and the launch's variant.
std::string nest_source(const Kernel& kernel, const Launch& launch, const Dialect& dialect);

}  // namespace omnum::emit
