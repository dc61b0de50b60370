// Writing the elements that arrays of positions, or masks, select. A bad index writes nothing.
#pragma once

#include "array/selection.h"

namespace omnum::array {

// `target[index] = values`. Of an element's values the last stays.
void assign_at(const Context& context, const Array& target, const Index& index, const Operand& values);

// `ufunc.at` for Add, Subtract, Minimum and Maximum: each value is combined with its element.
void combine_at(const Context& context, Op op, const Array& target, const Index& index,
                const Operand& values);

// `weights` may be null.
Array bincount(const Context& context, const Array& integers, const Array* weights,
               std::int64_t least_length);

}  // namespace omnum::array
