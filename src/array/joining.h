// Arrays that are made of pieces of others.
#pragma once

#include <span>

#include "array/array.h"

namespace omnum::array {

Array concatenate(const Context& context, std::span<const Array> parts, std::int64_t axis);
Array stack(const Context& context, std::span<const Array> parts, std::int64_t axis);

// Arrays of one shape and dtype along a new first axis, in C order.
Array from_rows(const Context& context, std::span<const Array* const> rows);

// One shift for each axis.
Array roll(const Context& context, const Array& array, const Dims& shifts);

}  // namespace omnum::array
