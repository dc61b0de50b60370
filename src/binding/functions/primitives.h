// What the functions that are composed in Python need of the core.
#pragma once

#include "binding/object/python.h"

namespace omnum::binding {

void bind_primitives(nb::module_& module);

}  // namespace omnum::binding
