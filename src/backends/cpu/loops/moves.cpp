// Copies between strided memory and packed tiles. A stride of zero spreads a value.
#include "backends/cpu/loops/isa.h"

namespace omnum::cpu::OMNUM_ISA {
namespace {

template <class T>
[[gnu::always_inline]] inline void copy_rows(T* __restrict to, int64_t to_stride, const T* __restrict from,
                                             int64_t from_stride, int64_t rows, int64_t cols) {
  constexpr int64_t kStep = kVectorBytes / sizeof(T);
  constexpr int64_t kLongRow = 16 * kStep;
  with_length(cols, [&](auto length) {
    // A call of memcpy for each row would take longer than its bytes. The last vector overlaps the one before.
    if (std::is_integral_v<decltype(length)> && rows > 1 && cols >= kStep && cols < kLongRow) {
      for (int64_t r = 0; r < rows; ++r, to += to_stride, from += from_stride) {
        for (int64_t c = 0; c < cols - kStep; c += kStep) {
          store(to + c, load<Vector<unsigned char>>(from + c));
          asm("" : "+r"(c));  // Keeps the loop from becoming that call.
        }
        store(to + cols - kStep, load<Vector<unsigned char>>(from + cols - kStep));
      }
      return;
    }
    for (int64_t r = 0; r < rows; ++r) {
      __builtin_memcpy(to + r * to_stride, from + r * from_stride, length * sizeof(T));
    }
  });
}

template <class T>
[[gnu::always_inline]] inline void copy_strided(T* to, int64_t to_stride, const T* from, int64_t from_stride,
                                                int64_t n) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < n; ++i, to += to_stride, from += from_stride) {
    *to = *from;
    asm("" : "+r"(from));  // Keeps the loop scalar: vectors built lane by lane take twice as long.
  }
}

// A square of 16-byte vectors.
template <class T> [[gnu::always_inline]] inline void transpose_square(T* to, int64_t to_stride,
                                                                       const T* from, int64_t from_stride) {
  using V = Vector<T, 16>;
  const auto in = [&](int64_t k) { return load<V>(from + k * from_stride); };
  const auto out = [&](int64_t k, V row) { store(to + k * to_stride, row); };
  const V first = in(0);
  const V second = in(1);
  if constexpr (sizeof(T) == 8) {
    out(0, __builtin_shufflevector(first, second, 0, 2));
    out(1, __builtin_shufflevector(first, second, 1, 3));
  } else {
    const V low01 = __builtin_shufflevector(first, second, 0, 4, 1, 5);
    const V low23 = __builtin_shufflevector(in(2), in(3), 0, 4, 1, 5);
    const V high01 = __builtin_shufflevector(first, second, 2, 6, 3, 7);
    const V high23 = __builtin_shufflevector(in(2), in(3), 2, 6, 3, 7);
    out(0, __builtin_shufflevector(low01, low23, 0, 1, 4, 5));
    out(1, __builtin_shufflevector(low01, low23, 2, 3, 6, 7));
    out(2, __builtin_shufflevector(high01, high23, 0, 1, 4, 5));
    out(3, __builtin_shufflevector(high01, high23, 2, 3, 6, 7));
  }
}

// to[r][c] = from[c][r], in bands of eight columns: so many lines of `from` share a cache set in peace.
template <class T>
void transpose(T* __restrict to, int64_t to_stride, const T* __restrict from, int64_t from_stride,
               int64_t rows, int64_t cols) {
  constexpr int64_t kBand = 8;
  for (int64_t left = 0; left < cols; left += kBand, to += kBand, from += kBand * from_stride) {
    const int64_t width = cols - left < kBand ? cols - left : kBand;
    int64_t r = 0;
    if constexpr (sizeof(T) == 4 || sizeof(T) == 8) {
      constexpr int64_t kSide = 16 / sizeof(T);
      for (; r + kSide <= rows && width == kBand; r += kSide) {
        for (int64_t c = 0; c < kBand; c += kSide)
          transpose_square(to + r * to_stride + c, to_stride, from + c * from_stride + r, from_stride);
      }
    }
    for (int64_t c = 0; c < width; ++c)
      copy_strided(to + r * to_stride + c, to_stride, from + c * from_stride + r, 1, rows - r);
  }
}

template <class T> void gather(void* packed, const void* strided, const Block& block) {
  auto* __restrict to = static_cast<T*>(packed);
  const auto* __restrict from = static_cast<const T*>(strided);
  const auto [rows, cols, row_stride, col_stride] = block;
  const auto each = [&, rows = rows, row_stride = row_stride](auto length, auto step) {
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t c = 0; c < length; ++c) to[r * length + c] = from[r * row_stride + c * step];
    }
  };
  if (col_stride == 1) return copy_rows(to, cols, from, row_stride, rows, cols);
  if (col_stride == 0) {
    return with_length(cols, [&, rows = rows, row_stride = row_stride](auto length) {
      for (int64_t r = 0; r < rows; ++r) {
        // Bytes are set by a call: a vector loop's tail would be most of a row, and GCC 13 crashes on it for SSE2.
        if constexpr (sizeof(T) == 1) {
          __builtin_memset(to + r * length, from[r * row_stride], length);
        } else {
          for (int64_t c = 0; c < length; ++c) to[r * length + c] = from[r * row_stride];
        }
      }
    });
  }
  // The few rows of such a transpose are quicker one by one.
  const bool has_few_rows = rows <= 4 && col_stride <= 4 && cols >= 64;
  if (row_stride == 1 && rows > 1 && !has_few_rows) return transpose(to, cols, from, col_stride, rows, cols);
  if (col_stride == -1) return each(cols, std::integral_constant<int64_t, -1>{});
  // Parts of complex numbers, and colours. With the step known, whole vectors are loaded and shuffled.
  if constexpr (sizeof(T) <= 8 && kVectorBytes > 16) {
    if (cols >= 2 * kLanes<T> && col_stride == 2) return each(cols, std::integral_constant<int64_t, 2>{});
    if (cols >= 2 * kLanes<T> && col_stride == 3) return each(cols, std::integral_constant<int64_t, 3>{});
    if (cols >= 2 * kLanes<T> && col_stride == 4) return each(cols, std::integral_constant<int64_t, 4>{});
  }
  for (int64_t r = 0; r < rows; ++r) copy_strided(to + r * cols, 1, from + r * row_stride, col_stride, cols);
}

template <class T> void scatter(void* strided, const void* packed, const Block& block) {
  auto* __restrict to = static_cast<T*>(strided);
  const auto* __restrict from = static_cast<const T*>(packed);
  const auto [rows, cols, row_stride, col_stride] = block;
  if (col_stride == 1) return copy_rows(to, row_stride, from, cols, rows, cols);
  if (row_stride == 1 && rows > 1)
    return transpose(to, col_stride, from, cols, cols, rows);  // NOLINT(readability-suspicious-call-argument)
  for (int64_t r = 0; r < rows; ++r) copy_strided(to + r * row_stride, col_stride, from + r * cols, 1, cols);
}

}  // namespace

Move find_gather(DType dtype) {
  return by_size(dtype, []<class T>(T) -> Move { return gather<T>; });
}

Move find_scatter(DType dtype) {
  return by_size(dtype, []<class T>(T) -> Move { return scatter<T>; });
}

}  // namespace omnum::cpu::OMNUM_ISA
