// A matrix as a BLAS must be told of it.
#pragma once

#include <climits>
#include <optional>

#include "ir/layout.h"

namespace omnum::gpu {

struct BlasMatrix {
  bool has_dense_rows;
  std::int64_t leading;
};

// Of the last two axes. Nothing if a BLAS can't take them.
inline std::optional<BlasMatrix> matrix_of(const Layout& layout) {
  const std::size_t cols = layout.rank() - 1;
  for (const std::size_t inner : {cols, cols - 1}) {
    const std::int64_t leading = layout.strides[inner == cols ? cols - 1 : cols];
    if (layout.strides[inner] == 1 && leading >= layout.shape[inner] && leading <= INT_MAX)
      return BlasMatrix{inner == cols, leading};
  }
  return std::nullopt;
}

}  // namespace omnum::gpu
