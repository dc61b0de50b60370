// Building blocks for the operations: the C library's functions, classification and conversion.
#pragma once

#include "backends/cpu/loops/isa.h"

namespace omnum::cpu::OMNUM_ISA {

namespace libm {
#define OMNUM_LIBM(name)                                              \
  template <Real T, class... Rest> inline T name(T x, Rest... rest) { \
    if constexpr (sizeof(T) == 4) {                                   \
      return __builtin_##name##f(x, rest...);                         \
    } else {                                                          \
      return __builtin_##name(x, rest...);                            \
    }                                                                 \
  }
// clang-format off
OMNUM_LIBM(fabs) OMNUM_LIBM(copysign) OMNUM_LIBM(sqrt) OMNUM_LIBM(cbrt) OMNUM_LIBM(fma) OMNUM_LIBM(fmod)
OMNUM_LIBM(floor) OMNUM_LIBM(ceil) OMNUM_LIBM(trunc) OMNUM_LIBM(rint) OMNUM_LIBM(nextafter) OMNUM_LIBM(ldexp)
OMNUM_LIBM(pow) OMNUM_LIBM(exp) OMNUM_LIBM(exp2) OMNUM_LIBM(expm1)
OMNUM_LIBM(log) OMNUM_LIBM(log2) OMNUM_LIBM(log10) OMNUM_LIBM(log1p)
OMNUM_LIBM(sin) OMNUM_LIBM(cos) OMNUM_LIBM(tan) OMNUM_LIBM(asin) OMNUM_LIBM(acos) OMNUM_LIBM(atan)
OMNUM_LIBM(atan2) OMNUM_LIBM(hypot)
OMNUM_LIBM(sinh) OMNUM_LIBM(cosh) OMNUM_LIBM(tanh) OMNUM_LIBM(asinh) OMNUM_LIBM(acosh) OMNUM_LIBM(atanh)
// clang-format on
#undef OMNUM_LIBM

                        using C64 = __complex__ float;
using C128 = __complex__ double;
inline Complex<float> csqrt(Complex<float> z) {
  return load<Complex<float>>(&static_cast<const C64&>(__builtin_csqrtf(load<C64>(&z))));
}
inline Complex<double> csqrt(Complex<double> z) {
  return load<Complex<double>>(&static_cast<const C128&>(__builtin_csqrt(load<C128>(&z))));
}
inline Complex<float> cexp(Complex<float> z) {
  return load<Complex<float>>(&static_cast<const C64&>(__builtin_cexpf(load<C64>(&z))));
}
inline Complex<double> cexp(Complex<double> z) {
  return load<Complex<double>>(&static_cast<const C128&>(__builtin_cexp(load<C128>(&z))));
}
}  // namespace libm

template <Real T> inline constexpr T kInfinity = __builtin_inff();
template <Real T> inline constexpr T kNan = __builtin_nanf("");

// These use | and &, not || and &&: a branch would stop a loop from being vectorised.
template <class T> inline bool is_nan(T x) {
  if constexpr (Imaginary<T>) {
    return is_nan(x.re) | is_nan(x.im);
  } else if constexpr (Real<T>) {
    return x != x;
  } else {
    return false;
  }
}

template <class T> inline bool is_inf(T x) {
  if constexpr (Imaginary<T>) {
    return is_inf(x.re) | is_inf(x.im);
  } else if constexpr (Real<T>) {
    return libm::fabs(x) == kInfinity<T>;
  } else {
    return false;
  }
}

template <class T> inline bool is_finite(T x) { return !(is_nan(x) | is_inf(x)); }

template <class T> inline bool is_zero(T x) {
  if constexpr (Imaginary<T>) {
    return (x.re == 0) & (x.im == 0);
  } else {
    return x == 0;
  }
}

// Integer arithmetic goes through this type, so that it wraps and is never undefined.
template <Integer T> using Wrapping = std::conditional_t<sizeof(T) < 8, std::uint32_t, std::uint64_t>;
template <Integer T> inline Wrapping<T> wrapping(T x) { return static_cast<Wrapping<T>>(x); }

// A float that does not fit gives what the processor gives, and raises its invalid flag.
template <Integer To, Real From> inline To truncate(From x) {
  if constexpr (std::is_same_v<To, std::uint64_t>) {
    constexpr From kTopBit = 0x1p63;
    const bool high = __builtin_isgreaterequal(x, kTopBit);
    return static_cast<To>(static_cast<int64_t>(x - (high ? kTopBit : 0))) ^ static_cast<To>(high) << 63U;
  } else if constexpr (sizeof(To) == 8 || std::is_same_v<To, std::uint32_t>) {
    return static_cast<To>(static_cast<int64_t>(x));
  } else {
    return static_cast<To>(static_cast<std::int32_t>(x));
  }
}

}  // namespace omnum::cpu::OMNUM_ISA
