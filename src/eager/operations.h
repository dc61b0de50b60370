// The operations that take more than one call of the CPU's loops to run at once, on memory that is ready on the host.
#pragma once

#include <functional>

#include "backends/cpu/eager.h"

namespace omnum::eager {

struct ReduceCall {
  Reduction reduction;
  DType dtype;  // that it computes in
  cpu::HostArray source;
  const Layout& layout;  // of the source
  Axes axes;
  const Layout& result;
  FpWarningMask fp_warning_mask;
};

// False if that takes a kernel, and then `allocate` has not been called for the result.
bool reduce(const ReduceCall& call, const std::function<cpu::HostArray()>& allocate);

// Each shift is less than its extent, and not negative.
void roll(const cpu::HostArray& in, const cpu::HostArray& out, const Dims& shape, const Dims& shifts);

// Casts `in` into the part of `out` that starts at index `start`.
void copy_into(const cpu::HostArray& in, cpu::HostArray out, const Dims& start, const Dims& shape,
               const FpWarningMask& fp_warning_mask);

}  // namespace omnum::eager
