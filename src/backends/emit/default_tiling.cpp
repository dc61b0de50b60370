// The tilings that serve before any tuning.
#include <algorithm>
#include <bit>

#include "backends/emit/tiling.h"

namespace omnum::emit {
namespace {

struct Shape {
  std::int64_t matrices, m, n, k;
  DType dtype;

  std::int64_t blocks(Tile block) const { return matrices * divide_up(m, block.m) * divide_up(n, block.n); }
};

// The largest block of a kind of GPU, for elements of four bytes. These follow from the sizes of each kind's register
// file and local memory, and have not been timed on a card.
struct GpuKind {
  Tile registers;
  int depth;
  bool prefetch;
};

GpuKind kind_for(Architecture architecture) {
  switch (architecture) {
    // Four waves of 32 at 256 registers each fit a SIMD, which hides the latency of local memory.
    case Architecture::Nvidia:
    case Architecture::Rdna: return {{8, 8}, 8, true};
    // A SIMD holds two waves of 64 only below 128 registers, and more only below 84.
    case Architecture::Gcn: return {{8, 8}, 8, false};
    // At 16 lanes, a work-item has 64 registers.
    case Architecture::Intel: return {{4, 8}, 16, false};
    default: return {{4, 4}, 16, false};
  }
}

int lanes_for(DType dtype, int bytes, int most) {
  return kind_of(dtype) == kComplex
             ? 1
             : static_cast<int>(std::clamp<std::int64_t>(bytes / size_of(dtype), 1, most));
}

// A part of k should be long enough to repay the trip of its result through memory.
int split_for(const Shape& shape, Tile block, std::int64_t wanted_groups) {
  constexpr std::int64_t kLeastPart = 256;
  constexpr std::int64_t kMostParts = 256;
  return static_cast<int>(std::clamp<std::int64_t>(
      std::min(wanted_groups / shape.blocks(block), shape.k / kLeastPart), 1, kMostParts));
}

Tiling for_gpu(const Shape& shape, const Target& target) {
  auto [registers, depth, prefetch] = kind_for(target.architecture);
  const std::int64_t words = divide_up(size_of(shape.dtype), 4);
  if (words > 1) registers = {4, words > 2 || registers.area() < 64 ? 2 : 4}, depth = 8;
  // A small integer has a register to itself, and its arithmetic needs more to widen it.
  if (size_of(shape.dtype) < 4) registers = {4, 4};

  Tile group{16, 16};
  while (group.area() > target.group_size) (group.m >= group.n ? group.m : group.n) /= 2;
  const auto block = [&] { return Tile{group.m * registers.m, group.n * registers.n}; };
  // Smaller blocks, if the large ones would leave units idle, and then if half of each would be empty.
  if (shape.blocks(block()) < target.units) registers = {4, std::min(registers.n, 4)};
  const auto narrow = [&](std::int64_t extent, int& each, int& items) {
    while (each * items >= 2 * extent && (each > 2 || group.area() > 64)) (each > 2 ? each : items) /= 2;
  };
  narrow(shape.m, registers.m, group.m);
  narrow(shape.n, registers.n, group.n);

  const int vector = lanes_for(shape.dtype, 16, std::min(registers.n, 4));
  return {.block = block(),
          .group = group,
          .registers = registers,
          .depth = depth,
          .vector = vector,
          .load = lanes_for(shape.dtype, 16, 4),
          .stages_a = true,
          .stages_b = true,
          .padding = vector,
          .prefetch = prefetch,
          .unroll = words > 1 ? 2 : depth,
          .split = split_for(shape, block(), 2 * target.units)};
}

// Twelve of sixteen vector registers hold sums. A panel of b stays in the L1 cache while the rows of a pass by.
Tiling for_cpu(const Shape& shape, const Target& target) {
  const int vector = lanes_for(shape.dtype, target.vector_bytes, 16);
  Tiling tiling{.registers = {kind_of(shape.dtype) == kComplex ? 2 : 6, 2 * vector},
                .depth = 256,
                .vector = vector,
                .load = vector,
                .stages_b = true,
                .unroll = 2};
  // Three sizes, since each is a compilation.
  for (const int side : {192, 96, 24}) {
    tiling.block = {side, static_cast<int>(divide_up(side, tiling.registers.n)) * tiling.registers.n};
    if (shape.blocks(tiling.block) >= 4 * target.units && 2 * std::max(shape.m, shape.n) > side) break;
  }
  // Packing a pays where each row is used many times, and both slabs fit the L2 cache.
  tiling.stages_a =
      std::min<std::int64_t>(tiling.block.n, shape.n) >= 192 && target.most_local_bytes >= 256 << 10;
  tiling.split = split_for(shape, tiling.block, 2 * target.units);
  return tiling;
}

}  // namespace

Tiling default_tiling(const MatrixProduct& product, const Target& target) {
  const Shape shape{product.matrices(), product.m(), product.n(), product.k(), product.dtype};
  Tiling tiling = target.is_serial ? for_cpu(shape, target) : for_gpu(shape, target);
  while (tiling.depth > 1 && !limit_passed(tiling, product.dtype, target).empty()) tiling.depth /= 2;
  tiling.unroll = std::min(tiling.unroll, tiling.depth);
  return tiling;
}

}  // namespace omnum::emit
