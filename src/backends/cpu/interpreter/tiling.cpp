#include "backends/cpu/interpreter/tiling.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "ir/error.h"
#include "runtime/settings.h"

namespace omnum::cpu {
namespace {

// From this length on, a row is worked on where it lies; shorter ones are packed several to a tile.
constexpr std::int64_t kLongRowBytes = 768;
// A tile with fewer elements spends its time on calls.
constexpr std::int64_t kTinyTile = 96;
// The side of a transposing tile: whole cache lines both ways, and the square fits the L2 cache.
constexpr std::int64_t kTransposeSide = 128;
// The bytes that it reads in a row: an eighth quicker than 256, as the prefetcher has time to start.
constexpr std::int64_t kTransposeRun = 1024;
constexpr std::int64_t kCachedBytes = 32 << 10;
constexpr std::int64_t kUncachedBytes = 16 << 20;
// A copy keeps nothing in the cache, and is quicker by many pages at once.
constexpr std::int64_t kCopyBytes = 128 << 10;
// So many bytes of a plain sum make 16 rows of a few thousand columns, and took a third less time than 24 KB.
constexpr std::int64_t kSumBytes = 256 << 10;
// Finding its ports takes a compiled loop some 50 nanoseconds, a fiftieth of the time for so many bytes of one.
constexpr std::int64_t kCompiledBytes = 64 << 10;
constexpr std::int64_t kTilesPerThread = 4;

// At most `limit`, and as even as whole vectors allow: a short last tile wastes its calls.
std::int64_t even_step(std::int64_t extent, std::int64_t limit) {
  if (extent <= limit + limit / 4) return extent;
  const std::int64_t step = divide_up(extent, divide_up(extent, limit));
  return limit < 64 ? step : divide_up(step, 64) * 64;
}

// False if tiles of these two axes would bring a reduction its elements out of order, where that counts.
bool suits_order(const CpuProgram& program, std::size_t row_axis, std::size_t col_axis, bool has_whole_rows) {
  const Axes reduced = program.kernel.reduced;
  if (!program.rounds_by_order || !has_axis(reduced, row_axis)) return true;
  if (has_axis(reduced, col_axis) && !has_whole_rows) return false;
  return (reduced & ~axis_bit(col_axis) & ~all_axes(row_axis + 1)) == 0;
}

// The axis along which some large access is dense while it jumps along the columns.
std::size_t crossing_axis(const CpuProgram& program, const KernelArguments& arguments, std::size_t col_axis) {
  for (const Access& access : arguments.accesses) {
    if (footprint(access, arguments.extents, DType::U8) * program.widest_element < kCachedBytes) continue;
    std::size_t densest = col_axis;
    for (std::size_t axis = 0; axis < access.strides.size(); ++axis) {
      const std::int64_t stride = std::abs(access.strides[axis]);
      if (stride != 0 && stride < std::abs(access.strides[densest])) densest = axis;
    }
    if (densest != col_axis && suits_order(program, densest, col_axis, false)) return densest;
  }
  return Tiling::kNoAxis;
}

// The next axis out, unless that too is so short that a longer one further out serves better.
std::size_t packing_axis(const CpuProgram& program, const Dims& extents, std::size_t col_axis) {
  std::size_t best = Tiling::kNoAxis;
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    if (axis == col_axis || !suits_order(program, axis, col_axis, true)) continue;
    if (best == Tiling::kNoAxis || extents[axis] > extents[best]) best = axis;
    if (extents[best] * extents[col_axis] >= kTinyTile) break;
  }
  return best;
}

std::int64_t compiled_budget(const CpuProgram& program, const Dims& extents, std::int64_t scratch_bytes) {
  const std::int64_t in_cache = kTileBytes / std::max<std::int64_t>(scratch_bytes, 1);
  const std::int64_t largest = kCompiledBytes / program.widest_element;
  const std::int64_t shared =
      std::max(product(extents) / (kTilesPerThread * settings().threads), largest / 2);
  return std::max(std::min({scratch_bytes > 0 ? in_cache : largest, largest, shared}) / 64 * 64,
                  program.tile_elements);
}

std::int64_t tile_budget(const CpuProgram& program, const KernelArguments& arguments) {
  const Kernel& kernel = program.kernel;
  const auto is_dense = [](const Access& access) {
    return access.strides.size() == 1 && access.strides[0] == 1;
  };
  if (kernel.code.size() == 1 && kernel.code[0].code == Code::Load &&
      std::ranges::all_of(arguments.accesses, is_dense))
    return kCopyBytes / program.widest_element;
  // The hardware fetches only so far ahead, so smaller tiles overlap more of their arithmetic with that: a tenth less
  // time on a stencil.
  const bool waits_for_memory = kernel.reduced == 0 && program.widest_element >= 4 &&
                                program.tile_elements >= 512 &&
                                product(arguments.extents) >= kUncachedBytes / program.widest_element;
  return waits_for_memory ? program.tile_elements / 128 * 64 : program.tile_elements;
}

// Then several rows to a tile cost no copy, and share one call of the reducer.
bool reduces_dense_rows(const CpuProgram& program, const KernelArguments& arguments, std::size_t col_axis) {
  const Axes reduced = program.kernel.reduced;
  if (col_axis == 0 || has_axis(reduced, col_axis) || !has_axis(reduced, col_axis - 1)) return false;
  return std::ranges::all_of(arguments.accesses, [&](const Access& access) {
    const std::int64_t by_row = access.strides[col_axis - 1];
    return by_row == 0 || (by_row == arguments.extents[col_axis] && access.strides[col_axis] == 1);
  });
}

// A sum of stored, contiguous elements needs no scratch memory, and adds in registers as much as it is given at once.
bool is_plain_sum(const CpuProgram& program, const KernelArguments& arguments) {
  const std::vector<Instruction>& code = program.kernel.code;
  return program.tree && code.size() >= 2 && code[0].code == Code::Load && code[1].code == Code::Reduce &&
         std::ranges::count(code, Code::Load, &Instruction::code) == 1 &&
         is_c_contiguous({0, arguments.extents, arguments.accesses[code[0].slot].strides});
}

void choose_tile(Tiling& tiling, const CpuProgram& program, const KernelArguments& arguments, bool staged,
                 const TileRequest& request) {
  const Dims& extents = arguments.extents;
  std::int64_t budget = request.scratch_bytes ? compiled_budget(program, extents, *request.scratch_bytes)
                                              : tile_budget(program, arguments);
  tiling.col_axis = staged ? std::countr_zero(program.kernel.reduced) : extents.size() - 1;
  const std::int64_t length = extents[tiling.col_axis];
  const bool long_rows = length * program.widest_element >= kLongRowBytes;
  if (!staged && length > kTransposeSide / 8) {
    tiling.row_axis = crossing_axis(program, arguments, tiling.col_axis);
  }
  if (tiling.row_axis != Tiling::kNoAxis) {
    tiling.size.rows = even_step(extents[tiling.row_axis],
                                 std::min(kTransposeRun / program.widest_element, 2 * kTransposeSide));
    tiling.size.cols = even_step(length, std::max(kTransposeSide, budget / tiling.size.rows));
    return;
  }
  const bool has_long_tiles = !staged && is_plain_sum(program, arguments);
  const bool sums_rows = has_axis(program.kernel.reduced, tiling.col_axis);
  if (has_long_tiles &&
      (sums_rows ? long_rows : reduces_dense_rows(program, arguments, tiling.col_axis) && length <= budget))
    budget = kSumBytes / program.widest_element;
  tiling.size.cols = staged || !long_rows ? length : even_step(length, budget);
  // Rows of different results would have to be transposed for a reducer that takes them piecemeal.
  const Axes reduced = program.kernel.reduced;
  const bool packs = request.packs_long_rows && (reduced == 0 || reduced == axis_bit(tiling.col_axis) ||
                                                 reduced == all_axes(extents.size()));
  if (budget / length < 2 ||
      (long_rows && !packs && !reduces_dense_rows(program, arguments, tiling.col_axis)))
    return;
  tiling.row_axis = packing_axis(program, extents, tiling.col_axis);
  if (tiling.row_axis != Tiling::kNoAxis)
    tiling.size.rows = even_step(extents[tiling.row_axis], budget / length);
}

}  // namespace

std::int64_t tile_count(const std::vector<Level>& levels) {
  std::int64_t count = 1;
  for (const Level& level : levels) count *= level.count;
  return count;
}

Tiling choose_tiling(const CpuProgram& program, const KernelArguments& arguments, std::span<const Axes> moves,
                     const TileRequest& request) {
  const Kernel& kernel = program.kernel;
  Tiling tiling;
  if (kernel.rank == 0) return tiling;
  const bool staged = has_stages(kernel, moves);
  ensure(!staged || std::has_single_bit(kernel.reduced), "stages over several reduced axes");
  choose_tile(tiling, program, arguments, staged, request);
  for (std::size_t axis = 0; axis < kernel.rank; ++axis) {
    const std::int64_t step = tiling.size.count(tiling.form_of(axis_bit(axis)));
    const std::int64_t count = divide_up(arguments.extents[axis], step);
    if (has_axis(kernel.reduced, axis)) tiling.reduced_length *= arguments.extents[axis];
    if (count > 1)
      (has_axis(kernel.reduced, axis) ? tiling.reduced : tiling.parallel).push_back({axis, step, count});
  }
  return tiling;
}

}  // namespace omnum::cpu
