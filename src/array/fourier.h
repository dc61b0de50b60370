// Fourier transforms, as numpy.fft has them.
#pragma once

#include "array/array.h"

namespace omnum::array {

struct FourierRequest {
  // For a real transform, the last of the axes is the one that has half a spectrum.
  Transform::Kind kind = Transform::Complex;
  bool is_inverse = false;
  Dims axes, lengths;  // No axis comes twice, and no length is under 1.
  double scale = 1;
  bool widens = false;  // Single precision is computed in double.
  const char* name = "fft";
};

// The result has the array's memory order.
Array fourier_transform(const Context& context, const Array& array, const FourierRequest& request);

}  // namespace omnum::array
