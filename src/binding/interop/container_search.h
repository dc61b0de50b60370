// Whether an argument of foreign code is, or anywhere holds, something that must be converted or watched.
//
// A search looks at every item. A function that only glances at a large container, as a lookup does, would be slowed many
// times over by that. So for such a function a search that found nothing stands until the census of arrays changes. And if
// that changes between all its calls, its searches get only a twentieth of the program's time.
#pragma once

#include "binding/interop/exports.h"
#include "binding/interop/providers.h"

namespace omnum::binding {

inline bool is_container(PyObject* object) {
  return PyType_FastSubclass(Py_TYPE(object),
                             Py_TPFLAGS_TUPLE_SUBCLASS | Py_TPFLAGS_LIST_SUBCLASS | Py_TPFLAGS_DICT_SUBCLASS);
}

// True for an ndarray of objects.
inline bool has_cells(PyObject* object) {
  return PyArray_CheckExact(object) && PyArray_TYPE(as_ndarray(object)) == NPY_OBJECT &&
         PyArray_ISALIGNED(as_ndarray(object));
}
// The one that is at this place in C order.
PyObject*& cell_at(PyArrayObject* cells, npy_intp place);
// Of a container, or of an ndarray.
Py_ssize_t length_of(PyObject* holder);

// By its type alone, and for an ndarray by its own fields. The types of containers are never settled.
[[gnu::always_inline]] inline bool may_need_converting(PyObject* object) {
  const PyTypeObject* const type = Py_TYPE(object);
  if (type == &PyArray_Type)
    return PyArray_BASE(as_ndarray(object)) != nullptr || PyArray_TYPE(as_ndarray(object)) == NPY_OBJECT;
  return type == array_type || !is_settled(type);
}

// For what foreign code has fetched, which it may do for each item that it reads. It runs no Python code.
bool result_needs_converting(PyObject* result);

// The same for the arguments of one call of a function.
class ArgumentSearch {
 public:
  explicit ArgumentSearch(const void* function) : function_(function) {}

  bool needs_converting(PyObject* argument);

  // Around the call, to learn whether the function only glances.
  void begin_call();
  void end_call() const;

 private:
  bool search(PyObject* object);

  const void* function_;
  std::size_t most_items_ = 0;  // of one argument
  double start_ = 0;
};

}  // namespace omnum::binding
