#include "binding/interop/structured.h"

#include <algorithm>
#include <array>

#include "binding/object/own_objects.h"
#include "runtime/policy.h"

namespace omnum::binding {
namespace {

// The latest dtypes, with a reference to each. The fields of one that has dropped out are plain ndarrays again.
std::array<PyObject*, 64> noted_dtypes;
std::size_t times_noted = 0;

bool is_large_and_structured(nb::handle ndarray) {
  return PyArray_CheckExact(ndarray.ptr()) && PyDataType_HASFIELDS(PyArray_DESCR(as_ndarray(ndarray))) &&
         policy::is_large(PyArray_SIZE(as_ndarray(ndarray)));
}

PyObject* dtype_object(nb::handle ndarray) {
  return reinterpret_cast<PyObject*>(PyArray_DESCR(as_ndarray(ndarray)));
}

bool is_noted(nb::handle ndarray) { return std::ranges::count(noted_dtypes, dtype_object(ndarray)) > 0; }

// Its globals have omnum, or one of its functions.
bool caller_uses_omnum() {
  PyObject* const globals = PyEval_GetGlobals();
  PyObject* const package = PyDict_GetItemString(PyImport_GetModuleDict(), "omnum");
  PyObject* value = nullptr;
  for (Py_ssize_t next = 0; globals != nullptr && PyDict_Next(globals, &next, nullptr, &value) != 0;) {
    if (value == package || is_function(value)) return true;
  }
  return false;
}

}  // namespace

void note_if_structured(nb::handle ndarray) {
  if (!is_large_and_structured(ndarray) || is_noted(ndarray)) return;
  PyObject*& oldest = noted_dtypes[times_noted++ % noted_dtypes.size()];
  Py_XSETREF(oldest, Py_NewRef(dtype_object(ndarray)));
}

bool is_our_field(nb::handle ndarray, nb::handle index) {
  return PyUnicode_CheckExact(index.ptr()) && is_large_and_structured(ndarray) && is_noted(ndarray) &&
         caller_uses_omnum();
}

}  // namespace omnum::binding
