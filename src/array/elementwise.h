// Elementwise operations, casts and assignment.
#pragma once

#include <initializer_list>
#include <span>

#include "array/array.h"
#include "array/geometry.h"

namespace omnum::array {

// `dtype` is what `loop_dtype` gave.
Array apply(const Context& context, Op op, DType dtype, std::span<const Operand> operands);
// The result is cast to the target's dtype, which must be of the same kind or a higher one.
void apply_into(const Context& context, Op op, DType dtype, std::span<const Operand> operands,
                const Array& target);

// The operation that a power with one exponent comes down to. That is a number, or else an array's only element.
Op power_shortcut(DType dtype, const Scalar& exponent, bool is_number);

// For operands that are all scalars. The result has the bits that the CPU gives an element of an array.
Scalar apply_to_scalars(const Context& context, Op op, DType dtype, std::span<const Operand> operands);

// In the dtype that the operands promote to. Throws Unsupported if there is no such loop.
Array apply(const Context& context, Op op, std::initializer_list<Operand> operands);

Array where(const Context& context, const Operand& condition, const Operand& if_true,
            const Operand& if_false);
Array clip(const Context& context, const Operand& value, const Operand& low, const Operand& high);

// Always a copy. Any cast is allowed.
Array copy(const Context& context, const Array& source, DType dtype, Order order);
void assign(const Context& context, const Array& target, const Operand& source);

// The array itself if it has that dtype.
Array as_dtype(const Context& context, const Array& source, DType dtype);

}  // namespace omnum::array
