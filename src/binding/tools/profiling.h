// What omnum.rates and omnum.explain are built on.
#pragma once

#include "binding/object/python.h"

namespace omnum::binding {

void bind_profiling(nb::module_& module);

}  // namespace omnum::binding
