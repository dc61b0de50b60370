// Cutting a long row by value into parts, which threads can then order each by itself.
#pragma once

#include <span>
#include <vector>

#include "backends/cpu/routines/sort.h"

namespace omnum::cpu {

// For real dtypes of four bytes or more.
class Splitter {
 public:
  // It sorts a sample of the row, which is larger if it is to show ties.
  Splitter(DType dtype, const std::byte* row, std::int64_t length, int threads, bool looks_for_ties,
           RowSort sort);

  // By the sample: whether the row is likely to have equal elements; and whether it has zeros of both signs.
  bool expects_ties() const;
  bool has_both_zeros() const;

  // Copies the row, part by part, and gives where each part starts, and the end. Within a part the elements keep their
  // order, and NaNs are in the last. `origins` may be null. With `places`, parts are small only around those.
  std::vector<std::int64_t> copy_to(std::byte* out, std::int64_t* origins,
                                    std::span<const std::int64_t> places = {}) const;

 private:
  std::vector<std::int64_t> ranks_of_limits(std::span<const std::int64_t> places) const;

  DType dtype_;
  const std::byte* row_;
  std::int64_t length_;
  int threads_;
  std::int64_t samples_;
  std::vector<std::byte> sample_;
};

// Of a sorted row of any dtype.
bool has_both_zeros(DType dtype, const std::byte* sorted, std::int64_t length);

}  // namespace omnum::cpu
