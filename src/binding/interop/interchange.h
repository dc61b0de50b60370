// Arrays in a card's memory, to and from other libraries. python/omnum/_interchange.py speaks the protocols.
#pragma once

#include "binding/object/python.h"

namespace omnum::binding {

void bind_interchange(nb::module_& module);

}  // namespace omnum::binding
