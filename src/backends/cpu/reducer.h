// One reduction's running result over a sequence of tiles.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/loops.h"
#include "backends/cpu/tiling.h"

namespace omnum::cpu {

// The running result lives in `state`, which has `state_bytes()`; `seen` counts the tiles taken before.
// Float sums go through a cascade of partial sums, so their error grows with the logarithm of the count.
class Reducer {
 public:
  // Tiles of `form` and dtype `from` are reduced along `along`; there will be at most `most_tiles`.
  Reducer(Reduction reduction, DType from, DType to, Form form, Form along, TileSize largest,
          std::int64_t most_tiles);

  std::size_t state_bytes() const { return spare_ + spare_bytes_; }
  // After `finish`, this much from the start of a state is all that `merge` needs.
  std::size_t partial_bytes() const { return partial_bytes_; }
  // Where in a state the result is, after `finish`.
  std::size_t result_offset() const { return gives_position(reduction_) ? level_bytes_ : 0; }

  // `position` is the tile's first index along the reduced axis.
  void absorb(std::byte* state, std::int64_t seen, const void* tile, TileSize size,
              std::int64_t position) const;
  void merge(std::byte* state, std::int64_t seen, const std::byte* partial, TileSize size) const;
  void finish(std::byte* state, std::int64_t seen, TileSize size) const;

 private:
  bool carries(std::int64_t seen) const;
  Leaders leaders(std::byte* state) const;
  void combine(std::byte* into, const void* values, std::int64_t count, bool carry) const;
  void absorb_rows(std::byte* state, const std::byte* rows, std::int64_t count, std::int64_t width,
                   bool carry) const;
  void cascade(std::byte* state, std::int64_t total, std::int64_t count) const;

  Reduction reduction_;
  Form form_, along_;
  bool cascades_, ordered_;
  std::int64_t element_bytes_;
  std::size_t level_bytes_, partial_bytes_, spare_, spare_bytes_;
  Fold fold_ = nullptr;
  Loop combine_ = nullptr;
  Loop add_uniform_ = nullptr;
  Searches search_{};
};

constexpr std::size_t whole_lines(std::size_t bytes) { return (bytes + 63) / 64 * 64; }

}  // namespace omnum::cpu
