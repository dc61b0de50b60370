#include "backends/cpu/interpreter/reducer.h"

#include <cstring>

namespace omnum::cpu {

Reducer::Reducer(Reduction reduction, DType from, DType to, Form form, Form along, TileSize largest,
                 std::int64_t length)
    : reduction_(reduction),
      form_(form),
      along_(along),
      ordered_(keeps_order(reduction, to)),
      length_(length),
      element_bytes_(size_of(gives_position(reduction) ? from : to)),
      values_bytes_(whole_lines(largest.count(form & ~along) * element_bytes_)),
      partial_bytes_(values_bytes_),
      spare_(values_bytes_),
      spare_bytes_(along == kByRow ? whole_lines(largest.count(form) * element_bytes_) : 0) {
  const std::int64_t results = largest.count(form & ~along);
  if (gives_position(reduction)) {
    search_ = loops().search(reduction, from);
    transpose_ = loops().gather(from);
    spare_ = partial_bytes_ += whole_lines(results * sizeof(std::int64_t));
    return;
  }
  fold_ = loops().fold(reduction, from, to);
  combine_ = loops().elementwise(combining_op(reduction), to, 0);
  if (!is_float_sum(reduction, to)) return;
  spare_ = sum_.emplace(to, results, length).state_bytes();
  spare_bytes_ = is_horizontal() && results > 1 && largest.count(along) < length
                     ? whole_lines(largest.count(form) * element_bytes_)
                     : 0;
  transpose_ = loops().gather(to);
  add_uniform_ = loops().elementwise(Op::Add, to, 2);
}

Leaders Reducer::leaders(std::byte* state) const {
  return {state, reinterpret_cast<std::int64_t*>(state + values_bytes_)};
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
  // Each halving is one long loop, however narrow the rows are.
  for (std::byte* spare = state + spare_; count > 1 && !ordered_; rows = spare) {
    const std::int64_t pairs = count / 2;
    count -= pairs;
    if (count > pairs && rows != spare)
      std::memcpy(spare + pairs * row_bytes, rows + pairs * row_bytes, row_bytes);
    combine_(spare, rows, rows + count * row_bytes, nullptr, pairs * width);
  }
  for (std::int64_t r = 0; r < count; ++r) combine(state, rows + r * row_bytes, width, carry || r > 0);
}

void Reducer::start(std::byte* state, std::int64_t length) const {
  if (sum_) sum_->start(state, length);
}

void Reducer::absorb(std::byte* state, std::int64_t seen, const void* tile, TileSize size,
                     std::int64_t position) const {
  const std::int64_t results = size.count(form_ & ~along_);
  const std::int64_t each = size.count(along_);
  const bool carry = seen > 0;
  const auto* rows = static_cast<const std::byte*>(tile);
  if (sum_) {
    const bool is_crosswise = is_horizontal() && results > 1;
    if (is_crosswise) transpose_(state + spare_, tile, {each, results, 1, each});
    sum_->add_rows(state, is_crosswise ? state + spare_ : rows, each, results);
  } else if (!gives_position(reduction_)) {
    is_horizontal() ? fold_(state, tile, results, each, carry)
                    : absorb_rows(state, rows, each, results, carry);
  } else if (is_horizontal()) {
    search_.along_rows(leaders(state), tile, results, each, position, carry);
  } else if (results < each && along_ == kByRow) {
    // A few long columns are searched as rows.
    transpose_(state + spare_, tile, {results, each, 1, results});
    search_.along_rows(leaders(state), state + spare_, results, each, position, carry);
  } else {
    for (std::int64_t r = 0; r < each; ++r) {
      search_.across(leaders(state), rows + r * results * element_bytes_, nullptr, position + r, results,
                     carry || r > 0);
    }
  }
}

void Reducer::merge(std::byte* state, std::int64_t seen, const std::byte* partial, std::int64_t length,
                    TileSize size) const {
  const std::int64_t results = size.count(form_ & ~along_);
  if (sum_) return sum_->add_subtree(state, partial, length, results);
  if (!gives_position(reduction_)) return combine(state, partial, results, seen > 0);
  const auto* positions = reinterpret_cast<const std::int64_t*>(partial + values_bytes_);
  search_.across(leaders(state), partial, positions, 0, results, seen > 0);
}

void Reducer::finish(std::byte* state, TileSize size) const {
  // A sum starts from +0, so it is never -0.
  const Scalar zero{};
  if (sum_) add_uniform_(state, state, zero.data(), nullptr, size.count(form_ & ~along_));
}

void Reducer::reduce(std::byte* state, const void* tile, TileSize size) const {
  if (sum_ && is_horizontal()) {
    fold_(state, tile, size.count(form_ & ~along_), length_, false);
  } else {
    start(state, length_);
    absorb(state, 0, tile, size, 0);
  }
  finish(state, size);
}

}  // namespace omnum::cpu
