// A wrapper for one of NumPy's functions, ufuncs or methods: native code first, and else NumPy.
#pragma once

#include "binding/functions/arguments.h"

namespace omnum::binding {

// Of the function that NumPy has under that name.
nb::object wrapper_named(const char* name);

// The native code of that name, or null.
Native find_native(std::string_view name);

// NumPy's dispatch protocols, as methods of Array.
PyObject* array_ufunc(PyObject* self, PyObject* const* values, Py_ssize_t positional, PyObject* names);
PyObject* array_function(PyObject* self, PyObject* const* values, Py_ssize_t positional);

void bind_functions(nb::module_& module);

}  // namespace omnum::binding
