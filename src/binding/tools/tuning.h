// What omnum.tune is built on.
#pragma once

#include "binding/object/python.h"

namespace omnum::binding {

void bind_tuning(nb::module_& module);

}  // namespace omnum::binding
