// Where our arrays meet compiled code that tests for an ndarray by its C type.
//
//   libraries       which foreign library a function's code lies in
//   entry_points    finds the ways into such code, and points each at a trampoline
//   trampolines     a distinct C function for each, which looks through its arguments
//   host_arguments  replaces our arrays among them by ndarrays, for the length of the call
//   hooks           the few places at which NumPy and the interpreter themselves are intercepted
#pragma once

#include "binding/object/python.h"

namespace omnum::binding {

void bind_interop(nb::module_& module);

}  // namespace omnum::binding
