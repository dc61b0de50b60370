// Devices, their memory and the cache on disk, as Python sees them.
#pragma once

#include "binding/python.h"
#include "runtime/device.h"

namespace omnum::binding {

// It is open. Throws for "auto", and as schedule::find_device does.
Device& named_device(const std::string& name);

void bind_devices(nb::module_& module);

}  // namespace omnum::binding
