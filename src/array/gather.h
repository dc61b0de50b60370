// Reading the elements that arrays of positions, or masks, select.
#pragma once

#include "array/selection.h"

namespace omnum::array {

// `array[index]`.
Array gather(const Context& context, const Array& array, const Index& index);

Array take(const Context& context, const Array& array, const Array& integers, std::int64_t axis,
           Outside outside);

// One array for each axis. As in NumPy, they are the columns of one matrix.
std::vector<Array> nonzero(const Context& context, const Array& array);

}  // namespace omnum::array
