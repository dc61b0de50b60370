#include "backends/cpu/interpreter/running_sum.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace omnum::cpu {

// The path from the root of the tree to the node that the next row belongs to.
struct RunningSum::Cursor {
  std::int64_t length, taken;  // of that node
  std::size_t depth;
  // For each level, the length of the second half, or 0 once it has begun. The first half's sums are then in the state.
  std::array<std::int64_t, 64> second_halves;
  // Of a single column, the elements so far of a leaf that comes in pieces.
  alignas(64) std::array<std::byte, SumTree::of(false).longest_leaf() * sizeof(double)> leaf;
};

RunningSum::RunningSum(DType dtype, std::int64_t most_columns, std::int64_t most_length)
    : tree_(SumTree::of(kind_of(dtype) == kComplex)),
      element_bytes_(size_of(dtype)),
      row_bytes_(whole_lines(most_columns * element_bytes_)),
      lanes_bytes_(most_length < tree_.lanes ? row_bytes_
                                             : whole_lines(tree_.lanes * most_columns * element_bytes_)),
      cursor_offset_(lanes_bytes_),
      fold_(loops().fold(Reduction::Sum, dtype, dtype)),
      leaf_sum_(loops().leaf_sum(dtype)),
      add_(loops().elementwise(Op::Add, dtype, 0)) {
  // Rounding a half down to whole lanes leaves the other longer, by less than the lanes.
  for (std::int64_t length = most_length; length > tree_.longest_leaf(); length = length / 2 + tree_.lanes)
    cursor_offset_ += row_bytes_;
}

std::size_t RunningSum::state_bytes() const { return cursor_offset_ + whole_lines(sizeof(Cursor)); }

RunningSum::Cursor& RunningSum::cursor(std::byte* state) const {
  return *reinterpret_cast<Cursor*>(state + cursor_offset_);
}

void RunningSum::start(std::byte* state, std::int64_t length) const {
  Cursor& at = cursor(state);
  at.length = length;
  at.taken = 0;
  at.depth = 0;
}

// Goes down to a leaf, or to a node of at most so many rows.
void RunningSum::descend(Cursor& at, std::int64_t most) const {
  while (at.length > std::max(most, tree_.longest_leaf())) {
    const std::int64_t half = tree_.first_half(at.length);
    at.second_halves[at.depth++] = at.length - half;
    at.length = half;
  }
}

// The node is complete, and its sums are at the start of the state. Goes on to the next one.
void RunningSum::ascend(std::byte* state, std::int64_t width) const {
  Cursor& at = cursor(state);
  for (at.taken = 0; at.depth > 0; --at.depth) {
    std::byte* const first_half = state + lanes_bytes_ + (at.depth - 1) * row_bytes_;
    if (at.length = std::exchange(at.second_halves[at.depth - 1], 0); at.length != 0) {
      std::memcpy(first_half, state, width * element_bytes_);
      return;
    }
    add_(state, first_half, state, nullptr, width);
  }
}

void RunningSum::add_rows(std::byte* state, const std::byte* rows, std::int64_t count,
                          std::int64_t width) const {
  Cursor& at = cursor(state);
  while (count > 0) {
    // A single column is contiguous, so one call can add up a whole subtree of it.
    descend(at, width == 1 ? count : 0);
    const std::int64_t taken = std::min(count, at.length - at.taken);
    if (width > 1) {
      leaf_sum_(state, rows, {at.taken, taken, at.length}, width);
    } else if (taken == at.length) {
      fold_(state, rows, 1, taken, false);
    } else {
      std::memcpy(at.leaf.data() + at.taken * element_bytes_, rows, taken * element_bytes_);
      if (at.taken + taken == at.length) fold_(state, at.leaf.data(), 1, at.length, false);
    }
    rows += taken * width * element_bytes_;
    count -= taken;
    at.taken += taken;
    if (at.taken == at.length) ascend(state, width);
  }
}

void RunningSum::add_subtree(std::byte* state, const std::byte* sums, std::int64_t length,
                             std::int64_t width) const {
  descend(cursor(state), length);
  std::memcpy(state, sums, width * element_bytes_);
  ascend(state, width);
}

Range subtree(SumTree tree, std::int64_t length, std::int64_t parts, std::int64_t part) {
  Range range{0, length};
  while ((parts /= 2) > 0)
    ((part & parts) != 0 ? range.begin : range.end) = range.begin + tree.first_half(range.end - range.begin);
  return range;
}

}  // namespace omnum::cpu
