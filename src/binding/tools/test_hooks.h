// For tests, which would otherwise need a process for each setting. Only a build with OMNUM_TEST_HOOKS has them.
#pragma once

#include "binding/object/python.h"

namespace omnum::binding {

void bind_test_hooks(nb::module_& module);

}  // namespace omnum::binding
