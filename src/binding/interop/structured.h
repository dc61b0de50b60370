// The numeric fields of structured arrays. The arrays stay NumPy's, but the program gets their large fields as ours.
#pragma once

#include "binding/object/python.h"

namespace omnum::binding {

// For each ndarray that one of our functions returns. Its views and copies have its dtype, and so count as well.
void note_if_structured(nb::handle ndarray);

// True if `ndarray[index]` names a field of such an array, and the caller is no library but code that uses omnum.
bool is_our_field(nb::handle ndarray, nb::handle index);

}  // namespace omnum::binding
