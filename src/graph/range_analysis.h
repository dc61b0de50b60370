// What is known of the range of integers, so that most indices need no pass of their own to be checked; and of the
// sum of floats.
#pragma once

#include <functional>
#include <optional>

#include "graph/buffer.h"

namespace omnum::schedule {

// Closed. It holds any integer dtype's.
struct Interval {
  __int128 least = 0, greatest = 0;
  bool within(const Interval& other) const { return least >= other.least && greatest <= other.greatest; }
};

// A value's note on its elements, or on those of one layout. A write in place drops it.
struct Bounds {
  DType dtype = DType::Bool;
  std::optional<Layout> layout;
  std::optional<Interval> interval;  // Nothing while it is being measured.
  std::optional<Scalar> total;       // For floats, instead.
};

// It holds each element of an integer view: as noted, or by what would compute them, or else by the dtype.
Interval known_bounds(const View& view);

// Stores the view's buffer, has `measure` find the bounds, and notes them.
Interval measure_bounds(const View& view, const std::function<Interval()>& measure);

// The sum of a view of floats, in their dtype, as `std` needs it again after `mean`.
std::optional<Scalar> known_total(const View& view);
Scalar measure_total(const View& view, const std::function<Scalar()>& measure);

// For a new result, whose maker knows them.
void declare_bounds(const View& whole, const Interval& interval);

}  // namespace omnum::schedule
