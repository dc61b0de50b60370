// Calls of the ufuncs in the table of operations.
#pragma once

#include "binding/functions/arguments.h"

namespace omnum::binding {

// True if its rounding differs from one library to another.
constexpr bool is_transcendental(Op op) {
  return (op >= Op::Exp && op <= Op::Arctanh) || op == Op::Power || op == Op::FloatPower || op == Op::Cbrt;
}

// These give null if the call is refused. `out` may be null.
nb::object apply_ufunc(Reader& read, Op op, std::span<PyObject* const> inputs, nb::handle out,
                       std::optional<DType> dtype = {}, const Array* mask = nullptr);
nb::object call_ufunc(Reader& read, Op op, const Call& call);
// A shortcut for a transcendental function of one Python float or int, or a float64. It refuses what could warn.
nb::object call_on_number(Op op, nb::handle number);

// Gives `result` as a function with an `out` parameter does. `target` is what `Reader::target` made of it.
nb::object deliver(const Context& context, Array result, nb::handle out, const Array* target);
// The same for a result that NumPy casts to `out`, where it otherwise computes in that dtype.
nb::object deliver_cast(const Context& context, Array result, nb::handle out, const Array* target);

}  // namespace omnum::binding
