// Float sums whose elements arrive in order, in pieces of any length, and are added as the SumTree says.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/interpreter/sum_tree.h"
#include "backends/cpu/loops.h"
#include "ir/layout.h"

namespace omnum::cpu {

constexpr std::size_t whole_lines(std::size_t bytes) { return (bytes + 63) / 64 * 64; }

// Several sums of one length run side by side, as columns. All that changes is in `state`, which has `state_bytes()`.
class RunningSum {
 public:
  RunningSum(DType dtype, std::int64_t most_columns, std::int64_t most_length);

  std::size_t state_bytes() const;

  void start(std::byte* state, std::int64_t length) const;
  // Takes the next `count` packed rows. After the last, the sums are at the start of the state.
  void add_rows(std::byte* state, const std::byte* rows, std::int64_t count, std::int64_t width) const;
  // Takes the sums of the next `length` rows, which are a whole subtree.
  void add_subtree(std::byte* state, const std::byte* sums, std::int64_t length, std::int64_t width) const;

 private:
  struct Cursor;

  Cursor& cursor(std::byte* state) const;
  void descend(Cursor& at, std::int64_t most) const;
  void ascend(std::byte* state, std::int64_t width) const;

  SumTree tree_;
  std::int64_t element_bytes_;
  // The state has the lanes, then a row for each level of the tree, then the cursor.
  std::size_t row_bytes_, lanes_bytes_, cursor_offset_;
  Fold fold_;
  LeafSum leaf_sum_;
  Loop add_;
};

// One of `parts` subtrees that make up a sum. That is a power of two, and each part is longer than a leaf.
Range subtree(SumTree tree, std::int64_t length, std::int64_t parts, std::int64_t part);

}  // namespace omnum::cpu
