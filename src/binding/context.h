// What the calling Python code has asked for: a device, fast math, and floating-point warnings.
#pragma once

#include "array/array.h"
#include "binding/python.h"

namespace omnum::binding {

struct Context : array::Context {
  // A fault must do more than warn once, so NumPy runs whatever could raise one.
  bool strict = false;
};

Context current_context();

void bind_context(nb::module_& module);

}  // namespace omnum::binding
