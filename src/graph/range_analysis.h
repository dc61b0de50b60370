// What is known of the range of integers, so that most indices need no pass of their own to be checked.
#pragma once

#include <functional>
#include <optional>

#include "graph/buffer.h"

namespace omnum {

// Closed. It holds any integer dtype's.
struct Interval {
  __int128 least = 0, greatest = 0;
  bool within(const Interval& other) const { return least >= other.least && greatest <= other.greatest; }
};

// The range of a node's elements, or of those of one layout. A write in place drops it.
struct KnownRange {
  DType dtype = DType::Bool;
  std::optional<Layout> layout;
  std::optional<Interval> interval;  // Nothing while it is being measured.
};

// Returns an interval that contains every element of an integer view, without running a kernel: the cached range, else
// interval arithmetic on the pending graph, else the dtype's range.
Interval known_range(const View& view);

// Has `measure` find the range of a view that is stored, and caches it.
Interval measure_range(const View& view, const std::function<Interval()>& measure);

// Caches the range of a new result, whose maker knows it.
void declare_range(const View& whole, const Interval& interval);

}  // namespace omnum
