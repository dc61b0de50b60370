#include "backends/cpu/interpreter/wrapped_gather.h"

#include <cstring>

namespace omnum::cpu {
namespace {

// A row of so many bytes is worth a call of memcpy.
constexpr std::int64_t kLongRowBytes = 32;

// `to` has `width` elements in each row.
template <std::int64_t size> void copy_block(std::byte* to, std::int64_t width, const std::byte* from,
                                             const Block& block) {
  const auto [rows, cols, row_stride, col_stride] = block;
  if (col_stride == 1 && cols * size >= kLongRowBytes) {
    for (std::int64_t r = 0; r < rows; ++r)
      std::memcpy(to + r * width * size, from + r * row_stride * size, cols * size);
    return;
  }
  for (std::int64_t c = 0; c < cols; ++c) {
    for (std::int64_t r = 0; r < rows; ++r)
      std::memcpy(to + (r * width + c) * size, from + (r * row_stride + c * col_stride) * size, size);
  }
}

std::int64_t length_of(const Stretches& all, std::size_t i, std::int64_t end) {
  return (i + 1 < all.size() ? all[i + 1].start : end) - all[i].start;
}

template <std::int64_t size>
void gather(std::byte* packed, const std::byte* first, const Block& tile, const Stretches& rows,
            const Stretches& cols) {
  std::size_t widest = 0;
  for (std::size_t c = 1; c < cols.size(); ++c)
    widest = length_of(cols, c, tile.cols) > length_of(cols, widest, tile.cols) ? c : widest;
  const bool has_dense_rows = tile.col_stride == 1 && tile.row_stride == tile.cols;
  for (std::size_t r = 0; r < rows.size(); ++r) {
    // The widest stretch comes first. Where rows are dense, one copy takes all of it with what lies between.
    for (std::size_t i = 0; i < cols.size(); ++i) {
      const std::size_t c = (widest + i) % cols.size();
      std::byte* const to = packed + (rows[r].start * tile.cols + cols[c].start) * size;
      const std::byte* const from =
          first + (rows[r].start * tile.row_stride + cols[c].start * tile.col_stride) * size + rows[r].shift +
          cols[c].shift;
      const Block block{length_of(rows, r, tile.rows), length_of(cols, c, tile.cols), tile.row_stride,
                        tile.col_stride};
      if (i == 0 && has_dense_rows) {
        std::memcpy(to, from, ((block.rows - 1) * tile.cols + block.cols) * size);
      } else {
        copy_block<size>(to, tile.cols, from, block);
      }
    }
  }
}

}  // namespace

void gather_wrapped(std::byte* packed, const std::byte* first, std::int64_t element_bytes, const Block& tile,
                    const Stretches& rows, const Stretches& cols) {
  switch (element_bytes) {
    case 1: return gather<1>(packed, first, tile, rows, cols);
    case 2: return gather<2>(packed, first, tile, rows, cols);
    case 4: return gather<4>(packed, first, tile, rows, cols);
    case 8: return gather<8>(packed, first, tile, rows, cols);
    default: return gather<16>(packed, first, tile, rows, cols);
  }
}

}  // namespace omnum::cpu
