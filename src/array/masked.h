// Writes under NumPy's `where=`. Unless the mask picks few elements, each is one pass over the target.
#pragma once

#include <span>

#include "array/array.h"

namespace omnum::array {

// As `apply_into`. Elements that the mask leaves out give no warning and no error.
void apply_where(const Context& context, Op op, DType dtype, std::span<const Operand> operands,
                 const Array& target, const Array& mask);

// As `assign`.
void assign_where(const Context& context, const Array& target, const Operand& source, const Array& mask);

}  // namespace omnum::array
