// What the loop sources of one instruction set share. The build defines OMNUM_ISA as its name.
//
// Everything here lives in that set's namespace, and calls compiler builtins rather than the standard
// library's inline functions: the linker keeps one copy of those, and it might be another set's.
#pragma once

#include <cstdint>
#include <type_traits>

#include "backends/cpu/loops.h"

#if defined(__AVX512F__)
#include <immintrin.h>
#endif

// `out` may be an operand, but only element for element.
#if defined(__clang__)
#define OMNUM_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define OMNUM_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace omnum::cpu::OMNUM_ISA {

using std::int64_t;

#if defined(__AVX512F__)
inline constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif

template <class T, int Bytes> struct VectorOf {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from an alias of a dependent type.
  typedef T type __attribute__((vector_size(Bytes)));
};
template <class T, int Bytes = kVectorBytes> using Vector = typename VectorOf<T, Bytes>::type;
template <class T> inline constexpr int64_t kLanes = kVectorBytes / sizeof(T);

template <class T> [[gnu::always_inline]] inline T load(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}
template <class T> [[gnu::always_inline]] inline void store(void* to, T value) {
  __builtin_memcpy(to, &value, sizeof value);
}

// True if a comparison of vectors held in any lane.
template <class Mask> [[gnu::always_inline]] inline bool any_lane(Mask mask) {
#if defined(__AVX512F__)
  const auto words = __builtin_bit_cast(__m512i, mask);
  return _mm512_test_epi64_mask(words, words) != 0;
#elif defined(__AVX2__)
  return __builtin_ia32_pmovmskb256(__builtin_bit_cast(Vector<char>, mask)) != 0;
#else
  const auto words = __builtin_bit_cast(Vector<std::uint64_t>, mask);
  std::uint64_t any = 0;
  for (int i = 0; i < kLanes<std::uint64_t>; ++i) any |= words[i];
  return any != 0;
#endif
}

template <class T>
concept Real = std::is_floating_point_v<T>;
template <class T>
concept Whole = std::is_integral_v<T>;  // bool included
template <class T>
concept Integer = Whole<T> && !std::is_same_v<T, bool>;
template <class T>
concept Imaginary = kKindOf<T> == kComplex;

// Operations see a Boolean as a bool.
template <class T> [[gnu::always_inline]] inline auto value_of(T element) {
  if constexpr (std::is_same_v<T, Boolean>) {
    return static_cast<std::uint8_t>(element) != 0;
  } else {
    return element;
  }
}
template <class T> [[gnu::always_inline]] inline auto element_of(T value) {
  if constexpr (std::is_same_v<T, bool>) {
    return static_cast<Boolean>(value);
  } else {
    return value;
  }
}

template <class T, bool IsUniform> class Operand {
 public:
  explicit Operand(const void* data) : elements_(static_cast<const T*>(data)) {
    if constexpr (IsUniform) only_ = *elements_;
  }
  [[gnu::always_inline]] auto operator[](int64_t i) const {
    return value_of(IsUniform ? only_ : elements_[i]);
  }

 private:
  const T* elements_;
  T only_{};
};

// results[i] = at(i). A vector holds so many narrow results that a scalar tail would take longer than the rest, so there
// the last vector overlaps the one before. It is computed first, as `results` may be an operand.
template <class T, class At> [[gnu::always_inline]] inline void fill(T* results, int64_t n, const At& at) {
  if constexpr (sizeof(T) == 1 && kVectorBytes > 16) {
    if (n < kVectorBytes) {
      for (int64_t i = 0; i < n; ++i) results[i] = at(i);
      return;
    }
    T last[kVectorBytes];
    for (int64_t i = 0; i < kVectorBytes; ++i) last[i] = at(n - kVectorBytes + i);
    const int64_t whole = (n - 1) & -kVectorBytes;
    OMNUM_INDEPENDENT
    for (int64_t i = 0; i < whole; ++i) results[i] = at(i);
    __builtin_memcpy(results + n - kVectorBytes, last, kVectorBytes);
  } else {
    OMNUM_INDEPENDENT
#pragma GCC unroll 2
    for (int64_t i = 0; i < n; ++i) results[i] = at(i);
  }
}

// Passes a short row's length as a constant, so that the compiler can work across rows.
template <class F> [[gnu::always_inline]] inline void with_length(int64_t cols, F f) {
  switch (cols) {
    case 2: return f(std::integral_constant<int64_t, 2>{});
    case 3: return f(std::integral_constant<int64_t, 3>{});
    case 4: return f(std::integral_constant<int64_t, 4>{});
    case 8: return f(std::integral_constant<int64_t, 8>{});
    case 16: return f(std::integral_constant<int64_t, 16>{});
    case 32: return f(std::integral_constant<int64_t, 32>{});
    default: return f(cols);
  }
}

// Calls `f` with a type that has the dtype's size.
template <class F> auto by_size(DType dtype, F f) {
  switch (kDTypes[static_cast<int>(dtype)].size) {
    case 1: return f(std::uint8_t{});
    case 2: return f(std::uint16_t{});
    case 4: return f(std::uint32_t{});
    case 8: return f(std::uint64_t{});
    default: return f(Complex<double>{});
  }
}

Loop find_philox(Op op, Uniform uniform);
Loop find_elementwise(Op op, DType dtype, Uniform uniform);
Loop find_vector_math(Op op, DType dtype);
Loop find_approximation(Op op, DType dtype);
Loop find_scalar_operand(Op op, DType dtype, Uniform uniform);
Loop find_cast(DType from, DType to);
Move find_gather(DType dtype);
Move find_scatter(DType dtype);
Fold find_fold(Reduction reduction, DType from, DType to);
Loop find_sum_of_products(DType dtype);
LeafSum find_leaf_sum(DType dtype);
Searches find_search(Reduction reduction, DType dtype);
Lookup find_lookup(DType dtype);
Update find_replacement(DType dtype);
Update find_update(Reduction reduction, DType dtype, DType values);
ScanLoop find_scan(Reduction reduction, DType dtype);
RecurrenceLoop find_recurrence(DType dtype, int64_t width);
CompressLoop find_compress(DType dtype, bool positions);
Factoriser find_factoriser(const Factorisation& what, DType dtype);
Multiplier find_multiplier(DType dtype);
int64_t measure_peak_flops(DType dtype, int64_t steps);

}  // namespace omnum::cpu::OMNUM_ISA
