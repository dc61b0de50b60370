#include "runtime/byte_ranges.h"

#include <algorithm>

namespace omnum {

bool ByteRanges::contains(const ByteRanges& other) const {
  return std::ranges::all_of(other, [&](Range part) {
    return std::ranges::any_of(ranges_,
                               [&](Range own) { return own.begin <= part.begin && part.end <= own.end; });
  });
}

std::int64_t ByteRanges::count(std::int64_t size) const {
  std::int64_t total = 0;
  for (const Range each : ranges_) total += std::min(each.end, size) - std::min(each.begin, size);
  return total;
}

void ByteRanges::add(Range bytes) {
  bytes.begin = std::max<std::int64_t>(bytes.begin, 0);
  if (bytes.begin >= bytes.end) return;
  const std::size_t first = std::ranges::lower_bound(ranges_, bytes.begin, {}, &Range::end) - ranges_.begin();
  for (; first < ranges_.size() && ranges_[first].begin <= bytes.end; ranges_.erase(first))
    bytes = {std::min(bytes.begin, ranges_[first].begin), std::max(bytes.end, ranges_[first].end)};
  ranges_.insert(first, bytes);
}

void ByteRanges::add(const ByteRanges& other) {
  for (const Range each : other) add(each);
}

ByteRanges ByteRanges::without(const ByteRanges& other) const {
  ByteRanges rest;
  for (Range own : ranges_) {
    for (const Range cut : other) {
      if (!own.intersects(cut)) continue;
      rest.add({own.begin, cut.begin});
      own.begin = cut.end;
    }
    rest.add(own);
  }
  return rest;
}

}  // namespace omnum
