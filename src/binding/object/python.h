// Python's and NumPy's C interfaces, and the few helpers that every file here uses.
#pragma once

#include <nanobind/nanobind.h>
#include <structmember.h>

// One build serves every NumPy 2.
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL omnum_numpy_api
#ifndef OMNUM_LOADS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace omnum::binding {

namespace nb = nanobind;

// By the version of its C interface, which 2.2 did not change.
enum class NumPy : std::uint8_t { V2_1 = 0x13, V2_3 = 0x14, V2_6 = 0x17 };
inline bool has_at_least(NumPy version) { return PyArray_RUNTIME_VERSION >= static_cast<int>(version); }

// Takes a new reference from the C interface, where null means that an error is set.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}
inline void check_status(int status) {
  if (status < 0) throw nb::python_error();
}

[[noreturn]] inline void raise(PyObject* type, const char* message) {
  PyErr_SetString(type, message);
  throw nb::python_error();
}

inline PyArrayObject* as_ndarray(nb::handle object) { return reinterpret_cast<PyArrayObject*>(object.ptr()); }

// The items of a tuple or a list. A list's last only until Python code runs.
inline std::span<PyObject*> items_of(nb::handle sequence) {
  return {PySequence_Fast_ITEMS(sequence.ptr()),
          static_cast<std::size_t>(PySequence_Fast_GET_SIZE(sequence.ptr()))};
}
inline bool is_list_or_tuple(nb::handle object) {
  return PyList_CheckExact(object.ptr()) || PyTuple_CheckExact(object.ptr());
}

inline bool equals(nb::handle text, const char* ascii) {
  return PyUnicode_CheckExact(text.ptr()) && PyUnicode_CompareWithASCIIString(text.ptr(), ascii) == 0;
}

// The arguments of a vectorcall: the positional ones, then one for each keyword.
struct Call {
  PyObject* const* values = nullptr;
  std::size_t positional = 0;
  PyObject* names = nullptr;

  std::span<PyObject*> keywords() const {
    return names == nullptr ? std::span<PyObject*>{} : items_of(names);
  }
  std::size_t size() const { return positional + keywords().size(); }
};

template <class Function> PyCFunction as_method(Function* function) {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function));
}

template <class Function> PyType_Slot slot(int id, Function* function) {
  return {id, reinterpret_cast<void*>(function)};
}

inline PyTypeObject* make_type(const char* name, std::size_t size, unsigned long flags, PyType_Slot* slots) {
  PyType_Spec spec{name, static_cast<int>(size), 0,
                   static_cast<unsigned>(flags | Py_TPFLAGS_DISALLOW_INSTANTIATION), slots};
  return reinterpret_cast<PyTypeObject*>(checked(PyType_FromSpec(&spec)).release().ptr());
}

// The end of a `tp_dealloc`.
inline void free_instance(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  type->tp_free(self);
  Py_DECREF(type);
}

}  // namespace omnum::binding
