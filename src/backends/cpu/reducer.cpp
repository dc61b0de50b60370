#include "backends/cpu/reducer.h"

#include <cstring>

namespace omnum::cpu {
namespace {

// Each level of the cascade adds up this many of the level below. The count of tiles, written in this
// base, says how many each level holds.
constexpr std::int64_t kRadix = 4;

}  // namespace

Reducer::Reducer(Reduction reduction, DType from, DType to, Form form, Form along, TileSize largest,
                 std::int64_t most_tiles)
    : reduction_(reduction),
      form_(form),
      along_(along),
      cascades_(reduction == Reduction::Sum && is_inexact(to)),
      ordered_(keeps_order(reduction, to)),
      element_bytes_(size_of(gives_position(reduction) ? from : to)),
      level_bytes_(whole_lines(largest.count(form & ~along) * element_bytes_)),
      partial_bytes_(level_bytes_),
      spare_(level_bytes_),
      spare_bytes_(along == kByRow ? whole_lines(largest.count(form) * element_bytes_) : 0) {
  if (gives_position(reduction)) {
    search_ = loops().search(reduction, from);
    spare_ = partial_bytes_ += whole_lines(largest.count(form & ~along) * sizeof(std::int64_t));
    return;
  }
  fold_ = loops().fold(reduction, from, to);
  combine_ = loops().elementwise(combining_op(reduction), to, 0);
  if (!cascades_) return;
  add_uniform_ = loops().elementwise(Op::Add, to, 2);
  for (; most_tiles >= kRadix; most_tiles /= kRadix) spare_ += level_bytes_;
}

bool Reducer::carries(std::int64_t seen) const { return (cascades_ ? seen % kRadix : seen) != 0; }

Leaders Reducer::leaders(std::byte* state) const {
  return {state, reinterpret_cast<std::int64_t*>(state + level_bytes_)};
}

void Reducer::combine(std::byte* into, const void* values, std::int64_t count, bool carry) const {
  if (carry) {
    combine_(into, into, values, nullptr, count);
  } else {
    std::memcpy(into, values, count * element_bytes_);
  }
}

void Reducer::absorb_rows(std::byte* state, const std::byte* rows, std::int64_t count, std::int64_t width,
                          bool carry) const {
  const std::int64_t row_bytes = width * element_bytes_;
  // Halving is pairwise, and each step is one long loop however narrow the rows are.
  for (std::byte* spare = state + spare_; count > 1 && !ordered_; rows = spare) {
    const std::int64_t pairs = count / 2;
    count -= pairs;
    if (count > pairs && rows != spare)
      std::memcpy(spare + pairs * row_bytes, rows + pairs * row_bytes, row_bytes);
    combine_(spare, rows, rows + count * row_bytes, nullptr, pairs * width);
  }
  for (std::int64_t r = 0; r < count; ++r) combine(state, rows + r * row_bytes, width, carry || r > 0);
}

void Reducer::cascade(std::byte* state, std::int64_t total, std::int64_t count) const {
  if (!cascades_) return;
  for (std::byte* level = state; total % kRadix == 0; level += level_bytes_) {
    total /= kRadix;
    combine(level + level_bytes_, level, count, carries(total - 1));
  }
}

void Reducer::absorb(std::byte* state, std::int64_t seen, const void* tile, TileSize size,
                     std::int64_t position) const {
  const std::int64_t results = size.count(form_ & ~along_);
  const std::int64_t each = size.count(along_);
  const bool horizontal = (along_ & kByCol) != 0 || (along_ != 0 && form_ == along_);
  const bool carry = carries(seen);
  const auto* rows = static_cast<const std::byte*>(tile);
  if (!gives_position(reduction_)) {
    horizontal ? fold_(state, tile, results, each, carry) : absorb_rows(state, rows, each, results, carry);
    cascade(state, seen + 1, results);
  } else if (horizontal) {
    search_.along_rows(leaders(state), tile, results, each, position, carry);
  } else {
    for (std::int64_t r = 0; r < each; ++r) {
      search_.across(leaders(state), rows + r * results * element_bytes_, nullptr, position + r, results,
                     carry || r > 0);
    }
  }
}

void Reducer::merge(std::byte* state, std::int64_t seen, const std::byte* partial, TileSize size) const {
  const std::int64_t results = size.count(form_ & ~along_);
  if (gives_position(reduction_)) {
    const auto* positions = reinterpret_cast<const std::int64_t*>(partial + level_bytes_);
    search_.across(leaders(state), partial, positions, 0, results, carries(seen));
    return;
  }
  combine(state, partial, results, carries(seen));
  cascade(state, seen + 1, results);
}

void Reducer::finish(std::byte* state, std::int64_t seen, TileSize size) const {
  if (!cascades_) return;
  const std::int64_t results = size.count(form_ & ~along_);
  bool carry = carries(seen);
  for (const std::byte* level = state + level_bytes_; (seen /= kRadix) > 0; level += level_bytes_) {
    if (!carries(seen)) continue;
    combine(state, level, results, carry);
    carry = true;
  }
  // A sum starts from +0, so it is never -0.
  const Scalar zero{};
  add_uniform_(state, state, zero.data(), nullptr, results);
}

}  // namespace omnum::cpu
