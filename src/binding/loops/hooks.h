// What the interpreter calls at the head of a loop: see _omnum_run/loop_hooks.py.
#pragma once

#include "binding/object/python.h"

namespace omnum::binding::loops {

void bind_loops(nb::module_& module);

}  // namespace omnum::binding::loops
