// Devices, their memory and the cache on disk, as Python sees them.
#pragma once

#include "binding/object/python.h"

namespace omnum::binding {

void bind_devices(nb::module_& module);

}  // namespace omnum::binding
