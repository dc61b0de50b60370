// New arrays.
#pragma once

#include "array/array.h"

namespace omnum::array {

// The layout is dense.
Array full(const Context& context, const Layout& layout, const Scalar& value);

// first + i * step, in their dtype, for each i below `count`.
Array progression(const Context& context, const Scalar& first, const Scalar& step, std::int64_t count);

}  // namespace omnum::array
