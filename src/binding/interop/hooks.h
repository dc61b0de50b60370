// The few places at which NumPy and the interpreter themselves are intercepted. Each is for a silent wrong answer, or
// a cost, that nothing on our own type could prevent.
#pragma once

#include "binding/object/python.h"

namespace omnum::binding {

// `numpy.asarray(x).ctypes.data` outlives the ndarray. So `ctypes` and the array interface of an ndarray now share the
// buffer behind it for good, as they do on our own arrays. A strided host view can be made writeable, as a view of an ndarray can.
void watch_ndarray_addresses();

// NumPy reads an index by its C type. Of ours it would take one with no axes for an integer, and an empty mask for positions.
// A lookup in a small table by a large index of ours becomes our own work.
void convert_ndarray_indices();

// `ndarray.dot` with a large array of ours becomes our own work, as `@` does. Else each call would fetch it from its device.
void take_ndarray_products();

// `issubclass(type(x), ndarray)` and `host.view(type(x))` go by the C type, past our type's metaclass.
void let_type_pass_for_ndarray();

// ndarrays and NumPy's commonest scalars leave their arithmetic with one of our arrays to its own operator. They would reach it
// anyway through the ufunc's dispatch, which takes a microsecond: three times as long as `dt * u` on a small array.
void shorten_arithmetic();

// Calls `adapt` with each class that a `class` statement makes from now on, if it defines one of the tuple's names.
void watch_new_classes(nb::tuple names, nb::callable adapt);

}  // namespace omnum::binding
