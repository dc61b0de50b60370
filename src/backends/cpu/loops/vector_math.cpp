// Transcendental functions from SLEEF, a vector at a time. Without it, the C library's loops serve.
#include "backends/cpu/borrowed_math.h"
#include "backends/cpu/loops/operations.h"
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

// SLEEF overflows early in places (log1p, sinh, asinh, acosh), and its flags mean nothing. So each
// result that is not finite is computed again by the C library, and the faults are derived from that.
template <Op op, class T>
[[gnu::noinline]] unsigned mend(T* results, const T* a, const T* b, int64_t n) {
  unsigned faults = 0;
  for (int64_t i = 0; i < n; ++i) {
    if (is_finite(results[i]) || (is_nan(results[i]) && (is_nan(a[i]) || is_nan(b[i])))) continue;
    if constexpr (kUnary<op>) {
      results[i] = Operation<op>::apply(a[i]);
    } else {
      results[i] = Operation<op>::apply(a[i], b[i]);
    }
    faults |= derive_faults<op>(results[i], a[i], b[i]);
  }
  return faults;
}

// False if there is none. Its operands are apart from its results, or it might take another path.
template <Op op, class T> bool run_borrowed(T* results, const T* a, const T* b, int64_t n) {
  if constexpr (kVectorBytes < 64) return false;
  const BorrowedLoop& loop = borrowed_loop(op, sizeof(T) == 4 ? DType::F32 : DType::F64);
  if (loop.function == nullptr) return false;
  const T* operands[]{a, kUnary<op> ? results : b, results};
  const std::intptr_t count = n;
  const std::intptr_t strides[]{sizeof(T), sizeof(T), sizeof(T)};
  loop.function(reinterpret_cast<char**>(const_cast<T**>(operands)), &count, strides, loop.data);
  return true;
}

// `n` is a whole number of vectors, and `results` is neither operand.
template <Op op, class T, auto function> unsigned map_vectors(T* results, const T* a, const T* b, int64_t n) {
  for (int64_t i = run_borrowed<op>(results, a, b, n) ? n : 0; i < n; i += kLanes<T>) {
    if constexpr (kUnary<op>) {
      store(results + i, function(load<Vector<T>>(a + i)));
    } else {
      store(results + i, function(load<Vector<T>>(a + i), load<Vector<T>>(b + i)));
    }
  }
  // A pass of its own: each call above would spill the running mask.
  decltype(Vector<T>{} != Vector<T>{}) suspect{};
  for (int64_t i = 0; i < n; i += kLanes<T>) {
    const auto result = load<Vector<T>>(results + i);
    suspect |= result * 0 != 0;
  }
  return any_lane(suspect) ? mend<op>(results, a, b, n) : 0;
}

template <Op op, class T, auto function>
void map(void* out, const void* first, const void* second, const void* /*third*/, int64_t n) {
  constexpr int64_t kBatch = 2048 / sizeof(T);
  auto* results = static_cast<T*>(out);
  const auto* a = static_cast<const T*>(first);
  const auto* b = kUnary<op> ? a : static_cast<const T*>(second);
  // NumPy 2.0 takes arrays that merely touch for overlapping.
  const auto touches = [&](const T* operand) { return operand <= results + n && results <= operand + n; };
  const bool in_place = touches(a) || touches(b);
  const int64_t whole = n - n % kLanes<T>;
  unsigned faults = raised_faults();
  alignas(kVectorBytes) T padded[kBatch + 2 * kLanes<T>];
  T* const spare = padded + kLanes<T>;
  for (int64_t i = 0; i < whole; i += kBatch) {
    const int64_t count = whole - i < kBatch ? whole - i : kBatch;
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

}  // namespace

Loop find_vector_math(Op op, DType dtype) {
  if (dtype != DType::F32 && dtype != DType::F64) return nullptr;
#define OMNUM_FROM_SLEEF(id, name, ulp)                                         \
  case Op::id:                                                                  \
    return dtype == DType::F32 ? map<Op::id, float, OMNUM_SLEEF_F32(name, ulp)> \
                               : map<Op::id, double, OMNUM_SLEEF_F64(name, ulp)>
  // The 3.5-ULP forms, except where there is none or where users count on exact cases: cbrt(27), log2(8).
  switch (op) {
    OMNUM_FROM_SLEEF(Power, pow, u10);
    OMNUM_FROM_SLEEF(FloatPower, pow, u10);
    OMNUM_FROM_SLEEF(Cbrt, cbrt, u10);
    OMNUM_FROM_SLEEF(Exp, exp, u10);
    OMNUM_FROM_SLEEF(Exp2, exp2, u10);
    OMNUM_FROM_SLEEF(Expm1, expm1, u10);
    OMNUM_FROM_SLEEF(Log, log, u35);
    OMNUM_FROM_SLEEF(Log2, log2, u10);
    OMNUM_FROM_SLEEF(Log10, log10, u10);
    OMNUM_FROM_SLEEF(Log1p, log1p, u10);
    OMNUM_LANEWISE(Sin, sin, u35);
    OMNUM_LANEWISE(Cos, cos, u35);
    OMNUM_LANEWISE(Tan, tan, u35);
    OMNUM_FROM_SLEEF(Arcsin, asin, u35);
    OMNUM_FROM_SLEEF(Arccos, acos, u35);
    OMNUM_FROM_SLEEF(Arctan, atan, u35);
    OMNUM_FROM_SLEEF(Arctan2, atan2, u35);
    OMNUM_FROM_SLEEF(Hypot, hypot, u05);
    OMNUM_FROM_SLEEF(Sinh, sinh, u35);
    OMNUM_FROM_SLEEF(Cosh, cosh, u35);
    OMNUM_FROM_SLEEF(Tanh, tanh, u35);
    OMNUM_FROM_SLEEF(Arcsinh, asinh, u10);
    OMNUM_FROM_SLEEF(Arccosh, acosh, u10);
    OMNUM_FROM_SLEEF(Arctanh, atanh, u10);
    default: return nullptr;
  }
#undef OMNUM_FROM_SLEEF
}
#else
Loop find_vector_math(Op /*op*/, DType /*dtype*/) { return nullptr; }
#endif

}  // namespace omnum::cpu::OMNUM_ISA
