// Conversions between all dtypes.
#include "backends/cpu/loops/numbers.h"
#include "runtime/faults.h"

#if defined(__F16C__)
#include <immintrin.h>
#endif

namespace omnum::cpu::OMNUM_ISA {
namespace {

float widen(Half half) {
  const auto bits = static_cast<std::uint32_t>(half);
  const std::uint32_t size = bits & 0x7fffU;
  const float normal =
      __builtin_bit_cast(float, (size << 13U) + (size >= 0x7c00U ? 224U << 23U : 112U << 23U));
  const float magnitude = size < 0x400U ? static_cast<float>(size) * 0x1p-24F : normal;
  return __builtin_bit_cast(float, __builtin_bit_cast(std::uint32_t, magnitude) | (bits & 0x8000U) << 16U);
}

// Rounds once, to even: by way of float32 a double would be rounded twice.
Half narrow(double value, unsigned& faults) {
  const auto bits = __builtin_bit_cast(std::uint64_t, value);
  const std::uint64_t sign = bits >> 48U & 0x8000U;
  const std::uint64_t size = bits & ~(std::uint64_t{1} << 63U);
  const auto bits_of = [](double x) { return __builtin_bit_cast(std::uint64_t, x); };
  if (size > bits_of(kInfinity<double>)) return static_cast<Half>(sign | 0x7e00U | (size >> 42U & 0x3ffU));
  if (size >= bits_of(65520.0)) {
    if (size != bits_of(kInfinity<double>)) faults |= kOverflow;
    return static_cast<Half>(sign | 0x7c00U);
  }
  // Beside 2^28 a double's last bit is worth 2^-24, the spacing of subnormal halves.
  if (size < bits_of(0x1p-14))
    return static_cast<Half>(sign | (bits_of(libm::fabs(value) + 0x1p28) & 0x7ffU));
  const std::uint64_t rounded = size + (std::uint64_t{1} << 41U) - 1 + (size >> 42U & 1U);
  return static_cast<Half>(sign | ((rounded >> 42U) - (1008U << 10U)));
}

template <class To, class From> [[gnu::always_inline]] inline To convert(From x, unsigned& faults) {
  if constexpr (std::is_same_v<From, Half>) {
    return convert<To>(widen(x), faults);
  } else if constexpr (std::is_same_v<To, Boolean>) {
    return element_of(!is_zero(x));
  } else if constexpr (Imaginary<To> && Imaginary<From>) {
    return {convert<decltype(To::re)>(x.re, faults), convert<decltype(To::re)>(x.im, faults)};
  } else if constexpr (Imaginary<To>) {
    return {convert<decltype(To::re)>(x, faults), 0};
  } else if constexpr (Imaginary<From>) {
    return convert<To>(x.re, faults);
  } else if constexpr (std::is_same_v<To, Half>) {
    return narrow(static_cast<double>(x), faults);
  } else if constexpr (Integer<To> && Real<From>) {
    return truncate<To>(x);
  } else {
    return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse): int8 is a number here.
  }
}

// Converts as many elements as the processor's float16 instructions can, and gives their number.
template <class To, class From>
int64_t convert_in_hardware([[maybe_unused]] To* to, [[maybe_unused]] const From* from,
                            [[maybe_unused]] int64_t n) {
  int64_t i = 0;
#if defined(__F16C__)
  if constexpr (std::is_same_v<From, Half> && std::is_same_v<To, float>) {
    for (; i + 8 <= n; i += 8) store(to + i, _mm256_cvtph_ps(load<__m128i>(from + i)));
  } else if constexpr (std::is_same_v<From, float> && std::is_same_v<To, Half>) {
    for (; i + 8 <= n; i += 8)
      store(to + i, _mm256_cvtps_ph(load<__m256>(from + i), _MM_FROUND_TO_NEAREST_INT));
  }
#endif
  return i;
}

template <class To, class From>
void cast(void* out, const void* in, const void* /*second*/, const void* /*third*/, int64_t n) {
  if constexpr (std::is_same_v<To, From>) {
    __builtin_memmove(out, in, n * sizeof(To));
  } else {
    auto* results = static_cast<To*>(out);
    const Operand<From, false> source(in);
    const int64_t done = convert_in_hardware(results, static_cast<const From*>(in), n);
    unsigned faults = 0;
    if constexpr (sizeof(To) == 1 && sizeof(From) == 1)
      return fill(results, n, [&](int64_t i) { return convert<To>(source[i], faults); });
    OMNUM_INDEPENDENT
    for (int64_t i = done; i < n; ++i) results[i] = convert<To>(source[i], faults);
    if (faults != 0) set_raised_faults(raised_faults() | faults);
  }
}

}  // namespace

Loop find_cast(DType from, DType to) {
  return with_type(from, [&]<class From>(std::type_identity<From>) {
    return with_type(to, []<class To>(std::type_identity<To>) -> Loop { return cast<To, From>; });
  });
}

}  // namespace omnum::cpu::OMNUM_ISA
