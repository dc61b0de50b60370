// What each operation of ir/ops.def does to one element. A function has its operation's id as its name.
#pragma once

#include "backends/cpu/loops/numbers.h"
#include "ir/kernel.h"

namespace omnum::cpu::OMNUM_ISA::operations {

// Comparison. Complex numbers are in lexical order, and a NaN in either part fails every test.

template <class T> inline bool Equal(T a, T b) {
  if constexpr (Imaginary<T>) {
    return (a.re == b.re) & (a.im == b.im);
  } else {
    return a == b;
  }
}
template <class T> inline bool Less(T a, T b) {
  if constexpr (Imaginary<T>) {
    return ((a.re < b.re) & !is_nan(a.im) & !is_nan(b.im)) | ((a.re == b.re) & (a.im < b.im));
  } else {
    return a < b;
  }
}
template <class T> inline bool LessEqual(T a, T b) {
  if constexpr (Imaginary<T>) {
    return Less(a, b) | Equal(a, b);
  } else {
    return a <= b;
  }
}
template <class T> inline bool NotEqual(T a, T b) { return !Equal(a, b); }
template <class T> inline bool Greater(T a, T b) { return Less(b, a); }
template <class T> inline bool GreaterEqual(T a, T b) { return LessEqual(b, a); }
template <class T> inline bool IsNan(T a) { return is_nan(a); }
template <class T> inline bool IsInf(T a) { return is_inf(a); }
template <class T> inline bool IsFinite(T a) { return is_finite(a); }
template <Real T> inline bool Signbit(T a) { return libm::copysign(T{1}, a) < 0; }

template <class T> inline T Maximum(T a, T b) { return GreaterEqual(a, b) | is_nan(a) ? a : b; }
template <class T> inline T Minimum(T a, T b) { return LessEqual(a, b) | is_nan(a) ? a : b; }
template <class T> inline T Fmax(T a, T b) { return GreaterEqual(a, b) | is_nan(b) ? a : b; }
template <class T> inline T Fmin(T a, T b) { return LessEqual(a, b) | is_nan(b) ? a : b; }
inline bool Maximum(bool a, bool b) { return a | b; }
inline bool Minimum(bool a, bool b) { return a & b; }

// Arithmetic

inline bool Add(bool a, bool b) { return a | b; }
template <Integer T> inline T Add(T a, T b) { return static_cast<T>(wrapping(a) + wrapping(b)); }
template <Real T> inline T Add(T a, T b) { return a + b; }
template <Imaginary T> inline T Add(T a, T b) { return {a.re + b.re, a.im + b.im}; }

template <Integer T> inline T Subtract(T a, T b) { return static_cast<T>(wrapping(a) - wrapping(b)); }
template <Real T> inline T Subtract(T a, T b) { return a - b; }
template <Imaginary T> inline T Subtract(T a, T b) { return {a.re - b.re, a.im - b.im}; }

inline bool Multiply(bool a, bool b) { return a & b; }
template <Integer T> inline T Multiply(T a, T b) { return static_cast<T>(wrapping(a) * wrapping(b)); }
template <Real T> inline T Multiply(T a, T b) { return a * b; }
template <Imaginary T> inline T Multiply(T a, T b) {
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  // Spelled out, or GCC fuses a loop's vector part and not its tail. NumPy fuses these too.
  return {libm::fma(a.re, b.re, -(a.im * b.im)), libm::fma(a.re, b.im, a.im * b.re)};
#else
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
#endif
}

template <Real T> inline T Divide(T a, T b) { return a / b; }
// Smith's method: scaling by the divisor's larger part keeps the intermediates in range.
template <Imaginary T> inline T Divide(T a, T b) {
  if (is_zero(b)) return {a.re / libm::fabs(b.re), a.im / libm::fabs(b.re)};
  if (libm::fabs(b.re) >= libm::fabs(b.im)) {
    const auto ratio = b.im / b.re;
    const auto scale = 1 / (b.re + b.im * ratio);
    return {(a.re + a.im * ratio) * scale, (a.im - a.re * ratio) * scale};
  }
  const auto ratio = b.re / b.im;
  const auto scale = 1 / (b.im + b.re * ratio);
  return {(a.re * ratio + a.im) * scale, (a.im * ratio - a.re) * scale};
}

template <Integer T> inline T Negative(T a) { return static_cast<T>(0 - wrapping(a)); }
template <Real T> inline T Negative(T a) { return -a; }
template <Imaginary T> inline T Negative(T a) { return {-a.re, -a.im}; }
template <class T> inline T Positive(T a) { return a; }
template <class T> inline T Square(T a) { return Multiply(a, a); }

template <Integer T> inline T Reciprocal(T a) { return truncate<T>(1.0 / static_cast<double>(a)); }
template <Real T> inline T Reciprocal(T a) { return 1 / a; }
template <Imaginary T> inline T Reciprocal(T a) {
  if (libm::fabs(a.im) <= libm::fabs(a.re)) {
    const auto ratio = a.im / a.re;
    const auto divisor = a.re + a.im * ratio;
    return {1 / divisor, -ratio / divisor};
  }
  const auto ratio = a.re / a.im;
  const auto divisor = a.re * ratio + a.im;
  return {ratio / divisor, -1 / divisor};
}
template <Imaginary T> inline T Inverse(T a) {
  if (a.re == 0 && a.im == 0) return {1 / libm::fabs(a.re), a.im / a.re};
  return Reciprocal(a);
}

template <class T> inline T Conjugate(T a) {
  if constexpr (Imaginary<T>) a.im = -a.im;
  return a;
}

template <Whole T> inline T Absolute(T a) {
  if constexpr (std::is_signed_v<T>) {
    return a < 0 ? Negative(a) : a;
  } else {
    return a;
  }
}
template <Real T> inline T Absolute(T a) { return libm::fabs(a); }
template <Real T> inline T Absolute(Complex<T> a) {
  const T re = libm::fabs(a.re);
  const T im = libm::fabs(a.im);
  const T larger = Maximum(re, im);
  const T ratio = Minimum(re, im) / (larger == 0 ? 1 : larger);
  const T length = larger * libm::sqrt(1 + ratio * ratio);
  return is_inf(a) ? kInfinity<T> : length;
}

template <Integer T> inline T Sign(T a) { return static_cast<T>(T{a > 0} - T{Less(a, T{0})}); }
template <Real T> inline T Sign(T a) { return is_nan(a) ? a : T(a > 0) - T(a < 0); }
template <Real T> inline Complex<T> Sign(Complex<T> a) {
  const T length = libm::hypot(a.re, a.im);
  if (is_nan(length) || (is_inf(a.re) && is_inf(a.im))) return {kNan<T>, kNan<T>};
  if (is_inf(a.re)) return {libm::copysign(T{1}, a.re), 0};
  if (is_inf(length)) return {0, libm::copysign(T{1}, a.im)};
  if (length == 0) return {0, 0};
  return {a.re / length, a.im / length};
}

// Integer division. Dividing by zero gives zero, and the lowest value by -1 gives itself.

template <Integer T> inline T quotient(T a, T b) {
  const T divisor = b == 0 ? T{1} : b;
  T result;
  if constexpr (sizeof(T) <= 2) {
    // Exact, since the float's error is smaller than the gap to the next integer; and it vectorises.
    result = static_cast<T>(static_cast<std::int32_t>(static_cast<float>(a) / static_cast<float>(divisor)));
  } else if constexpr (std::is_unsigned_v<T>) {
    result = a / divisor;
  } else if constexpr (sizeof(T) == 4) {
    const T safe = divisor == -1 ? 1 : divisor;
    const auto exact = static_cast<T>(static_cast<double>(a) / static_cast<double>(safe));
    result = divisor == -1 ? Negative(a) : exact;
  } else {
    result = divisor == -1 ? Negative(a) : a / divisor;
  }
  return b == 0 ? T{0} : result;
}
template <Integer T> inline T Fmod(T a, T b) {
  const T left = Subtract(a, Multiply(quotient(a, b), b));
  return b == 0 ? T{0} : left;
}
template <class T> inline bool rounds_down(T left, T b) {
  return (left != 0) & (Less(left, T{0}) != Less(b, T{0}));
}
template <Integer T> inline T Remainder(T a, T b) {
  const T left = Fmod(a, b);
  return Add(left, rounds_down(left, b) ? b : T{0});
}
template <Integer T> inline T FloorDivide(T a, T b) {
  return Subtract(quotient(a, b), T{rounds_down(Fmod(a, b), b)});
}

// The C library's fmod works a bit at a time. While the quotient fits the mantissa, one fused step is exact.
template <Real T> inline T Fmod(T a, T b) {
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  const T size = libm::fabs(a);
  const T step = libm::fabs(b);
  const T steps = libm::trunc(size / step);
  if (steps < (sizeof(T) == 4 ? 0x1p23 : 0x1p52) && is_finite(step)) {
    const T left = libm::fma(-steps, step, size);
    return libm::copysign(left < 0 ? left + step : left, a);
  }
#endif
  return libm::fmod(a, b);
}
template <Real T> inline T Remainder(T a, T b) {
  const T left = Fmod(a, b);
  if (left == 0) return libm::copysign(T{0}, b);
  return rounds_down(left, b) ? left + b : left;
}
template <Real T> inline T FloorDivide(T a, T b) {
  if (b == 0) return a / b;
  const T left = Fmod(a, b);
  const T nearly = (a - left) / b - T(rounds_down(left, b));
  if (nearly == 0) return libm::copysign(T{0}, a / b);
  const T below = libm::floor(nearly);
  return nearly - below > T{0.5} ? below + 1 : below;
}

// The exponent was checked not to be negative.
template <Integer T> inline T Power(T base, T exponent) {
  T result = 1;
  for (auto bits = wrapping(exponent); bits != 0; bits >>= 1U, base = Multiply(base, base)) {
    if ((bits & 1U) != 0) result = Multiply(result, base);
  }
  return result;
}
template <Real T> inline T Power(T a, T b) { return libm::pow(a, b); }
// In double precision, since Microsoft's powf rounds the least subnormals to zero.
template <Real T> inline T SmallPower(T a, T b) { return static_cast<T>(libm::pow(double{a}, double{b})); }

template <Integer T> inline auto magnitude(T a) { return static_cast<std::make_unsigned_t<T>>(Absolute(a)); }
template <Integer T> inline T Gcd(T a, T b) {
  auto x = magnitude(a);
  for (auto y = magnitude(b); y != 0;) {
    const decltype(x) left = x % y;
    x = y;
    y = left;
  }
  return static_cast<T>(x);
}
template <Integer T> inline T Lcm(T a, T b) {
  using Size = std::make_unsigned_t<T>;
  const auto common = static_cast<Size>(Gcd(a, b));
  return common == 0 ? T{0}
                     : static_cast<T>(Multiply(static_cast<Size>(magnitude(a) / common), magnitude(b)));
}

// Logic and bits

inline bool LogicalAnd(bool a, bool b) { return a & b; }
inline bool LogicalOr(bool a, bool b) { return a | b; }
inline bool LogicalXor(bool a, bool b) { return a != b; }
inline bool LogicalNot(bool a) { return !a; }
template <Whole T> inline T BitwiseAnd(T a, T b) { return static_cast<T>(a & b); }
template <Whole T> inline T BitwiseOr(T a, T b) { return static_cast<T>(a | b); }
template <Whole T> inline T BitwiseXor(T a, T b) { return static_cast<T>(a ^ b); }
inline bool Invert(bool a) { return !a; }
template <Integer T> inline T Invert(T a) { return static_cast<T>(~a); }

// A count that is negative or too large shifts every bit out.
template <Integer T> inline constexpr Wrapping<T> kTopBit = 8 * sizeof(T) - 1;
template <Integer T> inline T LeftShift(T a, T count) {
  const auto shifted = static_cast<T>(wrapping(a) << (wrapping(count) & kTopBit<T>));
  return wrapping(count) <= kTopBit<T> ? shifted : T{0};
}
template <Integer T> inline T RightShift(T a, T count) {
  const bool within = wrapping(count) <= kTopBit<T>;
  const auto shifted = static_cast<T>(a >> (within ? wrapping(count) : kTopBit<T>));
  return within || std::is_signed_v<T> ? shifted : T{0};
}
template <Integer T> inline std::uint8_t BitwiseCount(T a) { return __builtin_popcountll(magnitude(a)); }

// Rounding and the parts of a float

template <Whole T> inline T Floor(T a) { return a; }
template <Whole T> inline T Ceil(T a) { return a; }
template <Whole T> inline T Trunc(T a) { return a; }
template <Real T> inline T Floor(T a) { return libm::floor(a); }
template <Real T> inline T Ceil(T a) { return libm::ceil(a); }
template <Real T> inline T Trunc(T a) { return libm::trunc(a); }
template <Real T> inline T Rint(T a) { return libm::rint(a); }
template <Imaginary T> inline T Rint(T a) { return {libm::rint(a.re), libm::rint(a.im)}; }
template <Real T> inline T Copysign(T a, T b) { return libm::copysign(a, b); }
template <Real T> inline T Nextafter(T a, T b) { return libm::nextafter(a, b); }
// The exponent arrives as a float, which is exact wherever it matters.
template <Real T> inline T Ldexp(T a, T exponent) {
  return libm::ldexp(a, static_cast<int>(Minimum(Maximum(exponent, T{-9999}), T{9999})));
}

// Functions. vector_math.cpp has faster forms of most.

template <Real T> inline T Sqrt(T a) { return libm::sqrt(a); }
template <Imaginary T> inline T Sqrt(T a) { return libm::csqrt(a); }
template <Real T> inline T Cbrt(T a) { return libm::cbrt(a); }
template <Real T> inline T Exp(T a) { return libm::exp(a); }
template <Imaginary T> inline T Exp(T a) { return libm::cexp(a); }
template <Real T> inline T Exp2(T a) { return libm::exp2(a); }
template <Real T> inline T Expm1(T a) { return libm::expm1(a); }
template <Real T> inline T Log(T a) { return libm::log(a); }
template <Real T> inline T Log2(T a) { return libm::log2(a); }
template <Real T> inline T Log10(T a) { return libm::log10(a); }
template <Real T> inline T Log1p(T a) { return libm::log1p(a); }
template <Real T> inline T Sin(T a) { return libm::sin(a); }
template <Real T> inline T Cos(T a) { return libm::cos(a); }
template <Real T> inline T Tan(T a) { return libm::tan(a); }
template <Real T> inline T Arcsin(T a) { return libm::asin(a); }
template <Real T> inline T Arccos(T a) { return libm::acos(a); }
template <Real T> inline T Arctan(T a) { return libm::atan(a); }
template <Real T> inline T Arctan2(T a, T b) { return libm::atan2(a, b); }
template <Real T> inline T Hypot(T a, T b) { return libm::hypot(a, b); }
template <Real T> inline T Sinh(T a) { return libm::sinh(a); }
template <Real T> inline T Cosh(T a) { return libm::cosh(a); }
template <Real T> inline T Tanh(T a) { return libm::tanh(a); }
template <Real T> inline T Arcsinh(T a) { return libm::asinh(a); }
template <Real T> inline T Arccosh(T a) { return libm::acosh(a); }
template <Real T> inline T Arctanh(T a) { return libm::atanh(a); }

template <Real T> inline T Logaddexp(T a, T b) {
  if (a == b) return a + static_cast<T>(0.693147180559945309417);  // Equal infinities have no difference.
  return Maximum(a, b) + libm::log1p(libm::exp(-libm::fabs(a - b)));
}
template <Real T> inline T Logaddexp2(T a, T b) {
  if (a == b) return a + 1;
  return Maximum(a, b) +
         static_cast<T>(1.442695040888963407360) * libm::log1p(libm::exp2(-libm::fabs(a - b)));
}

// These have loops of their own, and are declared only to let the table below name every operation.
template <class... T> void Cast(T...);
template <class... T> void Where(T...);
template <class... T> void PhiloxLow(T...);
template <class... T> void PhiloxHigh(T...);
template <class... T> void PhiloxBelow(T...);

}  // namespace omnum::cpu::OMNUM_ISA::operations

