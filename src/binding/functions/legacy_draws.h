// The commonest methods of a `RandomState`, straight on its MT19937. NumPy takes microseconds to read their arguments.
#pragma once

#include "binding/object/python.h"

namespace omnum::binding {

void bind_legacy_draws(nb::module_& module);

}  // namespace omnum::binding
