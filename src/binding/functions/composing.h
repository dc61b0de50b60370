// What the functions that are composed in Python need of the core.
#pragma once

#include "binding/python.h"

namespace omnum::binding {

// True if the arrays are ready on the host, and no product of their sizes and the call's integers is large.
bool is_plainly_small(const Call& call);

void bind_composing(nb::module_& module);

}  // namespace omnum::binding
