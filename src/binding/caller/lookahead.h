// Where the result of the running instruction will go.
//
// The caller's next steps are run on the kinds of their values, which start as those of the frame's real entries. A step
// that could run any code but ours, NumPy's or the interpreter's own ends the search with no.
#pragma once

#include "binding/object/python.h"

namespace omnum::binding::caller {

// For each of these, `operands` are those that we were given. Compiled code may stand between the instruction and us, and
// then they are not the instruction's.

// True if the instruction applies an operator to these very operands, so that our result is its result.
bool is_operator_on(std::span<PyObject* const> operands);

// True if its result, an array, goes straight into more work of ours, and nothing can write memory before that.
bool feeds_more_work(std::span<PyObject* const> operands);

// True if its result, a scalar, meets only arithmetic, until that has taken it into an array. Until then an array with no
// axes can stand in for it. Such an array may be assigned to a local variable.
bool feeds_only_arithmetic(std::span<PyObject* const> operands);

}  // namespace omnum::binding::caller
