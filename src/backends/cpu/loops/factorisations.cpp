// Factorisations of small matrices, with one matrix in each lane of a vector. So no lane waits for another's choice of
// a pivot: rows are swapped under a mask.
#include "backends/cpu/loops/isa.h"

namespace omnum::cpu::OMNUM_ISA {
namespace {

using Reals = Vector<double>;
using Mask = decltype(Reals{} < Reals{});
constexpr int64_t kWidth = kLanes<double>;

struct Complexes {
  Reals re, im;
};

Complexes operator-(Complexes a) { return {-a.re, -a.im}; }
Complexes operator-(Complexes a, Complexes b) { return {a.re - b.re, a.im - b.im}; }
Complexes operator*(Complexes a, Complexes b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
Complexes operator/(Complexes a, Reals b) { return {a.re / b, a.im / b}; }

Reals conjugate(Reals a) { return a; }
Complexes conjugate(Complexes a) { return {a.re, -a.im}; }
Reals real_part(Reals a) { return a; }
Reals real_part(Complexes a) { return a.re; }
Reals pick(Mask mask, Reals a, Reals b) { return mask ? a : b; }
Complexes pick(Mask mask, Complexes a, Complexes b) { return {mask ? a.re : b.re, mask ? a.im : b.im}; }

// What LAPACK compares pivots by.
Reals magnitude(Reals a) { return __builtin_bit_cast(Reals, __builtin_bit_cast(Mask, a) & INT64_MAX); }
Reals magnitude(Complexes a) { return magnitude(a.re) + magnitude(a.im); }

// The divisor is scaled first, so that its square neither overflows nor underflows.
Complexes operator/(Complexes a, Complexes b) {
  const Reals scale = magnitude(b);
  const Complexes unit = b / scale;
  return a * conjugate(unit) / ((unit.re * unit.re + unit.im * unit.im) * scale);
}

Reals square_root(Reals a) {
  for (int64_t lane = 0; lane < kWidth; ++lane) a[lane] = __builtin_sqrt(a[lane]);
  return a;
}

// `Extent` is a constant for the smallest square matrices, whose loops are then unrolled.
template <class Number, class Extent> class Group {
 public:
  // Lanes past `last` repeat that matrix.
  Group(const Factorisation& what, Extent rows, Extent cols, int64_t first, int64_t last, void* results,
        void* scratch)
      : what_(what),
        rows_(rows),
        cols_(cols),
        results_(static_cast<double*>(results)),
        work_(static_cast<Number*>(scratch)),
        column_(work_ + rows * cols),
        swaps_(reinterpret_cast<Reals*>(column_ + rows)),
        scales_(swaps_ + cols) {
    for (int64_t lane = 0; lane < kWidth; ++lane) matrices_[lane] = first + lane < last ? first + lane : last;
  }

  void run(const MatrixStack& matrices, const MatrixStack& sides) {
    for (int64_t j = 0; j < cols_; ++j) {
      Reals sum{};
      for (int64_t i = 0; i < rows_; ++i) sum += magnitude(at(i, j) = fetch(matrices, i, j));
      scales_[j] = what_.kind == Factorisation::Cholesky ? magnitude(real_part(at(j, j)))
                                                         : sum * (1 / static_cast<double>(rows_));
    }
    what_.kind == Factorisation::Cholesky ? take_root() : eliminate();
    if (what_.kind != Factorisation::Lu) judge_factor();
    for (int64_t k = 0; what_.kind == Factorisation::Pivots && k < cols_; ++k)
      put(0, cols_, k, k == 0 ? pick(is_odd_, -at(0, 0), at(0, 0)) : at(k, k));
    for (int64_t side = 0; what_.kind == Factorisation::Solve && side < what_.sides; ++side)
      solve(sides, side);
    const bool gives_factors = what_.kind == Factorisation::Lu || what_.kind == Factorisation::Cholesky;
    for (int64_t i = 0; gives_factors && i < rows_ * cols_; ++i) put(0, rows_ * cols_, i, work_[i]);
    if (what_.kind != Factorisation::Lu) return put(1, 1, 0, pick(is_sound_, number(0), number(1)));
    for (int64_t i = 0; i < rows_; ++i) column_[i] = number(static_cast<double>(i));
    permute_column();
    for (int64_t i = 0; i < rows_; ++i) put(1, rows_, i, column_[i]);
    put(2, 1, 0, pick(is_odd_, number(-1), number(1)));
  }

 private:
  static constexpr int64_t kParts = sizeof(Number) / sizeof(Reals);  // NOLINT(bugprone-sizeof-expression)

  static Number number(Reals value) {
    if constexpr (kParts == 1) {
      return value;
    } else {
      return {value, Reals{}};
    }
  }
  static Number number(double value) { return number(Reals{} + value); }

  Number& at(int64_t i, int64_t j) const { return work_[i * cols_ + j]; }

  Number fetch(const MatrixStack& stack, int64_t i, int64_t j) const {
    Reals parts[kParts];
    for (int64_t part = 0; part < kParts; ++part) {
      const double* const first = static_cast<const double*>(stack.data) +
                                  (i * stack.row_stride + j * stack.col_stride) * kParts + part;
#pragma GCC unroll 8
      for (int64_t lane = 0; lane < kWidth; ++lane)
        parts[part][lane] = first[matrices_[lane] * stack.stack_stride * kParts];
    }
    return load<Number>(parts);
  }

  // Element `i` of a result that has `size` for each matrix.
  void put(int result, int64_t size, int64_t i, const Number& value) const {
    double* const first = results_ + (what_.result_offset(result) + i) * kParts;
#pragma GCC unroll 8
    for (int64_t lane = 0; lane < kWidth; ++lane) {
      for (int64_t part = 0; part < kParts; ++part)
        first[matrices_[lane] * size * kParts + part] = reinterpret_cast<const Reals*>(&value)[part][lane];
    }
  }

  // Swaps row k of `count` columns with the row that each lane has chosen.
  void swap_rows(Number* matrix, int64_t count, int64_t k) const {
    if (!any_lane(swaps_[k] != static_cast<double>(k))) return;
    for (int64_t i = k + 1; i < rows_; ++i) {
      const Mask is_chosen = swaps_[k] == static_cast<double>(i);
      if (rows_ > kWidth && !any_lane(is_chosen)) continue;
      for (int64_t j = 0; j < count; ++j) {
        const Number upper = matrix[k * count + j];
        const Number lower = matrix[i * count + j];
        matrix[k * count + j] = pick(is_chosen, lower, upper);
        matrix[i * count + j] = pick(is_chosen, upper, lower);
      }
    }
  }

  void permute_column() const {
    for (int64_t k = 0; k < cols_; ++k) swap_rows(column_, 1, k);
  }

  // See Factorisation::least_margin.
  void judge_pivot(Reals pivot, int64_t k) {
    is_sound_ &= pivot > scales_[k] * what_.least_margin() + Factorisation::kLeastPivot;
  }

  // The upper factor of a matrix that is nearly singular has a huge solution, unless the right side is special.
  void judge_factor() {
    const bool is_root = what_.kind == Factorisation::Cholesky;
    for (int64_t k = cols_; k-- > 0;) {
      Number rest = number(0.7548776662466927);
      for (int64_t j = k + 1; j < cols_; ++j)
        rest = rest - (is_root ? conjugate(at(j, k)) : at(k, j)) * column_[j];
      const Reals size = magnitude(column_[k] = rest / at(k, k));
      is_sound_ &= (is_root ? size * size : size) * scales_[k] < 1 / what_.least_margin();
    }
  }

  void eliminate() {
    for (int64_t k = 0; k < cols_; ++k) {
      Reals best = magnitude(at(k, k));
      Reals where = Reals{} + static_cast<double>(k);
      for (int64_t i = k + 1; i < rows_; ++i) {
        const Mask is_better = magnitude(at(i, k)) > best;
        best = pick(is_better, magnitude(at(i, k)), best);
        where = pick(is_better, Reals{} + static_cast<double>(i), where);
      }
      swaps_[k] = where;
      swap_rows(work_, cols_, k);
      is_odd_ ^= where != static_cast<double>(k);
      judge_pivot(best, k);
      // Below a zero pivot there are only zeros, which stay.
      const Number pivot = pick(best == 0, number(1), at(k, k));
      for (int64_t i = k + 1; i < rows_; ++i) {
        const Number factor = at(i, k) = at(i, k) / pivot;
        for (int64_t j = k + 1; j < cols_; ++j) at(i, j) = at(i, j) - factor * at(k, j);
      }
    }
  }

  void take_root() {
    for (int64_t j = 0; j < cols_; ++j) {
      Reals root{};
      for (int64_t i = j; i < rows_; ++i) {
        Number rest = at(i, j);
        for (int64_t k = 0; k < j; ++k) rest = rest - at(i, k) * conjugate(at(j, k));
        if (i == j) {
          judge_pivot(real_part(rest), j);
          root = square_root(real_part(rest));
        }
        at(j, i) = number(0);
        at(i, j) = i == j ? number(root) : rest / root;
      }
    }
  }

  void solve(const MatrixStack& sides, int64_t side) const {
    for (int64_t i = 0; i < rows_; ++i)
      column_[i] = sides.data != nullptr ? fetch(sides, i, side) : number(i == side ? 1 : 0);
    permute_column();
    for (int64_t k = 0; k < rows_; ++k) {
      const Number known = column_[k];
      for (int64_t i = k + 1; i < rows_; ++i) column_[i] = column_[i] - at(i, k) * known;
    }
    for (int64_t k = rows_; k-- > 0;) {
      const Number known = column_[k] / at(k, k);
      for (int64_t i = 0; i < k; ++i) column_[i] = column_[i] - at(i, k) * known;
      put(0, rows_ * what_.sides, k * what_.sides + side, known);
    }
  }

  const Factorisation what_;
  Extent rows_, cols_;
  int64_t matrices_[kWidth];
  double* results_;
  Number *work_, *column_;
  Reals *swaps_, *scales_;  // for each column: the row that its pivot came from, and what that is measured by
  Mask is_odd_{}, is_sound_ = ~Mask{};
};

template <class Number>
void factorise(const Factorisation& what, const MatrixStack& matrices, const MatrixStack& sides,
               void* results, int64_t begin, int64_t end, void* scratch) {
  const auto run = [&]<class Extent>(Extent rows, Extent cols) {
    for (int64_t first = begin; first < end; first += kWidth)
      Group<Number, Extent>(what, rows, cols, first, end - 1, results, scratch).run(matrices, sides);
  };
  switch (what.rows == what.cols ? what.rows : 0) {
    case 2: return run(std::integral_constant<int64_t, 2>{}, {});
    case 3: return run(std::integral_constant<int64_t, 3>{}, {});
    case 4: return run(std::integral_constant<int64_t, 4>{}, {});
    default: return run(what.rows, what.cols);
  }
}

}  // namespace

Factoriser find_factoriser(const Factorisation& what, DType dtype) {
  const int64_t numbers = (what.rows + 2) * (what.cols + 1);
  if (dtype == DType::F64) return {factorise<Reals>, numbers * kVectorBytes};
  return {factorise<Complexes>, 2 * numbers * kVectorBytes};
}

}  // namespace omnum::cpu::OMNUM_ISA
