// The arguments of one call into foreign code, with host views in the place of our arrays.
#pragma once

#include <vector>

#include "binding/interop/exports.h"
#include "binding/interop/libraries.h"

namespace omnum::binding {

// For a list, a tuple, a dict, an ndarray or a memoryview. Only a sample of a large container is looked at.
bool holds_our_memory(PyObject* container);

// By its type alone, and for an ndarray by its own fields.
[[gnu::always_inline]] inline bool may_involve_our_memory(PyObject* object) {
  constexpr unsigned long kContainers =
      Py_TPFLAGS_TUPLE_SUBCLASS | Py_TPFLAGS_LIST_SUBCLASS | Py_TPFLAGS_DICT_SUBCLASS;
  const PyTypeObject* const type = Py_TYPE(object);
  if (type == &PyArray_Type)
    return PyArray_BASE(as_ndarray(object)) != nullptr || PyArray_TYPE(as_ndarray(object)) == NPY_OBJECT;
  return type == array_type || (type->tp_flags & kContainers) != 0 || type == &PyMemoryView_Type;
}

// True for one of our arrays, a host view of one, or a container in which a quick look finds either. It runs no Python code.
inline bool involves_our_memory(PyObject* object) {
  return may_involve_our_memory(object) && (is_array(object) || holds_our_memory(object));
}

// A tuple is copied. A list or a dict is changed in place, so that the callee's own changes are seen, and is changed back
// afterwards unless the callee has kept it and it is no module's globals.
// The cells of an ndarray of objects are changed for good.
class HostArguments {
 public:
  explicit HostArguments(const Library& library) : library_(library) {}
  HostArguments(const HostArguments&) = delete;
  HostArguments& operator=(const HostArguments&) = delete;
  ~HostArguments();

  // What to pass for an argument, which may be null. The reference is borrowed.
  PyObject* convert(PyObject* argument);

  void begin_call();
  // Takes the call's result, or null, and gives it back with our arrays for the views that they were passed as.
  PyObject* end_call(PyObject* result) noexcept;

 private:
  struct View {
    nb::object array, view;
  };
  struct Container {
    nb::object given, passed;
    Py_ssize_t references = 0;  // to `passed`, when the call began
  };
  // A list's key is an integer.
  struct Change {
    nb::handle container;
    nb::object key, before, after;
  };

  nb::object converted(nb::handle value, int depth);
  nb::object view_of(nb::handle array);
  void note_lent(nb::handle view);
  nb::object converted_tuple(nb::handle tuple, int depth);
  void convert_in_place(nb::handle container, int depth);
  void convert_cells(nb::handle ndarray);
  nb::object as_given(nb::object result) const;

  const Library& library_;
  std::vector<View> views_;
  std::vector<Container> containers_;
  std::vector<Change> changes_;
  std::vector<nb::object> leases_;
  bool is_kept_ = false;
};

}  // namespace omnum::binding
