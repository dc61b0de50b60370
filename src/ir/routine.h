// The table of routines: work that is no loop nest, and so fuses with nothing. Each back end has its own code for each,
// or a library's. To add one, give it a place in `Routine::what`: each visitor then fails to compile until it has a case.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "ir/factorisation.h"
#include "ir/kernel.h"
#include "ir/recurrence.h"

namespace omnum {

// Those that have dense operands read and write them from their first element on.

// target[offsets[i] + j * step] takes values[i, j], for each i in order. The operands are the dense offsets, the values
// unless they are `constant`, and the target, whose layout is that of the `cols` elements at offset 0.
// Rows with different offsets share no element. To float32, float64 values may be added: each sum is then rounded once.
struct Scatter {
  std::int64_t rows = 0, cols = 1;
  std::optional<Reduction> combination;  // Else the last value stays.
  std::optional<Scalar> constant;
  bool is_unique = false;  // no offset comes twice
};

// Each element becomes the reduction of its line so far. Both operands are dense, of shape (outer, length, inner).
struct Scan {
  Reduction reduction = Reduction::Sum;
  std::int64_t outer = 1, length = 1, inner = 1;
};

// Both operands are dense rows. NaNs come last.
struct Sort {
  std::int64_t rows = 1, length = 1;
  bool gives_positions = false;
  bool is_stable = false;
  // With any, it is a selection: a row need only be partitioned at these places, which ascend.
  Dims places;
  bool wants_only_places = false;  // The other elements of the result may be anything.
  bool takes_any_ties = false;     // Else the CPU leaves the ties of an unstable sort as NumPy does.
};

// The operands are a dense mask, as many dense values unless it `gives_positions`, and the `kept` that the mask picks.
struct Compress {
  std::int64_t length = 0, kept = 0;
  bool gives_positions = false;
};

// The next outputs of NumPy's PCG64, as uint64, or as the float64 that `random` makes of them.
struct Pcg64 {
  Wide state = 0, increment = 1;
  std::int64_t count = 0;

  // Some steps of the generator, as one: state * factor + addend.
  struct Leap {
    Wide factor = 1, addend = 0;
    Wide from(Wide start) const { return start * factor + addend; }
  };
  static constexpr Wide kFactor = Wide{0x2360ED051FC65DA4} << 64U | 0x4385DF649FCCF645;

  Leap leap(std::uint64_t steps) const {
    Leap all;
    for (Leap power{kFactor, increment}; steps != 0; steps /= 2) {
      if (steps % 2 == 1) all = {all.factor * power.factor, power.from(all.addend)};
      power = {power.factor * power.factor, power.from(power.addend)};
    }
    return all;
  }
};

// The words of MT19937 (Matsumoto and Nishimura, 1998), not yet tempered. The input is one block, which is a state of the
// generator. The result is that block, and those that follow it.
struct Twister {
  static constexpr int kWords = 624;  // in a block
  static constexpr int kLag = 227;    // back to the nearest word that a new one depends on

  std::int64_t blocks = 1;

  static std::uint32_t next_word(std::uint32_t oldest, std::uint32_t second, std::uint32_t nearest) {
    constexpr std::uint32_t kTwist = 0x9908B0DF;
    constexpr std::uint32_t kTopBit = 0x80000000;
    const std::uint32_t joined = (oldest & kTopBit) | (second & ~kTopBit);
    return nearest ^ joined >> 1U ^ (-(joined & 1U) & kTwist);
  }
  static void continue_from_first_block(std::span<std::uint32_t> words);
};

// Fourier transforms along one axis or several. The input has any dtype and strides, and the shape (outer, given, inner) of
// the first step. Its lines are cut, or padded with zeros. The result is dense, and later steps work on it in place.
struct Transform {
  // Of the first step; the others are complex. Real lines have only the first half of their spectrum. `ToReal` is an
  // inverse, and has one step.
  enum Kind : std::uint8_t { Complex, FromReal, ToReal };
  struct Step {
    std::int64_t outer = 1, length = 1, inner = 1;
    std::int64_t lines() const { return outer * inner; }
  };

  Kind kind = Complex;
  bool is_inverse = false;
  DType precision = DType::F64;  // of the CPU's arithmetic. A GPU computes in the result's.
  double scale = 1;
  SmallVector<Step, 3> steps;

  // The elements of a line that the first step reads, if they are given, and those that it writes.
  std::int64_t taken() const { return kind == ToReal ? steps[0].length / 2 + 1 : steps[0].length; }
  std::int64_t kept() const { return kind == FromReal ? steps[0].length / 2 + 1 : steps[0].length; }
};

// A matrix of compressed rows or columns times a dense one. The operands are dense: the lines' starts and the entries' places, of
// int32 or int64; and of float32 or float64 the entries, the other factor and the result. Only the CPU has it, since the matrix is
// in memory that others may change, which a card would have to upload for each product.
struct SparseProduct {
  std::int64_t rows = 0, entries = 0;
  std::int64_t columns = 1;  // of the dense factor
  // Compressed columns are cut into so many parts, each with a result of its own. It is 0 for compressed rows.
  int parts = 0;
};

// Several results lie end to end in the last operand, so that a node is still one buffer. A status is one of them: the
// caller reduces it to a scalar, and reads that.
struct Routine {
  struct Operand {
    Layout layout;
    DType dtype = DType::Bool;
    Range offset_range;  // of the offsets that are added to the layout's
  };

  std::variant<MatrixProduct, Scatter, Scan, Sort, Compress, Pcg64, Twister, Transform, Factorisation,
               Recurrence, SparseProduct>
      what;
  std::vector<Operand> operands;  // Only the last is written, and its buffer is no other's.
  FpWarningMask fp_warning_mask;

  // Of the elements that it works on.
  DType dtype() const {
    return (std::holds_alternative<Sort>(what) ? operands.front() : operands.back()).dtype;
  }
  bool updates() const { return std::holds_alternative<Scatter>(what); }

  const MatrixProduct* product() const { return std::get_if<MatrixProduct>(&what); }

  // The number of elements of elementwise work that it counts as.
  std::int64_t size() const;
  const char* name() const;
};

Routine as_routine(const MatrixProduct& product);

// A BLAS does about so many multiplications in the time that elementwise work takes for one element.
inline constexpr std::int64_t kProductSpeed = 16;
std::int64_t work_size(const MatrixProduct& product);

}  // namespace omnum
