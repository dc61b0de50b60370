// Whether an argument of foreign code is, or anywhere holds, something that must be converted or watched.
//
// A search looks at every item. A function that only glances at a large container, as a lookup does, would be slowed many
// times over by that. So for such a function a search that found nothing stands until the census of arrays changes.
#pragma once

#include "binding/interop/exports.h"
#include "binding/interop/providers.h"

namespace omnum::binding {

inline bool is_container(PyObject* object) {
  return PyType_FastSubclass(Py_TYPE(object),
                             Py_TPFLAGS_TUPLE_SUBCLASS | Py_TPFLAGS_LIST_SUBCLASS | Py_TPFLAGS_DICT_SUBCLASS);
}

// True for an ndarray of objects that may hold an array of ours.
bool has_cells_to_search(PyObject* object);
// The one that is at this place in C order.
PyObject*& cell_at(PyArrayObject* cells, npy_intp place);

// pandas passes its columns of strings to compiled code at every step. So this has NumPy tell us if an array of ours is
// ever stored in a cell, and until then no large ndarray of objects is searched.
void watch_cells();

// By its type alone, and for an ndarray by its own fields. The types of containers are never settled.
[[gnu::always_inline]] inline bool may_need_converting(PyObject* object) {
  const PyTypeObject* const type = Py_TYPE(object);
  if (type == &PyArray_Type)
    return PyArray_BASE(as_ndarray(object)) != nullptr || PyArray_TYPE(as_ndarray(object)) == NPY_OBJECT;
  return type == array_type || !is_settled(type);
}

// It runs no Python code.
bool needs_converting(PyObject* object);

// The same for the arguments of one call of a function.
class ArgumentSearch {
 public:
  explicit ArgumentSearch(const void* function) : function_(function) {}

  bool needs_converting(PyObject* argument);

  // Around a call for which nothing was found, to learn whether the function only glances.
  void begin_call();
  void end_call() const;

 private:
  bool search_unless_known(PyObject* object);

  const void* function_;
  bool has_long_argument_ = false;
  double start_ = 0;
};

}  // namespace omnum::binding
