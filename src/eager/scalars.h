// Work on single numbers, with the bits that the CPU gives an element of an array.
#pragma once

#include "backends/cpu/eager.h"

namespace omnum::eager {

using cpu::convert;

// The operands have that dtype.
inline Scalar apply_to_scalars(Op op, DType dtype, std::span<Scalar> operands,
                               const FpWarningMask& fp_warning_mask) {
  std::array<cpu::HostArray, kMaxArity> arrays;
  for (std::size_t i = 0; i < operands.size(); ++i)
    arrays[i] = {static_cast<std::byte*>(operands[i].data()), dtype};
  Scalar result{{}, result_dtype(op, dtype)};
  cpu::apply_eagerly(op, dtype, {arrays.data(), operands.size()},
                     {static_cast<std::byte*>(result.data()), result.dtype}, {}, fp_warning_mask);
  return result;
}

}  // namespace omnum::eager
