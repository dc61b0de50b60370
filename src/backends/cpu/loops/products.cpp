// Matrix products for what no BLAS serves. The method is Goto's: both operands are packed, so that a tile of the
// result stays in registers, a strip of `a` in the L1 cache, and a panel of `b` in L2.
#include "backends/cpu/loops/isa.h"

namespace omnum::cpu::OMNUM_ISA {
namespace {

// The tile takes 24 of AVX-512's 32 registers, and 12 of the 16 that the other sets of x86 have.
constexpr int kTileRows = 6, kTileVectors = kVectorBytes == 64 ? 4 : 2;
constexpr int64_t kPanelDepth = 256, kPanelVectors = 32;

// What a vector holds for each part of a number. No instruction multiplies bytes.
template <class Part> using LaneFor = std::conditional_t<sizeof(Part) == 1, std::uint16_t, Part>;

constexpr int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

// A matrix as real numbers. A complex element has two parts, which are neighbouring columns.
template <class Part, int kParts> class RealMatrix {
 public:
  explicit RealMatrix(const Matrices& matrices) : matrices_(matrices) {}

  // Calls `visit(j, part)` for `count` parts of a row, from column `first` on.
  template <class Visit> [[gnu::always_inline]] void along_row(int64_t row, int64_t first, int64_t count,
                                                               const Visit& visit) const {
    const int64_t step = matrices_.col_stride;
    Part* const start =
        reinterpret_cast<Part*>(matrices_.data) + row * matrices_.row_stride * kParts + first * step;
    if (step == 1) {
      OMNUM_INDEPENDENT
      for (int64_t j = 0; j < count; ++j) visit(j, start[j]);
    } else {
      for (int64_t j = 0; j < count; ++j) visit(j, start[j / kParts * kParts * step + j % kParts]);
    }
  }

 private:
  Matrices matrices_;
};

// A complex product is a real one of twice the depth and width, in which each element of `b` is [[re, im], [-im, re]].
template <class Part, int kParts> class TiledProduct {
 public:
  using Lane = LaneFor<Part>;
  static constexpr int64_t kTileCols = kTileVectors * kLanes<Lane>;

  static void run(const ProductCall& call, void* scratch) {
    TiledProduct product(call, static_cast<Lane*>(scratch));
    for (int64_t top = 0; top < call.k * kParts; top += kPanelDepth)
      product.add_panel(top, least(kPanelDepth, call.k * kParts - top));
  }

 private:
  TiledProduct(const ProductCall& call, Lane* panel)
      : a_(call.a), b_(call.b), out_(call.out), rows_(call.m), cols_(call.n * kParts), panel_(panel) {}

  void add_panel(int64_t top, int64_t depth) {
    top_ = top;
    depth_ = depth;
    pack_panel();
    for (int64_t row = 0; row < rows_; row += kTileRows) {
      // A last strip repeats the last row, and the results of those copies are dropped.
      for (int i = 0; i < kTileRows; ++i)
        a_.along_row(least(row + i, rows_ - 1), top_, depth_, [&](int64_t p, Part x) { strip_[i][p] = x; });
      for (int64_t col = 0; col < cols_; col += kTileCols) add_tile<kTileVectors>(row, col);
    }
  }

  // NaN raises no flag whatever it meets, as zero would with an infinity.
  static Lane padding() {
    if constexpr (Real<Lane>) return static_cast<Lane>(__builtin_nan(""));
    return 0;
  }

  // The columns of each tile lie together, a row after a row. The last tile's are padded to whole vectors.
  void pack_panel() {
    for (int64_t p = 0; p < depth_; p += kParts) {
      for (int64_t col = 0; col < cols_; col += kTileCols) {
        const int64_t cols = least(kTileCols, cols_ - col);
        const int64_t width = (cols + kLanes<Lane> - 1) / kLanes<Lane> * kLanes<Lane>;
        Lane* const line = panel_ + col * depth_ + p * width;
        store(line + width - kLanes<Lane>, Vector<Lane>{} + padding());
        b_.along_row((top_ + p) / kParts, col, cols, [&](int64_t j, Part x) { line[j] = x; });
        if constexpr (kParts == 2) {
          for (int64_t j = 0; j < width; j += 2) {
            line[width + j] = -line[j + 1];
            line[width + j + 1] = line[j];
          }
        }
      }
    }
  }

  template <int kVectors> void add_tile(int64_t row, int64_t col) {
    const int64_t cols = least(kTileCols, cols_ - col);
    if constexpr (kVectors > 1) {
      if (cols <= (kVectors - 1) * kLanes<Lane>) return add_tile<kVectors - 1>(row, col);
    }
    Lane tile[kTileRows][kVectors * kLanes<Lane>];
    multiply_strip<kVectors>(panel_ + col * depth_, tile[0]);
    const bool is_first = top_ == 0;
    for (int64_t i = 0; i < least(kTileRows, rows_ - row); ++i) {
      out_.along_row(row + i, col, cols, [&](int64_t j, Part& sum) {
        sum = static_cast<Part>(is_first ? tile[i][j] : sum + tile[i][j]);
      });
    }
  }

  // On its own, so that nothing else wants a register.
  template <int kVectors> [[gnu::noinline]] void multiply_strip(const Lane* lines, void* tile) const {
    Vector<Lane> sums[kTileRows][kVectors] = {};
    for (int64_t p = 0; p < depth_; ++p, lines += kVectors * kLanes<Lane>) {
#pragma GCC unroll kTileRows
      for (int i = 0; i < kTileRows; ++i) {
#pragma GCC unroll kTileVectors
        for (int v = 0; v < kVectors; ++v)
          sums[i][v] += load<Vector<Lane>>(lines + v * kLanes<Lane>) * strip_[i][p];
      }
    }
#pragma GCC unroll kTileRows
    for (int i = 0; i < kTileRows; ++i) {
#pragma GCC unroll kTileVectors
      for (int v = 0; v < kVectors; ++v)
        store(static_cast<std::byte*>(tile) + (i * kVectors + v) * kVectorBytes, sums[i][v]);
    }
  }

  RealMatrix<Part, kParts> a_, b_, out_;
  int64_t rows_, cols_;
  int64_t top_ = 0, depth_ = 0;
  Lane* panel_;
  Lane strip_[kTileRows][kPanelDepth];
};

// Floats need several running sums to be vectorised. The compiler finds those for integers.
template <class T> T dot(const T* a, const T* b, int64_t n) {
  std::conditional_t<Real<T>, T, decltype(T{} + 0U)> sum = 0;
  int64_t i = 0;
  if constexpr (Real<T>) {
    Vector<T> even{};
    Vector<T> odd{};
    for (; i + 2 * kLanes<T> <= n; i += 2 * kLanes<T>) {
      even += load<Vector<T>>(a + i) * load<Vector<T>>(b + i);
      odd += load<Vector<T>>(a + i + kLanes<T>) * load<Vector<T>>(b + i + kLanes<T>);
    }
    even += odd;
    for (int64_t lane = 0; lane < kLanes<T>; ++lane) sum += even[lane];
  }
  for (; i < n; ++i) sum += static_cast<decltype(sum)>(a[i]) * b[i];
  return static_cast<T>(sum);
}

template <class T> void multiply_by_dots(const ProductCall& call, void* /*scratch*/) {
  for (int64_t i = 0; i < call.m; ++i) {
    for (int64_t j = 0; j < call.n; ++j) {
      reinterpret_cast<T*>(call.out.data)[i * call.out.row_stride + j * call.out.col_stride] =
          dot(reinterpret_cast<const T*>(call.a.data) + i * call.a.row_stride,
              reinterpret_cast<const T*>(call.b.data) + j * call.b.col_stride, call.k);
    }
  }
}

template <class Part, int kParts = 1> Multiplier multiplier() {
  Multiplier found{.in_tiles = TiledProduct<Part, kParts>::run,
                   .panel_cols = kPanelVectors * kLanes<LaneFor<Part>> / kParts,
                   .panel_bytes = kPanelDepth * kPanelVectors * kVectorBytes};
  if constexpr (kParts == 1) found.by_dots = multiply_by_dots<Part>;
  return found;
}

}  // namespace

Multiplier find_multiplier(DType dtype) {
  if (dtype == DType::F32) return multiplier<float>();
  if (dtype == DType::F64) return multiplier<double>();
  if (dtype == DType::C64) return multiplier<float, 2>();
  // Integers wrap around, so the unsigned type of their size serves.
  return by_size(dtype, []<class T>(T /*of_that_size*/) {
    if constexpr (Integer<T>) {
      return multiplier<T>();
    } else {
      return multiplier<double, 2>();
    }
  });
}

}  // namespace omnum::cpu::OMNUM_ISA
