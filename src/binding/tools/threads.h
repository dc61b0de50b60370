// What Python's side needs to keep to the process's share of the processors.
#pragma once

#include "binding/object/python.h"

namespace omnum::binding {

void bind_threads(nb::module_& module);

}  // namespace omnum::binding
