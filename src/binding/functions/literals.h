// Arrays from nested lists of numbers.
#pragma once

#include <optional>

#include "binding/object/array_object.h"

namespace omnum::binding {

// As `numpy.array`, for lists and tuples of floats and integers that make float64 or int64. Null for all else, which
// NumPy is left to convert, or to refuse.
nb::object array_from_numbers(nb::handle sequence, std::optional<DType> dtype);

}  // namespace omnum::binding
