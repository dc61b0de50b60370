// Calls of the ufuncs in the table of operations.
#pragma once

#include "binding/arguments.h"

namespace omnum::binding {

// These give null if the call is refused. `out` may be null.
nb::object apply_ufunc(Reader& read, Op op, std::span<PyObject* const> inputs, nb::handle out,
                       std::optional<DType> dtype = {});
nb::object call_ufunc(Reader& read, Op op, const Call& call);

// Gives `result` as a function with an `out` parameter does. `target` is what `Reader::target` made of it.
nb::object deliver(const Context& context, Array result, nb::handle out, const Array* target);

}  // namespace omnum::binding
