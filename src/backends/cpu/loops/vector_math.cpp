// Transcendental functions, a vector at a time: NumPy's own loops where it has lent them, and else SLEEF's within 1 ULP.
// Without SLEEF, the C library's loops serve.
#include <utility>

#include "backends/cpu/borrowed_loop.h"
#include "backends/cpu/loops/operations.h"
#include "runtime/extended_precision.h"
#include "runtime/faults.h"

#if defined(OMNUM_HAVE_SLEEF) && (defined(__x86_64__) || defined(__aarch64__))
#include <sleef.h>

#if defined(__AVX512F__)
#define OMNUM_SLEEF_F32(name, ulp) Sleef_##name##f16_##ulp##avx512f
#define OMNUM_SLEEF_F64(name, ulp) Sleef_##name##d8_##ulp##avx512f
#elif defined(__AVX2__)
#define OMNUM_SLEEF_F32(name, ulp) Sleef_##name##f8_##ulp##avx2
#define OMNUM_SLEEF_F64(name, ulp) Sleef_##name##d4_##ulp##avx2
#elif defined(__x86_64__)
#define OMNUM_SLEEF_F32(name, ulp) Sleef_##name##f4_##ulp##sse2
#define OMNUM_SLEEF_F64(name, ulp) Sleef_##name##d2_##ulp##sse2
#else
#define OMNUM_SLEEF_F32(name, ulp) Sleef_##name##f4_##ulp##advsimd
#define OMNUM_SLEEF_F64(name, ulp) Sleef_##name##d2_##ulp##advsimd
#endif

// The plain forms of sin, cos and tan reduce a whole vector in the way that its largest angle needs, so an
// element's last bit would depend on its neighbours. SLEEF's deterministic forms choose for each lane.
#if defined(__AVX2__) || defined(__aarch64__)
#define OMNUM_LANEWISE(id, name, ulp) OMNUM_FROM_SLEEF(id, finz_##name, ulp)
#else
#define OMNUM_LANEWISE(id, name, ulp) OMNUM_FROM_SLEEF(id, cinz_##name, ulp)
#endif
#endif

