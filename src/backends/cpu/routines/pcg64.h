// What PCG64 gives. ir/routine.h has its steps.
#pragma once

#include <bit>

#include "ir/routine.h"

namespace omnum::cpu {

// On reaching that state.
inline std::uint64_t pcg64_output(Wide state) {
  const auto high = static_cast<std::uint64_t>(state >> 64U);
  return std::rotr(high ^ static_cast<std::uint64_t>(state), static_cast<int>(high >> 58U));
}

// The number in [0, 1) that `random` makes of that output.
inline double pcg64_unit(std::uint64_t output) {
  return static_cast<double>(static_cast<std::int64_t>(output >> 11U)) * 0x1p-53;
}

}  // namespace omnum::cpu
