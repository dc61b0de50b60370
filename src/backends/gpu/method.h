// The ways in which a GPU can multiply matrices.
#pragma once

#include <string>
#include <string_view>

#include "backends/emit/tiling.h"

namespace omnum::gpu {

struct Method {
  enum Kind : std::uint8_t { Tiled, Reduction, Library };

  Kind kind = Tiled;
  emit::Tiling tiling;
};

// "library", "reduction", or the text of a tiling.
std::string to_string(const Method& method);
// Throws InvalidArgument.
Method parse_method(std::string_view text);

// What our own kernels do before any tuning.
Method default_method(const MatrixProduct& product, const emit::Target& target);

// Whether a method that was tuned on operands in C's order serves this product too.
bool serves(const Method& tuned, const MatrixProduct& product, const emit::Target& target);

}  // namespace omnum::gpu
