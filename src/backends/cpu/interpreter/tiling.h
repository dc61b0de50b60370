// How a loop nest is cut into tiles: blocks of rows by columns, taken from two of its axes.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backends/cpu/interpreter/program.h"

namespace omnum::cpu {

// Which ways a value varies within a tile. It is stored packed: one element, a column, a row or a block.
using Form = unsigned;
inline constexpr Form kUniform = 0;
inline constexpr Form kByRow = 1;
inline constexpr Form kByCol = 2;
inline constexpr Form kFull = 3;

struct TileSize {
  std::int64_t rows = 1;
  std::int64_t cols = 1;

  std::int64_t rows_of(Form form) const { return (form & kByRow) != 0 ? rows : 1; }
  std::int64_t cols_of(Form form) const { return (form & kByCol) != 0 ? cols : 1; }
  std::int64_t count(Form form) const { return rows_of(form) * cols_of(form); }
  bool operator==(const TileSize&) const = default;
};

// One loop over tiles: `count` of them, `step` indices apart.
struct Level {
  std::size_t axis;
  std::int64_t step, count;
};

struct Tiling {
  static constexpr std::size_t kNoAxis = kMaxRank - 1;  // No nest has so many axes longer than 1.

  std::size_t row_axis = kNoAxis;
  std::size_t col_axis = kNoAxis;
  TileSize size;
  // Outermost first, without loops of one turn. The reduced ones run inside the parallel ones.
  std::vector<Level> parallel, reduced;
  std::int64_t reduced_length = 1;  // the elements of each result

  Form form_of(Axes axes) const {
    return (has_axis(axes, row_axis) ? kByRow : 0) | (has_axis(axes, col_axis) ? kByCol : 0);
  }
};

std::int64_t tile_count(const std::vector<Level>& levels);

// What compiled loops want of their tiles, beyond what suits the interpreter.
struct TileRequest {
  std::optional<std::int64_t>
      scratch_bytes;             // for each element. Most values stay in registers, so tiles can be larger.
  bool packs_long_rows = false;  // That costs no copy, since the loops read memory where it lies.
};

Tiling choose_tiling(const CpuProgram& program, const KernelArguments& arguments, std::span<const Axes> moves,
                     const TileRequest& request);

}  // namespace omnum::cpu
