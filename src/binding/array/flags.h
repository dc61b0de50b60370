// The base of `Array.flags`, with the flags that programs read in their loops. The Python package adds the others.
#pragma once

#include "binding/object/python.h"

namespace omnum::binding {

void bind_flags(nb::module_& module);

// An instance of the class that the package has registered.
nb::object flags(nb::handle array);

}  // namespace omnum::binding
