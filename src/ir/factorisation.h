// The routine that factorises a stack of matrices. It has a header of its own for the CPU's inner loops.
#pragma once

#include <cstdint>

namespace omnum {

// The operands are float64 or complex128, of shape (count, rows, cols) with any strides. Rows are swapped as by LAPACK.
struct Factorisation {
  // With the results of each, for one matrix. A status is 1 if a pivot is not finite, or so small that rounding may
  // have decided whether it is 0.
  enum Kind : std::uint8_t {
    Solve,  // the solution for each of `sides` columns of a second operand, or else of the identity; a status
    Pivots,    // the diagonal of U, with the first negated if the swaps are odd in number
    Lu,        // L and U in one matrix; for each row, where it came from; the sign of that permutation
    Cholesky,  // L, from the lower triangle alone; a status
  };

  Kind kind = Solve;
  std::int64_t count = 1, rows = 1, cols = 1;  // Only `Lu` takes more rows than columns.
  std::int64_t sides = 0;

  // Where result 0, 1 or 2 starts in the routine's last operand, or with 3 where they end. It is forced inline for the
  // loops, which are built for several instruction sets.
  [[gnu::always_inline]] std::int64_t result_offset(int result) const {
    std::int64_t each = kind == Solve ? rows * sides : rows * cols;
    if (kind == Pivots) each = cols;
    if (result > 1 && kind != Pivots) each += kind == Lu ? rows : 1;
    if (result > 2 && kind == Lu) each += 1;
    return result > 0 ? count * each : 0;
  }

  // A pivot must exceed this share of the sum of its column's sizes, for each row, and this floor.
  static constexpr double kLeastShare = 0x1p-48, kLeastPivot = 0x1p-960;
};

}  // namespace omnum
