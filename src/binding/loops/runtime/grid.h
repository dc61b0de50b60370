// An iterator that stands in for `itertools.product`, `np.ndindex` and `np.ndenumerate` at the head of a loop. Unlike them, it
// can tell where it is, and be moved on.
#pragma once

#include "binding/loops/runtime/items.h"

namespace omnum::binding::loops {

struct Grid {
  PyObject header;
  PyObject* axes;   // a tuple of ranges and tuples
  PyObject* array;  // whose element comes with each point; or None
  Word index, count;
};

bool is_grid(nb::handle object);
// For a call of the function. Null if that is none of those, or if its arguments are unusual.
nb::object grid_for(nb::handle function, const Call& call);

}  // namespace omnum::binding::loops
