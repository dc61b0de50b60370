// What omnum.tensor, omnum.Kernel and omnum.native are built on.
#pragma once

#include "binding/object/python.h"

namespace omnum::binding {

void bind_tensors(nb::module_& module);

}  // namespace omnum::binding
