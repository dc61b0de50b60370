// An array as NumPy sees it, and what an operation takes: arrays and scalars.
#pragma once

#include <cstdint>
#include <optional>

#include "dispatch/submit.h"
#include "ir/error.h"

namespace omnum::array {

using dispatch::Context;

struct Array : View {
  Array() {}  // NOLINT(modernize-use-equals-default): then `Array()` would zero the unused axes.
  Array(View view, bool can_write = true) : View(std::move(view)), writeable(can_write) {}

  // Other elements of the same buffer.
  Array viewed_as(Layout other) const { return {{buffer, std::move(other), dtype}, writeable}; }

  bool writeable = true;
};

// It borrows its array.
struct Operand {
  Operand() = default;
  Operand(const Array& from) : array(&from) {}
  Operand(const Scalar& value, bool is_weak = false) : scalar(value), weak(is_weak) {}

  DType dtype() const { return array != nullptr ? array->dtype : scalar.dtype; }

  const Array* array = nullptr;
  Scalar scalar;
  bool weak = false;  // as a Python number: it has a kind, and takes its precision from the others
};

// Counts a negative axis from the end.
inline std::size_t checked_axis(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) {
    throw InvalidArgument("axis " + std::to_string(axis) + " is out of range for " + std::to_string(rank) +
                          " axes");
  }
  return axis < 0 ? axis + count : axis;
}

}  // namespace omnum::array
