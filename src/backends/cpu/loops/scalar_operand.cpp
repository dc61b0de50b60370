// Powers and divisions whose second operand is one value, for which there are far quicker ways.
#include "backends/cpu/loops/operations.h"
#include "runtime/faults.h"

namespace omnum::cpu::OMNUM_ISA {
namespace {

constexpr int64_t kBatch = 128;

// A batch of powers, in so much precision that the last rounding is the only one that counts: a float is
// held as a double, and a double as the sum of two.
template <class T> class Powers {
 public:
  Powers(const T* base, int64_t n, int halves) : n_(n) {
    if (halves % 2 == 0) {
      for (int64_t i = 0; i < n; ++i) set(i, base[i], 0);
      const auto whole = static_cast<unsigned>(halves / 2);
      for (unsigned bit = 1U << (31 - __builtin_clz(whole)) >> 1U; bit != 0; bit >>= 1U) {
        square();
        if ((whole & bit) != 0) multiply(base);
      }
      return;
    }
    for (int64_t i = 0; i < n; ++i) {
      const double root = libm::sqrt(double{base[i]});
      set(i, root, libm::fma(-root, root, double{base[i]}) / (2 * root + 0x1p-1000));
    }
    for (int factors = halves / 2; factors > 0; --factors) multiply(base);
  }

  // False if some result needs the C library: it is special, or the low part left the range.
  bool finish(T* results, const T* base, bool inverted) const {
    unsigned doubtful = 0;
    const auto each = [&](auto result_at) {
      for (int64_t i = 0; i < n_; ++i) {
        results[i] = static_cast<T>(result_at(i));
        doubtful |= is_doubtful(results[i], base[i], inverted) ? 1 : 0;
      }
    };
    if (inverted) {
      each([&](int64_t i) {
        const double inverse = 1 / high_[i];
        return kIsSplit ? libm::fma(inverse, libm::fma(-low(i), inverse, libm::fma(-high_[i], inverse, 1.0)),
                                    inverse)
                        : inverse;
      });
    } else {
      each([&](int64_t i) { return high_[i] + low(i); });
    }
    return doubtful == 0;
  }

  static bool is_doubtful(T result, T base, bool inverted) {
    constexpr T kLargest = kIsSplit ? static_cast<T>(0x1p900) : __FLT_MAX__;
    const bool is_ordinary = (libm::fabs(result) <= kLargest) & (libm::fabs(result) >= 1 / kLargest) &
                             (libm::fabs(base) >= 1 / kLargest);
    using Bits = std::conditional_t<kIsSplit, std::uint64_t, std::uint32_t>;
    return !(is_ordinary | ((__builtin_bit_cast(Bits, base) == 0) & !inverted));
  }

 private:
  static constexpr bool kIsSplit = sizeof(T) == 8;

  void multiply(const T* base) {
    for (int64_t i = 0; i < n_; ++i) {
      const double product = high_[i] * base[i];
      set(i, product, libm::fma(low(i), double{base[i]}, libm::fma(high_[i], double{base[i]}, -product)));
    }
  }
  void square() {
    for (int64_t i = 0; i < n_; ++i) {
      const double product = high_[i] * high_[i];
      set(i, product, libm::fma(2 * low(i), high_[i], libm::fma(high_[i], high_[i], -product)));
    }
  }

  double low(int64_t i) const { return kIsSplit ? low_[i] : 0; }
  void set(int64_t i, double high, double low) {
    high_[i] = high;
    if constexpr (kIsSplit) low_[i] = low;
  }

  int64_t n_;
  double high_[kBatch], low_[kBatch];
};

// All its exponents are one number, however they are passed.
template <class T> void small_power(void* out, const void* first, const void* second, const void* /*third*/,
                                    int64_t n) {
  const T exponent = *static_cast<const T*>(second);
  const bool inverted = exponent < 0;
  unsigned faults = raised_faults();
  for (int64_t done = 0; done < n; done += kBatch) {
    const int64_t count = n - done < kBatch ? n - done : kBatch;
    const T* base = static_cast<const T*>(first) + done;
    T results[kBatch]{};
    const bool is_sure =
        Powers<T>(base, count, static_cast<int>(libm::fabs(2 * exponent))).finish(results, base, inverted);
    for (int64_t i = 0; i < count && !is_sure; ++i) {
      if (!Powers<T>::is_doubtful(results[i], base[i], inverted)) continue;
      results[i] = operations::SmallPower(base[i], exponent);
      faults |= derive_faults<Op::Power>(results[i], base[i], exponent);
    }
    __builtin_memcpy(static_cast<T*>(out) + done, results, count * sizeof(T));
  }
  set_raised_faults(faults);
}

// Unsigned division by a multiplication, exact for every dividend (Granlund and Montgomery, 1994).
template <class U> class Divider {
 public:
  // The divisor is at least 2.
  explicit Divider(U divisor)
      : bits_(64 - __builtin_clzll(divisor - std::uint64_t{1})),
        factor_(static_cast<U>((((Wide{1} << bits_) - divisor) << kWidth) / divisor + 1)) {}

  U quotient(U dividend) const {
    const auto high = static_cast<U>(Double{dividend} * factor_ >> kWidth);
    return static_cast<U>(high + static_cast<U>(static_cast<U>(dividend - high) >> 1U)) >> (bits_ - 1);
  }

#if defined(__AVX2__)
  // Compilers widen each lane to multiply it. Taking the even lanes and then the odd ones is three times as quick.
  Vector<U> quotient(Vector<U> dividends) const
    requires(sizeof(U) == 4)
  {
    using Pairs = Vector<std::uint64_t>;
    const auto times_factor = [&](Pairs low_halves) {
#if defined(__AVX512F__)
      return Pairs(_mm512_maskz_mul_epu32(0xFF, __m512i(low_halves), __m512i(Pairs{} + factor_)));
#else
      return Pairs(__builtin_ia32_pmuludq256(Vector<int>(low_halves), Vector<int>(Pairs{} + factor_)));
#endif
    };
    const auto high = Vector<U>(times_factor(Pairs(dividends)) >> 32U |
                                (times_factor(Pairs(dividends) >> 32U) & ~0xFFFFFFFFULL));
    return (high + ((dividends - high) >> 1U)) >> (bits_ - 1);
  }
#endif

 private:
  using Wide = unsigned __int128;
  using Double = std::conditional_t<sizeof(U) == 8, Wide,
                                    std::conditional_t<sizeof(U) == 4, std::uint64_t, std::uint32_t>>;
  static constexpr unsigned kWidth = 8 * sizeof(U);

  unsigned bits_;
  U factor_;
};

// A quotient that is negative rounds down if the dividend is complemented before the division, and the result after it.
template <Op op, class T> void divide(void* out, const void* first, const void* second, const void* /*third*/,
                                      int64_t n) {
  using U = std::make_unsigned_t<T>;
  const T divisor = *static_cast<const T*>(second);
  const auto* dividends = static_cast<const T*>(first);
  auto* results = static_cast<T*>(out);
  const bool is_negative = std::is_signed_v<T> && static_cast<int64_t>(divisor) < 0;
  const auto magnitude = static_cast<U>(is_negative ? 0 - static_cast<U>(divisor) : divisor);
  if (magnitude < 2) {
    unsigned faults = raised_faults();
    for (int64_t i = 0; i < n; ++i) {
      const T result = Operation<op>::apply(dividends[i], divisor);
      faults |= derive_faults<op>(result, dividends[i], divisor);
      results[i] = result;
    }
    return set_raised_faults(faults);
  }
  const Divider<U> divider(magnitude);
  const auto each = [&](auto flips) {
    int64_t done = 0;
    if constexpr (sizeof(T) == 4 && kVectorBytes > 16) {
      for (; done + kLanes<T> <= n; done += kLanes<T>) {
        const auto x = load<Vector<T>>(dividends + done);
        const auto bits = Vector<U>(x);
        const auto sign = std::is_signed_v<T> ? Vector<U>(flips ? x > 0 : x < 0) : Vector<U>{};
        const Vector<U> quotients = divider.quotient((flips ? -bits : bits) ^ sign) ^ sign;
        store(results + done, op == Op::FloorDivide ? quotients : bits - quotients * static_cast<U>(divisor));
      }
    }
    OMNUM_INDEPENDENT
    for (int64_t i = done; i < n; ++i) {
      const T x = dividends[i];
      const bool is_below = flips ? x > 0 : std::is_signed_v<T> && static_cast<std::make_signed_t<T>>(x) < 0;
      const U sign = is_below ? ~U{0} : 0;
      const auto quotient =
          static_cast<T>(divider.quotient(static_cast<U>(flips ? 0 - static_cast<U>(x) : x) ^ sign) ^ sign);
      results[i] =
          op == Op::FloorDivide ? quotient : operations::Subtract(x, operations::Multiply(quotient, divisor));
    }
  };
  if constexpr (std::is_signed_v<T>) {
    if (is_negative) return each(std::true_type{});
  }
  each(std::false_type{});
}

// A power of two has an exact reciprocal, and the product then has the quotient's very bits and flags.
template <Real T> void divide_reals(void* out, const void* first, const void* second, const void* /*third*/,
                                    int64_t n) {
  using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  constexpr Bits kMantissa = (Bits{1} << (sizeof(T) == 8 ? 52 : 23)) - 1;
  const T divisor = *static_cast<const T*>(second);
  const auto* dividends = static_cast<const T*>(first);
  // All by its bits: a comparison, or a division that the compiler hoists, could raise a flag.
  const Bits size = __builtin_bit_cast(Bits, libm::fabs(divisor));
  const bool is_moderate =
      size >= __builtin_bit_cast(Bits, T{0x1p-64}) && size <= __builtin_bit_cast(Bits, T{0x1p64});
  if ((size & kMantissa) == 0 && is_moderate) {
    const T factor =
        __builtin_bit_cast(T, 2 * __builtin_bit_cast(Bits, T{1}) - __builtin_bit_cast(Bits, divisor));
    return fill(static_cast<T*>(out), n, [&](int64_t i) { return dividends[i] * factor; });
  }
  fill(static_cast<T*>(out), n, [&](int64_t i) { return dividends[i] / divisor; });
}

}  // namespace

Loop find_scalar_operand(Op op, DType dtype, Uniform uniform) {
  if (uniform == 2 && (op == Op::FloorDivide || op == Op::Remainder)) {
    return with_type(dtype, [&]<class T>(std::type_identity<T>) -> Loop {
      if constexpr (std::is_integral_v<T>)
        return op == Op::FloorDivide ? divide<Op::FloorDivide, T> : divide<Op::Remainder, T>;
      return nullptr;
    });
  }
  if (op == Op::Divide && uniform == 2 && dtype == DType::F32) return divide_reals<float>;
  if (op == Op::Divide && uniform == 2 && dtype == DType::F64) return divide_reals<double>;
  if (op != Op::SmallPower || (uniform & 1U) != 0) return nullptr;
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  if (dtype == DType::F64) return small_power<double>;
#endif
  return dtype == DType::F32 ? small_power<float> : nullptr;
}

}  // namespace omnum::cpu::OMNUM_ISA