namespace omnum::cpu::OMNUM_ISA {

template <Op> struct Operation;
#define OP(id, ...)                                                             \
  template <> struct Operation<Op::id> {                                        \
    template <class... T> [[gnu::always_inline]] static auto apply(T... args) { \
      return operations::id(args...);                                           \
    }                                                                           \
  };
#define OMNUM_ONLY_PRIMITIVES
#include "ir/ops.def"
#undef OP

// The first never overflow, and the second have a pole where the base is zero. Any other has one where its last operand is.
template <Op op> inline constexpr bool kHasOnlyPoles =
    op == Op::Log || op == Op::Log2 || op == Op::Log10 || op == Op::Log1p || op == Op::Arctanh;
template <Op op> inline constexpr bool kIsPower = op == Op::Power || op == Op::SmallPower;

// The faults that NumPy reports for this result. A unary operation passes its operand twice.
template <Op op, class T> inline unsigned derive_faults(T result, T a, T b) {
  if constexpr (Whole<T>) {
    unsigned faults = b == 0 ? kDivideByZero : 0;
    if constexpr (op == Op::FloorDivide && std::is_signed_v<T>) {
      faults |= (a < 0) & (b == -1) & (result < 0) ? kOverflow : 0;
    }
    return faults;
  } else {
    if (is_finite(result) || is_nan(a) || is_nan(b)) return 0;
    const bool finite = is_finite(a) && is_finite(b);
    if (!is_inf(result)) return finite || Real<T> ? kInvalid : 0;
    if (!finite) return 0;
    return kHasOnlyPoles<op> || is_zero(kIsPower<op> ? a : b) ? kDivideByZero : kOverflow;
  }
}

}  // namespace omnum::cpu::OMNUM_ISA
