// What is known of an index's values, so that most integers need no pass to be checked, and a mask only one to be counted.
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
  std::optional<Interval> interval;   // Nothing while it is being measured.
  std::optional<std::int64_t> picks;  // a mask's true elements, likewise
};

// Returns an interval that contains every element of an integer view, without running a kernel: the cached range, else
// interval arithmetic on the pending graph, else the dtype's range.
Interval known_range(const View& view);

// Has `measure` find the range of a view that is stored, and caches it.
Interval measure_range(const View& view, const std::function<Interval()>& measure);

// The true elements of a mask that is stored. Unless they are cached, `count` finds them.
std::int64_t count_picks(const View& mask, const std::function<std::int64_t()>& count);

// Caches the range of a new result, whose maker knows it.
void declare_range(const View& whole, const Interval& interval);

}  // namespace omnum
