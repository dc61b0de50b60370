#include "backends/gpu/method.h"

#include <algorithm>

namespace omnum::gpu {

std::string to_string(const Method& method) {
  if (method.kind == Method::Tiled) return to_string(method.tiling);
  return method.kind == Method::Library ? "library" : "reduction";
}

Method parse_method(std::string_view text) {
  if (text == "library") return {Method::Library};
  if (text == "reduction") return {Method::Reduction};
  return {Method::Tiled, emit::parse_tiling(text)};
}

// A product with a few rows or columns is bound by memory, and a tiny one would leave most of a group idle.
Method default_method(const MatrixProduct& product, const emit::Target& target) {
  if (std::min(product.m(), product.n()) <= 4 || std::max(product.m(), product.n()) < 16)
    return {Method::Reduction};
  return {Method::Tiled, emit::default_tiling(product, target)};
}

// Staging makes all layouts alike. An operand that is read where it lies must lie as it did.
bool serves(const Method& tuned, const MatrixProduct& product, const emit::Target& target) {
  const emit::Tiling& tiling = tuned.tiling;
  return tuned.kind != Method::Tiled || (emit::limit_passed(tiling, product.dtype, target).empty() &&
                                         (tiling.stages_a || product.a.strides.back() == 1) &&
                                         (tiling.stages_b || product.b.strides.back() == 1));
}

}  // namespace omnum::gpu
