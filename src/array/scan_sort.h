// Work on each line along one axis as a whole: scans and sorts.
#pragma once

#include <optional>

#include "array/array.h"

namespace omnum::array {

// Sum, Product, Min or Max so far. The default dtype is a reduction's.
Array scan(const Context& context, Reduction reduction, const Array& array, std::int64_t axis,
           std::optional<DType> dtype = {});

// The result's memory order is whatever is quickest. The sizes in `how` are filled in.
Array sort(const Context& context, const Array& array, std::int64_t axis, Sort how);

}  // namespace omnum::array
