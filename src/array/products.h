// Products of vectors and matrices, with NumPy's rules for shapes.
#pragma once

#include "array/array.h"

namespace omnum::array {

Array matmul(const Context& context, const Array& a, const Array& b);
Array dot(const Context& context, const Array& a, const Array& b);
// Of all elements of an array of float32 or float64.
Array sum_of_squares(const Context& context, const Array& array);
// It sums over those axes, in pairs.
Array tensordot(const Context& context, const Array& a, const Dims& of_a, const Array& b, const Dims& of_b);
Array outer(const Context& context, const Array& a, const Array& b);

}  // namespace omnum::array
