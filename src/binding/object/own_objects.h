// What the upper layers of the binding make, for the lower ones that must know it when they see it.
#pragma once

#include <algorithm>
#include <array>

#include "binding/object/python.h"

namespace omnum::binding {

// Of the wrappers of NumPy's functions. Only the second binds when it is a class's attribute, as some callables do.
inline constinit std::array<PyTypeObject*, 2> function_types{};

inline bool is_function(nb::handle object) {
  return std::ranges::count(function_types, Py_TYPE(object.ptr())) > 0;
}

// Each wrapper begins with these.
struct FunctionFacts {
  PyObject header;
  std::size_t
      only_read;  // With up to so many positional arguments, and no `out` or the like, it writes to none.
  bool is_ufunc, gives_numbers;  // by its native code
};
inline const FunctionFacts& facts_of(nb::handle function) {
  return *reinterpret_cast<FunctionFacts*>(function.ptr());
}

// The profiler's trace function, once it has run. It is no debugger.
inline constinit Py_tracefunc line_tracer = nullptr;

// Indexing tells which of the program's functions are hot. `on_hot` is called now and then, and gives the next countdown.
struct IndexingWatch {
  PyObject* on_hot = nullptr;
  std::int64_t countdown = INT64_MAX;
};
inline constinit IndexingWatch indexing_watch;

}  // namespace omnum::binding
