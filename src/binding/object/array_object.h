// The instances of omnum.Array.
#pragma once

#include <memory>

#include "array/array.h"
#include "binding/object/python.h"

namespace omnum::binding {

using array::Array;

// A root is the first array on its buffer. The others are its views, and keep it alive.
struct ArrayObject {
  explicit ArrayObject(Array&& contents) : array(std::move(contents)) {}

  PyObject header;  // Python fills it in.
  PyObject* weak_references = nullptr;
  nb::object root;  // null in a root
  // The next two fit into the padding at its end. The serial number is of all arrays made.
  [[no_unique_address]] Array array;
  bool is_stand_in = false;  // for a scalar: see caller/statement.h
  std::uint32_t serial;
  // In a root whose memory is an ndarray's that others may hold. The buffer owns the reference.
  nb::handle foreign;
  std::unique_ptr<execute::Export> sharing;
  // Its place among all that live.
  ArrayObject *older, *newer;
};

// All live arrays. The GIL guards it.
struct Census {
  ArrayObject* newest = nullptr;
  std::size_t count = 0;
  std::uint32_t made = 0;

  // It changes when an array is made or gains a reference, unless that is undone. It visits each array.
  std::uint64_t fingerprint() const;
};
inline constinit Census census;

extern PyTypeObject* array_type;

inline bool is_array(nb::handle object) { return Py_TYPE(object.ptr()) == array_type; }
inline nb::handle checked_array(nb::handle object) {
  if (!is_array(object)) raise(PyExc_TypeError, "expected an omnum array");
  return object;
}
inline ArrayObject& object_of(nb::handle array) { return *reinterpret_cast<ArrayObject*>(array.ptr()); }
inline nb::handle root_of(nb::handle array) { return object_of(array).root ? object_of(array).root : array; }

// True if only its holder can reach the memory: through this ndarray, and through the bases that it is a view of.
bool is_abandoned(PyObject* ndarray);
// Ends the sharing of foreign memory once nobody else holds its ndarray.
void claim_if_abandoned(ArrayObject& root);

inline Array& array_of(nb::handle object) {
  Array& array = object_of(object).array;
  if (array.buffer->is_shared()) claim_if_abandoned(object_of(root_of(object)));
  return array;
}

// A new root.
nb::object wrap(Array&& array);
inline nb::object wrap(const Array& array) { return wrap(Array(array)); }
// A view of `source` if it has the same buffer.
nb::object wrap(Array&& array, nb::handle source);
// As a ufunc returns it: with no axes, it is a NumPy scalar.
nb::object wrap_result(Array array);

void deallocate_array(PyObject* self);

}  // namespace omnum::binding
