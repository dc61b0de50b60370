// Copies between strided memory and packed tiles. A stride of zero spreads a value.
#include "backends/cpu/loops/isa.h"

namespace omnum::cpu::OMNUM_ISA {
namespace {

template <class T>
[[gnu::always_inline]] inline void copy_rows(T* __restrict to, int64_t to_stride, const T* __restrict from,
                                             int64_t from_stride, int64_t rows, int64_t cols) {
  with_length(cols, [&](auto length) {
    for (int64_t r = 0; r < rows; ++r) {
      __builtin_memcpy(to + r * to_stride, from + r * from_stride, length * sizeof(T));
    }
  });
}

// to[r][c] = from[c][r], in squares of 16-byte vectors where the elements are small enough.
template <class T>
void transpose(T* __restrict to, int64_t to_stride, const T* __restrict from, int64_t from_stride,
               int64_t rows, int64_t cols) {
  int64_t c = 0;
  if constexpr (sizeof(T) == 4 || sizeof(T) == 8) {
    using V = Vector<T, 16>;
    constexpr int64_t kSide = 16 / sizeof(T);
    for (; c + kSide <= cols; c += kSide) {
      int64_t r = 0;
      for (; r + kSide <= rows; r += kSide) {
        const auto in = [&](int64_t k) { return load<V>(from + (c + k) * from_stride + r); };
        const auto out = [&](int64_t k, V row) { store(to + (r + k) * to_stride + c, row); };
        if constexpr (kSide == 2) {
          out(0, __builtin_shufflevector(in(0), in(1), 0, 2));
          out(1, __builtin_shufflevector(in(0), in(1), 1, 3));
        } else {
          const V low01 = __builtin_shufflevector(in(0), in(1), 0, 4, 1, 5);
          const V low23 = __builtin_shufflevector(in(2), in(3), 0, 4, 1, 5);
          const V high01 = __builtin_shufflevector(in(0), in(1), 2, 6, 3, 7);
          const V high23 = __builtin_shufflevector(in(2), in(3), 2, 6, 3, 7);
          out(0, __builtin_shufflevector(low01, low23, 0, 1, 4, 5));
          out(1, __builtin_shufflevector(low01, low23, 2, 3, 6, 7));
          out(2, __builtin_shufflevector(high01, high23, 0, 1, 4, 5));
          out(3, __builtin_shufflevector(high01, high23, 2, 3, 6, 7));
        }
      }
      for (; r < rows; ++r) {
        for (int64_t k = c; k < c + kSide; ++k) to[r * to_stride + k] = from[k * from_stride + r];
      }
    }
  }
  for (; c < cols; ++c) {
    for (int64_t r = 0; r < rows; ++r) to[r * to_stride + c] = from[c * from_stride + r];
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
  if (col_stride == 0)
    return with_length(cols, [&](auto length) { each(length, std::integral_constant<int64_t, 0>{}); });
  if (row_stride == 1 && rows > 1) return transpose(to, cols, from, col_stride, rows, cols);
  if (col_stride == -1) return each(cols, std::integral_constant<int64_t, -1>{});
  each(cols, col_stride);
}

template <class T> void scatter(void* strided, const void* packed, const Block& block) {
  auto* __restrict to = static_cast<T*>(strided);
  const auto* __restrict from = static_cast<const T*>(packed);
  const auto [rows, cols, row_stride, col_stride] = block;
  if (col_stride == 1) return copy_rows(to, row_stride, from, cols, rows, cols);
  if (row_stride == 1 && rows > 1)
    return transpose(to, col_stride, from, cols, cols, rows);  // NOLINT(readability-suspicious-call-argument)
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = 0; c < cols; ++c) to[r * row_stride + c * col_stride] = from[r * cols + c];
  }
}

template <class F> Move by_size(DType dtype, F f) {
  switch (kDTypes[static_cast<int>(dtype)].size) {
    case 1: return f(std::uint8_t{});
    case 2: return f(std::uint16_t{});
    case 4: return f(std::uint32_t{});
    case 8: return f(std::uint64_t{});
    default: return f(Complex<double>{});
  }
}

}  // namespace

Move find_gather(DType dtype) {
  return by_size(dtype, []<class T>(T) -> Move { return gather<T>; });
}

Move find_scatter(DType dtype) {
  return by_size(dtype, []<class T>(T) -> Move { return scatter<T>; });
}

}  // namespace omnum::cpu::OMNUM_ISA
