// One reduction's running result over a sequence of tiles.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "backends/cpu/interpreter/running_sum.h"
#include "backends/cpu/interpreter/tiling.h"
#include "backends/cpu/loops.h"

namespace omnum::cpu {

// The running result lives in `state`, which has `state_bytes()`; `seen` counts the tiles or parts taken before.
// A sum or a product of floats must be given its elements in order.
class Reducer {
 public:
  // Tiles of `form` and dtype `from` are reduced along `along`. Each result has `length` elements.
  Reducer(Reduction reduction, DType from, DType to, Form form, Form along, TileSize largest,
          std::int64_t length);

  std::size_t state_bytes() const { return spare_ + spare_bytes_; }
  // After `finish`, this much from the start of a state is all that `merge` needs.
  std::size_t partial_bytes() const { return partial_bytes_; }
  // Where in a state the result is, after `finish`.
  std::size_t result_offset() const { return gives_position(reduction_) ? values_bytes_ : 0; }

  // Begins on so many of the elements: all, or a part.
  void start(std::byte* state, std::int64_t length) const;
  // `position` is the tile's first index along the reduced axis.
  void absorb(std::byte* state, std::int64_t seen, const void* tile, TileSize size,
              std::int64_t position) const;
  void merge(std::byte* state, std::int64_t seen, const std::byte* partial, std::int64_t length,
             TileSize size) const;
  void finish(std::byte* state, TileSize size) const;
  // All of those, for a tile that holds every element of its results.
  void reduce(std::byte* state, const void* tile, TileSize size) const;

 private:
  bool is_horizontal() const { return (along_ & kByCol) != 0 || (along_ != 0 && form_ == along_); }
  Leaders leaders(std::byte* state) const;
  void combine(std::byte* into, const void* values, std::int64_t count, bool carry) const;
  void absorb_rows(std::byte* state, const std::byte* rows, std::int64_t count, std::int64_t width,
                   bool carry) const;

  Reduction reduction_;
  Form form_, along_;
  bool ordered_;
  std::int64_t length_, element_bytes_;
  std::size_t values_bytes_, partial_bytes_, spare_, spare_bytes_;
  Fold fold_ = nullptr;
  Loop combine_ = nullptr;
  Searches search_{};
  Move transpose_ = nullptr;
  // For a sum of floats.
  std::optional<RunningSum> sum_;
  Loop add_uniform_ = nullptr;
};

}  // namespace omnum::cpu
