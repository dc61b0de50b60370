// The routine that factorises a stack of matrices. It has a header of its own for the CPU's inner loops.
#pragma once

#include <cstdint>

namespace omnum {

// The operands are float64 or complex128, of shape (count, rows, cols) with any strides. Rows are swapped as by LAPACK.
struct Factorisation {
  // With the results of each, for one matrix. A status is 1 if a pivot is not finite, or if rounding may have decided
  // whether one is 0.
  enum Kind : std::uint8_t {
    Solve,  // the solution for each of `sides` columns of a second operand, or else of the identity; a status
    Pivots,    // the diagonal of U, with the first negated if the swaps are odd in number; a status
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
    if (result > 1) each += kind == Lu ? rows : 1;
    if (result > 2 && kind == Lu) each += 1;
    return result > 0 ? count * each : 0;
  }

  // A matrix is in doubt if it is within this of a singular one, with its columns scaled to a mean size of 1, or for
  // `Cholesky` its diagonal. Each pivot must be so far from 0. But a small one magnifies the rounding errors of those after it,
  // so each back end has a further test.
  [[gnu::always_inline]] double least_margin() const {
    return 0x1p-48 * static_cast<double>(kind == Cholesky ? rows + 32 : rows * rows + 256);
  }
  static constexpr double kLeastPivot = 0x1p-960;
};

}  // namespace omnum
