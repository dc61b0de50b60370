// A set of a buffer's bytes, such as those of which a device has a valid copy.
#pragma once

#include <cstdint>

#include "ir/dtype.h"
#include "ir/layout.h"

namespace omnum {

class ByteRanges {
 public:
  ByteRanges() = default;
  explicit ByteRanges(Range bytes) { add(bytes); }
  // Every byte, whatever the buffer's size.
  static ByteRanges all() {
    ByteRanges every;
    every.ranges_.push_back(kAll);
    return every;
  }

  bool empty() const { return ranges_.empty(); }
  bool is_all() const { return !empty() && ranges_[0] == kAll; }
  bool contains(const ByteRanges& other) const;
  // How many of the first `size` bytes it has.
  std::int64_t count(std::int64_t size) const;

  // The ranges ascend, and no two meet.
  const Range* begin() const { return ranges_.begin(); }
  const Range* end() const { return ranges_.end(); }
  std::size_t pieces() const { return ranges_.size(); }
  Range hull() const { return empty() ? Range{} : Range{ranges_[0].begin, ranges_.back().end}; }

  void add(Range bytes);
  void add(const ByteRanges& other);
  ByteRanges without(const ByteRanges& other) const;
  ByteRanges within(const ByteRanges& other) const { return without(without(other)); }

 private:
  static constexpr Range kAll{0, INT64_MAX};

  SmallVector<Range, 1> ranges_;
};

inline Range in_bytes(Range elements, DType dtype) {
  return {elements.begin * size_of(dtype), elements.end * size_of(dtype)};
}

}  // namespace omnum
