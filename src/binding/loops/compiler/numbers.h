// The arithmetic of scalars, by Python's rules and by NumPy's. Wherever either would raise or warn, it exits, or leaves one of
// the processor's flags raised.
#pragma once

#include "binding/loops/compiler/compiler.h"

namespace omnum::binding::loops {

// As an operator does it.
Value operate(Compiler& c, Op op, const Variant& a, const Variant& b);
Value operate(Compiler& c, Op op, const Variant& a);
Reg is_nonzero(Compiler& c, const Variant& number);

// The dtype that an operation computes in. Throws Stop if it has none. Operands must have come through `with_known_origins`.
DType loop_dtype_of(Op op, std::span<const Variant> operands);
// Branches on whether a number is Python's or NumPy's, where that changes a promotion.
Value with_known_origins(Compiler& c, std::vector<Variant> operands,
                         const std::function<Value(std::span<const Variant>)>& work);

// As an operand of that dtype.
Variant promoted(Compiler& c, const Variant& number, DType dtype);
// As `array[i] = number` converts it.
Variant as_element(Compiler& c, const Variant& from, DType dtype);
// Of a real number.
Reg as_double(Compiler& c, const Value& number);
// Of an integer that is no boolean.
Reg as_index(Compiler& c, const Value& number);
// As `int` does it.
Reg truncated(Compiler& c, const Variant& number);
void guard_finite(Compiler& c, const Reg& real, std::string_view why);
// Exits unless a word is a value of that integer dtype, and passes it on.
Reg guard_in_range(Compiler& c, const Reg& integer, DType dtype);

// To and from the form that jit::Operations has.
Elements elements_of(Compiler& c, const Variant& number);
Variant number_from(Compiler& c, DType dtype, const Elements& elements, Reg is_python = bit(false));
// One of those operations, on real numbers of one type.
Reg on_reals(Compiler& c, Op op, const Reg& a, const Reg& b = {});

// Calls a function of CPython's that has no effects. Its result must have that dtype.
Variant call_pure(Compiler& c, nb::handle function, std::span<const Value> numbers, DType result);
// The last of the numbers have the keywords, which are a tuple or null.
Variant call_pure(Compiler& c, const Reg& function, std::span<const Value> numbers, nb::handle keywords,
                  DType result, bool is_pythons = true);

}  // namespace omnum::binding::loops
