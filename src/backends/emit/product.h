// Matrix products. Their buffers are a, b and out.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "backends/emit/launch.h"

namespace omnum::emit {

// A thin product as a nest that multiplies and sums, since it would leave most of each tile empty. Else nothing.
std::optional<std::pair<Kernel, KernelArguments>> as_reduction(const MatrixProduct& product);

Launch plan_product(const MatrixProduct& product, std::span<const std::int64_t> starts, const Target& target);
std::string product_source(DType dtype, const Launch& launch, const Dialect& dialect);

}  // namespace omnum::emit
