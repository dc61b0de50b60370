// Matrix products. Their buffers are a, b and out.
#pragma once

#include <string>

#include "backends/emit/launch.h"

namespace omnum::emit {

struct Nest {
  Kernel kernel;
  KernelArguments arguments;
};

// As a nest that multiplies and sums, which suits a product that would leave most of each block empty.
Nest as_reduction(const MatrixProduct& product);

// Into how many parts the tiling cuts k. With more than one, each part has a result of its own, and they lie one
// after another: `out` must be in C's order, and have room for all.
std::int64_t parts_of(const MatrixProduct& product, const Tiling& tiling);
// Adds up those results, from buffer 0 into the product's own `out` in buffer 1.
Nest sum_of_parts(const MatrixProduct& product, std::int64_t parts);

// `starts` is as for plan_launch.
Launch plan_product(const MatrixProduct& product, const Tiling& tiling, std::span<const std::int64_t> starts,
                    const Target& target);
std::string product_source(DType dtype, const Launch& launch, const Dialect& dialect);

// A kernel that finds the most that a product could reach. Each element of its one buffer, which it fills from byte
// `start`, takes so many multiply-adds.
Launch plan_peak(DType dtype, std::int32_t steps, std::int64_t start, const Target& target);
std::int64_t peak_elements(DType dtype, const Target& target);
std::string peak_source(DType dtype, const Launch& launch, const Dialect& dialect);

}  // namespace omnum::emit
