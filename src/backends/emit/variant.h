// What a kernel's source is specialised for.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backends/emit/target.h"
#include "backends/emit/tiling.h"
#include "ir/kernel.h"

namespace omnum::emit {

inline constexpr int kTileSide = 32;
// A marching work-item goes through so many indices of the outermost axis.
inline constexpr int kMarch = 4;

// A product of so few floats is taken in NumPy's order. Longer ones are split, and scaled: see operations.cl.
inline constexpr std::int64_t kLongestOrderedProduct = 32;

// The dtype of a reduction's partial results.
inline DType partial_dtype(Reduction reduction, DType dtype, bool scales) {
  if (!scales || !keeps_order(reduction, dtype)) return dtype;
  return dtype == DType::F32 ? DType::C64 : DType::C128;
}

// How a routine is done.
struct Algorithm {
  enum Kind : std::uint8_t {
    Plain,   // with no local memory
    Tiles,   // a group passes one tile at a time through local memory
    Radix,   // a sort of rows that are longer than a tile
    Bins,    // a scatter combines in local memory first
    Select,  // a search for some places of sorted rows
    Held,    // a transform's tile is in registers
  };

  Kind kind = Plain;
  int each = 1;  // of a tile's elements, for one work-item
  std::int64_t local_bytes = 0;
  bool has_wide_atomics = false, has_float_atomics = false;

  bool operator==(const Algorithm&) const = default;
};

// A thin nest in another's launch, whose code serves any strides.
struct Rider {
  Kernel kernel;
  int rank = 0;
  bool starts_stage = false;

  bool operator==(const Rider&) const = default;
};

// All that the source depends on besides the kernel. Sizes, offsets and most strides are not part of it.
struct Variant {
  enum Family : std::uint8_t {
    Map,        // a work-item has one vector
    Transpose,  // a group has one tile, and loads that cross it pass through local memory
    Reduce,     // a team of work-items has one result, or one vector of results
    Product,    // a group has one block of a matrix product
    Opaque,     // a routine
  };

  Family family = Map;
  int rank = 0;
  int group_size = 1;
  int lanes = 1;
  std::size_t along = 0;   // the axis of the lanes, or of a tile's rows
  std::size_t across = 0;  // the tile's other axis
  bool wide = false;       // indices have 64 bits
  bool aligned = false;    // so is each vector of unit stride
  bool peels = false;      // a row's first vector is cut short, so that the last store's others are aligned
  bool scales = false;     // products of floats are split
  bool teams = false;      // a team may have more than one member
  bool has_table = false;  // see Launch
  bool spills = false;     // the parameters are too many, and come in a buffer
  // For each access: the axes along which it may move, and those of `along` and `across` on which its stride is 1.
  std::vector<Axes> moves, units;
  // If the nest marches, for each access: the one that reads now what it will read at the next outermost index, or -1.
  std::vector<int> ahead;
  // A product's, whose accesses are a, b and out, and whose axes are their rows and columns. It has a bit for each
  // whose vectors may be moved whole.
  Tiling tiling;
  unsigned whole = 0;
  Algorithm algorithm;
  // Of the other nests in the launch: see party.h.
  int follower_rank = 0;
  std::vector<Rider> riders;
  bool is_chain = false;

  bool marches() const { return !ahead.empty(); }
  bool has_scratch() const { return family == Reduce || family == Opaque; }
  bool operator==(const Variant&) const = default;
};

// What a kernel does with an access. An index has no buffer.
struct AccessUse {
  DType dtype = DType::I64;
  bool in_memory = false;
  bool written = false;
};
std::vector<AccessUse> access_uses(const Kernel& kernel);

// `starts` gives the byte at which each buffer begins within its allocation.
Variant choose_variant(const Kernel& kernel, const KernelArguments& arguments,
                       std::span<const std::int64_t> starts, const Target& target);

}  // namespace omnum::emit
