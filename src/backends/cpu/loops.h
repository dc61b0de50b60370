// The inner loops of the CPU engine. The sources in loops/ are built once for each instruction set.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "ir/factorisation.h"
#include "ir/ops.h"
#include "ir/recurrence.h"

namespace omnum::cpu {

// Works on `n` contiguous elements. `out` may be an operand of its own size, but may not overlap one
// otherwise. An operation that can fault leaves exactly NumPy's flags raised; any other may raise any.
using Loop = void (*)(void* out, const void* a, const void* b, const void* c, std::int64_t n);

// Bit i says that operand i is one value, not `n` of them.
using Uniform = unsigned;

// A block of elements. The strides count elements and describe the side that is not packed.
struct Block {
  std::int64_t rows, cols, row_stride, col_stride;
};
using Move = void (*)(void* to, const void* from, const Block& block);

// Reduces each packed row of `in` to one element of `out`. With `carry`, that element takes part.
using Fold = void (*)(void* out, const void* in, std::int64_t rows, std::int64_t cols, bool carry);

// `count` rows from row `first` on, of a leaf of the SumTree that has `length`.
struct LeafRows {
  std::int64_t first, count, length;
};
// Adds up each column of packed rows. `lanes` has a row for each lane, and after the last rows its first is the result.
using LeafSum = void (*)(void* lanes, const void* in, const LeafRows& rows, std::int64_t width);

// The best values so far, and where each was first seen.
struct Leaders {
  void* values;
  std::int64_t* positions;
};

struct Searches {
  // As Fold. Column 0 has position `first`.
  void (*along_rows)(Leaders best, const void* in, std::int64_t rows, std::int64_t cols, std::int64_t first,
                     bool carry);
  // Each of `n` leaders meets one later element. Those are at `positions`, or all at `position` if null.
  void (*across)(Leaders best, const void* in, const std::int64_t* positions, std::int64_t position,
                 std::int64_t n, bool carry);
};

// Packs a block, each of whose elements lies its offset further on. Only the strides of the second block count.
using Lookup = void (*)(void* packed, const void* table, const Block& block, const std::int64_t* offsets,
                        const Block& of_offsets);
// Row r of a block of values goes to `target + offsets[r]`, with its elements `step` apart.
using Update = void (*)(void* target, std::int64_t step, const std::int64_t* offsets, const void* values,
                        const Block& block);
// `width` neighbouring lines, each with its elements `stride` apart.
using ScanLoop = void (*)(void* out, const void* in, std::int64_t length, std::int64_t width,
                          std::int64_t stride);
// Those of `n` values from `first` on, or their positions, for which the mask is true. It writes no more than `room`.
using CompressLoop = void (*)(void* out, std::int64_t room, const void* values, std::int64_t first,
                              const Boolean* mask, std::int64_t n);

// Filters a tile in place. It has a row for each step and a column for each line, as the states have for each of theirs.
// Both are aligned to a cache line.
using RecurrenceLoop = void (*)(const Recurrence& what, void* tile, std::int64_t steps,
                                const void* coefficients, void* states);
inline constexpr std::int64_t kWidestRecurrence = 32;

// The strides count elements.
struct MatrixStack {
  const void* data;
  std::int64_t stack_stride, row_stride, col_stride;
};
struct Factoriser {
  // For the matrices from `begin` to `end`. Without data, `sides` is the identity.
  void (*run)(const Factorisation& what, const MatrixStack& matrices, const MatrixStack& sides, void* results,
              std::int64_t begin, std::int64_t end, void* scratch);
  std::int64_t scratch_bytes;
};

// Strides count elements.
struct Matrices {
  std::byte* data;
  std::int64_t stack_stride, row_stride, col_stride;
};

// `count` products of an m by k and a k by n matrix. None of the sizes is zero.
struct ProductCall {
  DType dtype;
  std::int64_t count, m, k, n;
  Matrices a, b, out;
};

// Each loop works out the first product of a call.
using ProductLoop = void (*)(const ProductCall& call, void* scratch);
struct Multiplier {
  // For at most `panel_cols` columns, with `panel_bytes` of scratch.
  ProductLoop in_tiles;
  std::int64_t panel_cols, panel_bytes;
  // For contiguous rows of `a` and columns of `b`. It is null for complex numbers.
  ProductLoop by_dots;
};

// A lookup gives null if there is no such loop. Every operation has one with no uniform operand.
struct Loops {
  const char* name;
  const char* math_library;
  int vector_bytes;
  Loop (*elementwise)(Op op, DType dtype, Uniform uniform);
  // For fast math: a quicker form of a transcendental function, within 3.5 ULP. It takes no uniform operand.
  Loop (*approximation)(Op op, DType dtype);
  Loop (*cast)(DType from, DType to);
  Move (*gather)(DType dtype);
  Move (*scatter)(DType dtype);
  // `from` and `to` differ only to count booleans.
  Fold (*fold)(Reduction reduction, DType from, DType to);
  // For float32 and float64. Its one result has the bits of a fold of the rounded products.
  Loop (*sum_of_products)(DType dtype);
  LeafSum (*leaf_sum)(DType dtype);
  Searches (*search)(Reduction reduction, DType dtype);
  Lookup (*lookup)(DType dtype);
  Update (*replacement)(DType dtype);
  // The dtypes differ only to add float64 to float32.
  Update (*update)(Reduction reduction, DType dtype, DType values);
  ScanLoop (*scan)(Reduction reduction, DType dtype);
  // The width is a power of two.
  RecurrenceLoop (*recurrence)(DType dtype, std::int64_t width);
  CompressLoop (*compress)(DType dtype, bool positions);
  Factoriser (*factoriser)(const Factorisation& what, DType dtype);
  // For every dtype but bool and float16.
  Multiplier (*multiplier)(DType dtype);
  // Multiplies and adds real numbers as fast as a core can, and gives how many times it did.
  std::int64_t (*measure_peak_flops)(DType dtype, std::int64_t steps);
};

// The sets that this processor can run, the best last.
std::span<const Loops* const> supported_loops();

// The best set, or the one that OMNUM_ISA names.
const Loops& loops();
void select_loops(std::string_view name);

}  // namespace omnum::cpu
