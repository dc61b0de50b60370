// Finds the ways into foreign compiled code, and leads each through a trampoline.
//
// Every function, descriptor and type keeps its identity, its type and its hash: libraries test those, and key tables by
// them. Only the pointers to C functions inside them change. Doing any of this twice changes nothing more.
#pragma once

#include "binding/interop/trampolines.h"

namespace omnum::binding {

// Its functions and types, and those of the submodules that it has made.
void intercept_module(nb::handle module);

// Those that derive from `object` by way of a type that was made since the last call. A module need not name all of its own.
void intercept_new_types();

// One function or descriptor, if its code is foreign; or whatever its code, as if that were in `library`.
void intercept(nb::handle callable, const Library* library = nullptr);

// One that foreign code has made as it ran, such as a closure. It has a `vectorcall`.
void intercept_new_function(PyObject* function) noexcept;

// Reading and assigning by a subscript, of which only the key is converted.
void intercept_subscripts(PyTypeObject* type, const Library& library);

// Has all calls of a builtin function from Python go to `vectorcall`.
void redirect_builtin(nb::handle builtin, vectorcallfunc vectorcall);

}  // namespace omnum::binding
