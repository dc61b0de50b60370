// Reductions over any axes, and the statistics that are built from them.
#pragma once

#include <optional>

#include "array/array.h"

namespace omnum::array {

struct Over {
  Axes axes = 0;
  bool keep_axes = false;
};

// The default: sums and products of small integers are taken in 64 bits.
DType reduction_dtype(Reduction reduction, DType dtype);

// Sum, Product, Min or Max.
Array reduce(const Context& context, Reduction reduction, const Array& array, Over over,
             std::optional<DType> dtype = {});

// ArgMin or ArgMax, over one axis or over all of them in C order.
Array search(const Context& context, Reduction reduction, const Array& array, Over over);

Array any(const Context& context, const Array& array, Over over);
Array all(const Context& context, const Array& array, Over over);
Array count_nonzero(const Context& context, const Array& array, Over over);

// These throw Unsupported if they would divide by zero: NumPy has warnings of its own for that.
Array mean(const Context& context, const Array& array, Over over, std::optional<DType> dtype = {});
Array variance(const Context& context, const Array& array, Over over, double ddof,
               std::optional<DType> dtype = {});

}  // namespace omnum::array
