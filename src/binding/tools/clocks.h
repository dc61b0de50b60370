// Has the clocks of Python's `time` module wait for pending work, so that the times which a program prints are true.
#pragma once

#include "binding/object/python.h"

namespace omnum::binding {

void bind_clocks(nb::module_& module);

}  // namespace omnum::binding
