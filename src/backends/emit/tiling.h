// How a matrix product is cut up: all that the tuner may choose of its kernel.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "backends/emit/target.h"
#include "ir/kernel.h"

namespace omnum::emit {

struct Tile {
  int m = 1, n = 1;

  std::int64_t area() const { return std::int64_t{m} * n; }
  bool operator==(const Tile&) const = default;
};

// A group of work-items computes a block of the result, and each work-item a tile of registers. Where the group's
// tiles together are less than the block, it covers the block in turns: so a CPU's group is one work-item.
struct Tiling {
  Tile block, group, registers;
  int depth = 1;                            // of a step along k
  int vector = 1;                           // the lanes of the arithmetic, which lie along n
  int load = 1;                             // the most lanes of a load that is staged
  bool stages_a = false, stages_b = false;  // in local memory
  int padding = 0;                          // after each line of local memory
  bool prefetch = false;                    // the next step is loaded into registers during this one
  int unroll = 1;
  int split = 1;  // so many groups share the k of one block, and a second kernel adds up their results

  // What the group covers in one turn.
  Tile panel() const { return {group.m * registers.m, group.n * registers.n}; }
  bool takes_turns() const { return panel() != block; }
  bool operator==(const Tiling&) const = default;
};

inline constexpr int kLargestBlock = 1024;

// "block=128x128 group=16x16 registers=8x8 depth=8 vector=4 load=4 staging=ab padding=4 prefetch=1 unroll=8 split=1"
// Users' files hold this text, so a new field needs a default that leaves the meaning of the old ones alone.
std::string to_string(const Tiling& tiling);
// Throws InvalidArgument if a field is missing or unknown, or the tiling makes no sense on any device.
Tiling parse_tiling(std::string_view text);

// Which limit of the device it passes. Empty if none.
std::string limit_passed(const Tiling& tiling, DType dtype, const Target& target);

// What serves before any tuning. It is within the device's limits.
Tiling default_tiling(const MatrixProduct& product, const Target& target);

}  // namespace omnum::emit