namespace omnum::cpu::OMNUM_ISA {

#ifdef OMNUM_SLEEF_F32
namespace {

template <Op op> constexpr bool kUnary = info(op).arity == 1;

template <class T> constexpr T kMaxExponent = sizeof(T) == 4 ? __FLT_MAX_EXP__ : __DBL_MAX_EXP__;

// At most log2 of a positive number, read from its bits.
template <class T> T binary_exponent(T x) {
  if constexpr (sizeof(T) == 4)
    return static_cast<T>((__builtin_bit_cast(std::int32_t, x) >> 23) - 127);
  else
    return static_cast<T>(static_cast<std::int32_t>(__builtin_bit_cast(std::uint64_t, x) >> 52U) - 1023);
}

// SLEEF overflows a little early, and some of its functions do so for any huge operand. For a result that is not finite,
// of operands that are, this is false where that is surely right.
template <Op op, class T> bool may_be_early_overflow(T result, T a, T b) {
  constexpr T kPastExp = kMaxExponent<T> * T{0.7};  // A little over the logarithm of the largest number.
  constexpr T kHuge = 0x1p50;
  switch (op) {
    case Op::Exp:
    case Op::Expm1:
    case Op::Sinh:
    case Op::Cosh: return libm::fabs(a) < kPastExp;
    case Op::Log1p:
    case Op::Arccosh: return a > kHuge;
    case Op::Arcsinh:
    case Op::Hypot: return true;
    case Op::Power:
      return is_inf(result) & (a != 0) & ((b < 0) | (binary_exponent(libm::fabs(a)) * b <= kMaxExponent<T>));
    default: return false;
  }
}

template <Op op, class T> [[gnu::noinline]] void mend_overflows(T* results, const T* a, const T* b,
                                                                int64_t n) {
  const auto is_doubtful = [&](int64_t i) {
    return !is_finite(results[i]) & is_finite(a[i]) & is_finite(b[i]) &
           may_be_early_overflow<op>(results[i], a[i], b[i]);
  };
  unsigned any = 0;
  for (int64_t i = 0; i < n; ++i) any |= is_doubtful(i) ? 1 : 0;
  for (int64_t i = 0; i < n && any != 0; ++i) {
    if (!is_doubtful(i)) continue;
    // The C library's own two are over 1 ULP there.
    if constexpr (op == Op::Sinh || op == Op::Cosh) {
      results[i] = in_extended_precision(
          [&] { return static_cast<T>(op == Op::Sinh ? __builtin_sinhl(a[i]) : __builtin_coshl(a[i])); });
    } else if constexpr (kUnary<op>) {
      results[i] = Operation<op>::apply(a[i]);
    } else {
      results[i] = Operation<op>::apply(a[i], b[i]);
    }
  }
}

// The processor's flags mean nothing after SLEEF, so the faults are derived from the results. This has no
// branch: an array that is full of zeros, negative numbers or NaNs must not be slow.
template <Op op, class T>
[[gnu::noinline]] unsigned faults_of(const T* results, const T* a, const T* b, int64_t n) {
  using Mask = decltype(Vector<T>{} != Vector<T>{});
  Mask invalid{};
  Mask at_pole{};
  Mask overflow{};
  for (int64_t i = 0; i < n; i += kLanes<T>) {
    const auto result = load<Vector<T>>(results + i);
    const auto x = load<Vector<T>>(a + i);
    const auto y = load<Vector<T>>(b + i);
    invalid |= (result != result) & (x == x) & (y == y);
    const Mask became_infinite = (result == result) & (result * 0 != 0) & (x * 0 + y * 0 == 0);
    const Mask is_pole = kHasOnlyPoles<op> ? became_infinite : (kIsPower<op> ? x : y) == 0;
    at_pole |= became_infinite & is_pole;
    overflow |= became_infinite & ~is_pole;
  }
  return (any_lane(invalid) ? kInvalid : 0) | (any_lane(at_pole) ? kDivideByZero : 0) |
         (any_lane(overflow) ? kOverflow : 0);
}

template <class T> bool all_finite(const T* x, int64_t n) {
  // One chain of additions would wait for each in turn.
  Vector<T> even{};
  Vector<T> odd = load<Vector<T>>(x + n - kLanes<T>) * 0;
  for (int64_t i = 0; i + 2 * kLanes<T> <= n; i += 2 * kLanes<T>) {
    even += load<Vector<T>>(x + i) * 0;
    odd += load<Vector<T>>(x + i + kLanes<T>) * 0;
  }
  return !any_lane(even + odd != 0);
}

// SLEEF is within 1 ULP, but misses the nearest number at some angles that a program may turn into whole degrees.
template <Op op, class T> Vector<T> exact_at_easy_angles(Vector<T> result, Vector<T> x, Vector<T> y) {
  const Vector<T> one = Vector<T>{} + 1;
  const Vector<T> pi_over_4 = one * static_cast<T>(0x1.921fb54442d18p-1);
  const auto odd = [&](Vector<T> operand, Vector<T> value) {
    const Vector<T> mended = x == operand ? value : result;
    return x == -operand ? -value : mended;
  };
  if constexpr (op == Op::Arccos) return x == T{0.5} ? one * static_cast<T>(0x1.0c152382d7366p0) : result;
  if constexpr (op == Op::Arctan && sizeof(T) == 4) return odd(one, pi_over_4);
  if constexpr (op == Op::Tan && sizeof(T) == 4) return odd(pi_over_4, one);
  if constexpr (op == Op::Arctan2 && sizeof(T) == 4) return y > 0 ? odd(y, pi_over_4) : result;
  return result;
}

// These round to their operand when that is tiny, which SLEEF can miss by just over 1 ULP.
template <Op op, class T> Vector<T> exact_near_zero(Vector<T> result, Vector<T> x) {
  if constexpr (op != Op::Tanh && op != Op::Arcsinh && op != Op::Arctanh) return result;
  constexpr T kTiny = sizeof(T) == 4 ? 0x1p-13 : 0x1p-28;
  return (x < kTiny) & (x > -kTiny) ? x : result;
}

template <class T> const BorrowedLoop* find_borrowed(Op op) {
  const BorrowedLoop& loop = borrowed_loop(op, sizeof(T) == 4 ? DType::F32 : DType::F64);
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  if (loop.vector_bytes == 0 || loop.vector_bytes > kVectorBytes) return nullptr;
#endif
  // Without a fused multiply-add, SLEEF is no quicker than scalar code, and misses easy values such as exp(1).
  return loop.function != nullptr ? &loop : nullptr;
}

// With no function of SLEEF's, the loop is the borrowed one.
template <auto function> constexpr bool kIsBorrowed = requires { std::nullptr_t{function}; };

// `n` is a whole number of vectors, and `results` is apart from the operands, or NumPy might take another path.
template <Op op, class T, auto function> unsigned map_vectors(T* results, const T* a, const T* b, int64_t n) {
  if constexpr (kIsBorrowed<function>) {
    const void* operands[]{a, kUnary<op> ? results : b, results};
    const std::intptr_t count = n;
    const std::intptr_t strides[]{sizeof(T), sizeof(T), sizeof(T)};
    (*find_borrowed<T>(op))(operands, &count, strides);
    collect_library_faults();
    // NumPy's warnings come from the flags, so ours can. But its vector code for powers raises some in passing.
    if (!kIsPower<op>) return raised_faults();
  } else {
    for (int64_t i = 0; i < n; i += kLanes<T>) {
      const auto x = load<Vector<T>>(a + i);
      if constexpr (kUnary<op>) {
        store(results + i, exact_at_easy_angles<op, T>(exact_near_zero<op, T>(function(x), x), x, x));
      } else {
        const auto y = load<Vector<T>>(b + i);
        store(results + i, exact_at_easy_angles<op, T>(function(x, y), x, y));
      }
    }
  }
  if (all_finite(results, n)) return 0;
  if constexpr (!kIsBorrowed<function>) mend_overflows<op>(results, a, b, n);
  return faults_of<op>(results, a, b, n);
}

// One number, with as few looks at the processor's flags as can be: each takes as long as the function. False unless its
// result is finite, and so raises nothing.
template <Op op, class T, auto function> bool map_ordinary_number(T& result, T a, T b) {
  const unsigned faults = raised_faults();
  // SLEEF declares its functions free of effects, so a compiler could else make the call after the flags are restored.
  volatile T value;
  if constexpr (kIsBorrowed<function>) {
    // Apart, or NumPy might take another path.
    T places[3][2 * kLanes<T>];
    places[0][0] = a;
    places[1][0] = b;
    const void* operands[]{places[0], places[kUnary<op> ? 2 : 1], places[2]};
    const std::intptr_t count = 1;
    const std::intptr_t strides[]{sizeof(T), sizeof(T), sizeof(T)};
    (*find_borrowed<T>(op))(operands, &count, strides);
    value = places[2][0];
  } else {
    Vector<T> x;
    Vector<T> y;
    for (int lane = 0; lane < kLanes<T>; ++lane) x[lane] = a, y[lane] = b;
    if constexpr (kUnary<op>) {
      value = exact_at_easy_angles<op, T>(exact_near_zero<op, T>(function(x), x), x, x)[0];
    } else {
      value = exact_at_easy_angles<op, T>(function(x, y), x, y)[0];
    }
  }
  set_raised_faults(faults);
  if (!__builtin_isfinite(value)) return false;
  result = value;
  return true;
}

template <Op op, class T, auto function>
void map(void* out, const void* first, const void* second, const void* /*third*/, int64_t n) {
  constexpr int64_t kBatch = 2048 / sizeof(T);
  auto* results = static_cast<T*>(out);
  const auto* a = static_cast<const T*>(first);
  const auto* b = kUnary<op> ? a : static_cast<const T*>(second);
  if (n == 1 && map_ordinary_number<op, T, function>(*results, *a, *b)) return;
  // NumPy 2.0 takes arrays that merely touch for overlapping.
  const auto touches = [&](const T* operand) { return operand <= results + n && results <= operand + n; };
  const bool in_place = touches(a) || touches(b);
  const int64_t whole = n - n % kLanes<T>;
  unsigned faults = raised_faults();
  alignas(kVectorBytes) T padded[kBatch + 2 * kLanes<T>];
  T* const spare = padded + kLanes<T>;
  // NumPy's loops raise a flag once a call, which is slow. SLEEF's results are checked while they are in the first cache.
  const int64_t batch = kIsBorrowed<function> && !in_place ? whole : kBatch;
  if constexpr (kIsBorrowed<function>) {
    // What earlier code has left in the x87 unit is not this operation's.
    collect_library_faults();
    set_raised_faults(faults);
  }
  for (int64_t i = 0; i < whole; i += batch) {
    const int64_t count = whole - i < batch ? whole - i : batch;
    faults |= map_vectors<op, T, function>(in_place ? spare : results + i, a + i, b + i, count);
    if (in_place) __builtin_memcpy(results + i, spare, count * sizeof(T));
  }
  if (whole < n) {
    // The tail takes the same code, so that a result never depends on its position.
    T last_a[kLanes<T>];
    T last_b[kLanes<T>];
    for (int64_t lane = 0; lane < kLanes<T>; ++lane) {
      const int64_t i = whole + lane < n ? whole + lane : whole;
      last_a[lane] = a[i];
      last_b[lane] = b[i];
    }
    faults |= map_vectors<op, T, function>(spare, last_a, last_b, kLanes<T>);
    for (int64_t i = whole; i < n; ++i) results[i] = spare[i - whole];
  }
  set_raised_faults(faults);
}

template <Op op, class T, auto function> Loop borrowed_or() {
  return find_borrowed<T>(op) != nullptr ? map<op, T, nullptr> : map<op, T, function>;
}

template <std::size_t first, class V, std::size_t... lanes>
V every_other(V low, V high, std::index_sequence<lanes...> /*each*/) {
  return __builtin_shufflevector(low, high, (first + 2 * lanes)...);
}

// A lane of `a` and a lane of `b` in turn, from the lane `first` on.
template <std::size_t first, class V, std::size_t... lanes> V in_turn(
    V a, V b, std::index_sequence<lanes...> /*each*/) {
  return __builtin_shufflevector(a, b, (first + lanes / 2 + lanes % 2 * sizeof...(lanes))...);
}

// exp(x) * (cos(y) + i sin(y)). The C library has the numbers whose exp(x) is not normal, or whose y is not finite.
template <class T, auto exp, auto sincos>
void complex_exp(void* out, const void* in, const void* /*second*/, const void* /*third*/, int64_t n) {
  constexpr T kLimit = kMaxExponent<T> * T{0.66};
  constexpr auto kEachLane = std::make_index_sequence<kLanes<T>>{};
  unsigned faults = raised_faults();
  for (int64_t i = 0; i < n; i += kLanes<T>) {
    const int64_t count = n - i < kLanes<T> ? n - i : kLanes<T>;
    const Complex<T>* operands = static_cast<const Complex<T>*>(in) + i;
    Complex<T> tail[kLanes<T>];
    if (count < kLanes<T>) {
      for (int64_t lane = 0; lane < kLanes<T>; ++lane) tail[lane] = operands[lane < count ? lane : 0];
      operands = tail;
    }
    const auto low = load<Vector<T>>(operands);
    const auto high = load<Vector<T>>(operands + kLanes<T> / 2);
    const Vector<T> x = every_other<0>(low, high, kEachLane);
    const Vector<T> y = every_other<1>(low, high, kEachLane);
    // A pure phase is the commonest operand.
    Vector<T> size = Vector<T>{} + 1;
    if (any_lane(x != 0)) size = exp(x);
    const auto [sine, cosine] = sincos(y);
    const auto is_unusual = ~((x < kLimit) & (x > -kLimit) & (y * 0 == 0));
    Complex<T>* const results = static_cast<Complex<T>*>(out) + i;
    Complex<T>* const whole = count < kLanes<T> ? tail : results;
    store(whole, in_turn<0>(size * cosine, size * sine, kEachLane));
    store(whole + kLanes<T> / 2, in_turn<kLanes<T> / 2>(size * cosine, size * sine, kEachLane));
    for (int64_t lane = 0; whole == tail && lane < count; ++lane) results[lane] = tail[lane];
    if (!any_lane(is_unusual)) continue;
    set_raised_faults(faults);
    for (int64_t lane = 0; lane < count; ++lane) {
      if (is_unusual[lane] != 0) results[lane] = libm::cexp(Complex<T>{x[lane], y[lane]});
    }
    faults = raised_faults();
  }
  set_raised_faults(faults);
}

}  // namespace

Loop find_vector_math(Op op, DType dtype) {
#if defined(__AVX2__) || defined(__aarch64__)
  if (op == Op::Exp && dtype == DType::C64)
    return complex_exp<float, OMNUM_SLEEF_F32(exp, u10), OMNUM_SLEEF_F32(finz_sincos, u10)>;
  if (op == Op::Exp && dtype == DType::C128)
    return complex_exp<double, OMNUM_SLEEF_F64(exp, u10), OMNUM_SLEEF_F64(finz_sincos, u10)>;
#endif
  if (dtype != DType::F32 && dtype != DType::F64) return nullptr;
#define OMNUM_FROM_SLEEF(id, name, ulp)                                                   \
  case Op::id:                                                                            \
    return dtype == DType::F32 ? borrowed_or<Op::id, float, OMNUM_SLEEF_F32(name, ulp)>() \
                               : borrowed_or<Op::id, double, OMNUM_SLEEF_F64(name, ulp)>()
  switch (op) {
    OMNUM_FROM_SLEEF(Power, pow, u10);
    OMNUM_FROM_SLEEF(Cbrt, cbrt, u10);
    OMNUM_FROM_SLEEF(Exp, exp, u10);
    OMNUM_FROM_SLEEF(Exp2, exp2, u10);
    OMNUM_FROM_SLEEF(Expm1, expm1, u10);
    OMNUM_FROM_SLEEF(Log, log, u10);
    OMNUM_FROM_SLEEF(Log2, log2, u10);
    OMNUM_FROM_SLEEF(Log10, log10, u10);
    OMNUM_FROM_SLEEF(Log1p, log1p, u10);
    OMNUM_LANEWISE(Sin, sin, u10);
    OMNUM_LANEWISE(Cos, cos, u10);
    OMNUM_LANEWISE(Tan, tan, u10);
    OMNUM_FROM_SLEEF(Arcsin, asin, u10);
    OMNUM_FROM_SLEEF(Arccos, acos, u10);
    OMNUM_FROM_SLEEF(Arctan, atan, u10);
    OMNUM_FROM_SLEEF(Arctan2, atan2, u10);
    OMNUM_FROM_SLEEF(Hypot, hypot, u05);
    OMNUM_FROM_SLEEF(Sinh, sinh, u10);
    OMNUM_FROM_SLEEF(Cosh, cosh, u10);
    OMNUM_FROM_SLEEF(Tanh, tanh, u10);
    OMNUM_FROM_SLEEF(Arcsinh, asinh, u10);
    OMNUM_FROM_SLEEF(Arccosh, acosh, u10);
    OMNUM_FROM_SLEEF(Arctanh, atanh, u10);
    default: return nullptr;
  }
#undef OMNUM_FROM_SLEEF
}

Loop find_approximation(Op op, DType dtype) {
  if (dtype != DType::F32 && dtype != DType::F64) return nullptr;
  // With AVX-512, NumPy's loops of these are quicker still.
  const bool is_beaten =
      op == Op::Cbrt || op == Op::Log2 || op == Op::Sinh || op == Op::Cosh || op == Op::Tanh;
  if (kVectorBytes == 64 && is_beaten && find_borrowed<double>(op) != nullptr) return nullptr;
#define OMNUM_FROM_SLEEF(id, name, ulp)                                         \
  case Op::id:                                                                  \
    return dtype == DType::F32 ? map<Op::id, float, OMNUM_SLEEF_F32(name, ulp)> \
                               : map<Op::id, double, OMNUM_SLEEF_F64(name, ulp)>
  switch (op) {
    OMNUM_FROM_SLEEF(Cbrt, cbrt, u35);
    OMNUM_FROM_SLEEF(Log, log, u35);
    OMNUM_FROM_SLEEF(Log2, log2, u35);
    OMNUM_LANEWISE(Sin, sin, u35);
    OMNUM_LANEWISE(Cos, cos, u35);
    OMNUM_LANEWISE(Tan, tan, u35);
    OMNUM_FROM_SLEEF(Arcsin, asin, u35);
    OMNUM_FROM_SLEEF(Arccos, acos, u35);
    OMNUM_FROM_SLEEF(Arctan, atan, u35);
    OMNUM_FROM_SLEEF(Arctan2, atan2, u35);
    OMNUM_FROM_SLEEF(Sinh, sinh, u35);
    OMNUM_FROM_SLEEF(Cosh, cosh, u35);
    OMNUM_FROM_SLEEF(Tanh, tanh, u35);
    default: return nullptr;
  }
#undef OMNUM_FROM_SLEEF
}
#else
Loop find_vector_math(Op /*op*/, DType /*dtype*/) { return nullptr; }
Loop find_approximation(Op /*op*/, DType /*dtype*/) { return nullptr; }
#endif

}  // namespace omnum::cpu::OMNUM_ISA
