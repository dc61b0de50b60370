// The parts of the module that offer nothing but their names in it. Each is in the file that it is named for.
#pragma once

#include "binding/object/python.h"

namespace omnum::binding {

void bind_clocks(nb::module_& module);
void bind_devices(nb::module_& module);
void bind_profiling(nb::module_& module);
void bind_tensors(nb::module_& module);
void bind_test_hooks(nb::module_& module);
void bind_threads(nb::module_& module);
void bind_tuning(nb::module_& module);
void bind_legacy_draws(nb::module_& module);
void bind_lent_ufuncs(nb::module_& module);
void bind_primitives(nb::module_& module);
void bind_ziggurat(nb::module_& module);
void bind_interchange(nb::module_& module);

}  // namespace omnum::binding
