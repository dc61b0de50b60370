// The type slots of omnum.Array, by the file that implements them.
#pragma once

#include <vector>

#include "binding/object/python.h"

namespace omnum::binding {

using Slots = std::vector<PyType_Slot>;

Slots operator_slots();
Slots indexing_slots();

void bind_array(nb::module_& module);
void bind_ndarray_operators(nb::module_& module);

}  // namespace omnum::binding
