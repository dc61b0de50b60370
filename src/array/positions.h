// Arrays of positions along an axis: checking those that a caller gives, and finding those that a mask picks.
#pragma once

#include <vector>

#include "array/array.h"

namespace omnum::array {

// What becomes of a position outside the axis. Under Raise, a negative one first counts from the end.
enum class Outside : std::uint8_t { Raise, Wrap, Clip };

// int64, and surely within `range`.
struct Positions {
  Array array;
  Range range;
};

// Reads a scalar back only if nothing is known of the integers. Throws InvalidArgument.
Positions checked_positions(const Context& context, const Array& integers, std::int64_t extent,
                            Outside outside = Outside::Raise);

// The least extent, from `at_least` on, that holds them all. Throws InvalidArgument if one is negative.
std::int64_t extent_for(const Context& context, const Array& integers, std::int64_t at_least);

// A mask that is computed once, and counted.
class Picked {
 public:
  Picked(const Context& context, const Array& mask);

  std::int64_t count() const { return count_; }
  // In C order.
  Array flat_positions() const;
  // One array for each axis.
  std::vector<Array> positions() const;
  // Of an array of the mask's shape.
  Array elements_of(const Array& array) const;

 private:
  const Context& context_;
  Dims shape_;
  Array flat_;
  std::int64_t count_ = 0;
};

// For work that only serves larger work: recorded, it fuses, and so is never copied to a device.
Context as_part_of(Context context, std::int64_t size);

inline Operand whole(std::int64_t number) { return {Scalar::of(number), true}; }

}  // namespace omnum::array
