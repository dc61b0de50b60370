// Factorisations of stacks of matrices. python/omnum/_composed/linear_algebra.py builds numpy.linalg on them.
#pragma once

#include <vector>

#include "array/array.h"

namespace omnum::array {

// The operands and the results are as in Factorisation, with one axis for the stack. `sides` may be null.
std::vector<Array> factorise(const Context& context, Factorisation::Kind kind, const Array& matrices,
                             const Array* sides);

}  // namespace omnum::array
