// The CPU as a device.
#pragma once

#include "runtime/device.h"

namespace omnum::cpu {

Device& device();

}  // namespace omnum::cpu
