// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), on a vector of counters.
#include "backends/cpu/loops/isa.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace omnum::cpu::OMNUM_ISA {
namespace {

using std::uint64_t;
// Each lane has a word in its low half. What is in the high half never matters.
using Words = Vector<uint64_t>;
constexpr uint64_t kLow = 0xFFFFFFFF;
// A round waits for its multiplications, so several vectors are worked on together.
constexpr int kTogether = 4;
constexpr int64_t kBatch = kTogether * kLanes<uint64_t>;

[[gnu::always_inline]] inline Words times(Words a, Words b) {
#if defined(__AVX512F__)
  return __builtin_bit_cast(
      Words, _mm512_maskz_mul_epu32(0xFF, __builtin_bit_cast(__m512i, a), __builtin_bit_cast(__m512i, b)));
#elif defined(__AVX2__)
  return __builtin_bit_cast(Words,
                            _mm256_mul_epu32(__builtin_bit_cast(__m256i, a), __builtin_bit_cast(__m256i, b)));
#else
  return (a & kLow) * (b & kLow);
#endif
}

struct Batch {
  Words vectors[kTogether];
  uint64_t operator[](int64_t i) const { return vectors[i / kLanes<uint64_t>][i % kLanes<uint64_t>]; }
};

// Gives words 0 and 1, or 2 and 3.
template <bool high> [[gnu::always_inline]] inline Batch philox(Batch first, Batch second, uint64_t key) {
  Words x[4][kTogether];
  for (int v = 0; v < kTogether; ++v) {
    x[0][v] = first.vectors[v];
    x[1][v] = first.vectors[v] >> 32U;
    x[2][v] = second.vectors[v];
    x[3][v] = second.vectors[v] >> 32U;
  }
  for (uint64_t round = 0; round < 10; ++round) {
#pragma GCC unroll 4
    for (int v = 0; v < kTogether; ++v) {
      const Words left = times(x[0][v], Words{} + 0xD2511F53);
      const Words right = times(x[2][v], Words{} + 0xCD9E8D57);
      x[0][v] = right >> 32U ^ x[1][v] ^ (key + round * 0x9E3779B9);
      x[2][v] = left >> 32U ^ x[3][v] ^ ((key >> 32U) + round * 0xBB67AE85);
      x[1][v] = right;
      x[3][v] = left;
    }
  }
  for (int v = 0; v < kTogether; ++v)
    first.vectors[v] = (x[high ? 2 : 0][v] & kLow) | x[high ? 3 : 1][v] << 32U;
  return first;
}

[[gnu::always_inline]] inline Batch spread(uint64_t value) {
  Batch batch;
  for (Words& each : batch.vectors) each = Words{} + value;
  return batch;
}

// Lemire's method: the high half of bits * bound is uniform once a few low halves are rejected. No bound is 2^64.
uint64_t below(uint64_t bits, uint64_t counter, uint64_t bound, uint64_t key) {
  for (uint64_t attempt = 1; bound != 0; ++attempt) {
    const unsigned __int128 product = static_cast<unsigned __int128>(bits) * bound;
    const auto low = static_cast<uint64_t>(product);
    if (low >= bound || low >= (0 - bound) % bound) return static_cast<uint64_t>(product >> 64U);
    bits = philox<false>(spread(counter), spread(attempt), key)[0];
  }
  return bits;
}

template <Op op, bool is_second_uniform> void run(void* out, const void* first, const void* second,
                                                  const void* third, int64_t n) {
  const auto key = load<uint64_t>(third);
  const Operand<uint64_t, is_second_uniform> other(second);
  for (int64_t i = 0; i < n; i += kBatch) {
    const int64_t count = n - i < kBatch ? n - i : kBatch;
    const auto batch_of = [&](const void* data) {
      if (count == kBatch) return load<Batch>(static_cast<const uint64_t*>(data) + i);
      Batch part{};
      __builtin_memcpy(&part, static_cast<const uint64_t*>(data) + i, count * sizeof(uint64_t));
      return part;
    };
    const Batch counters = batch_of(first);
    const Batch upper = op == Op::PhiloxBelow ? Batch{}
                        : is_second_uniform
                            ? spread(other[0])
                            : batch_of(second);  // NOLINT(readability-avoid-nested-conditional-operator)
    const Batch bits = philox<op == Op::PhiloxHigh>(counters, upper, key);
    uint64_t* const to = static_cast<uint64_t*>(out) + i;
    if constexpr (op == Op::PhiloxBelow) {
      for (int64_t j = 0; j < count; ++j) to[j] = below(bits[j], counters[j], other[i + j], key);
    } else {
      count == kBatch ? store(to, bits)
                      : static_cast<void>(__builtin_memcpy(to, &bits, count * sizeof(uint64_t)));
    }
  }
}

template <Op op> Loop find(Uniform uniform) {
  if ((uniform & 1U) != 0) return nullptr;
  return (uniform & 2U) != 0 ? run<op, true> : run<op, false>;
}

}  // namespace

Loop find_philox(Op op, Uniform uniform) {
  if (op == Op::PhiloxLow) return find<Op::PhiloxLow>(uniform);
  if (op == Op::PhiloxHigh) return find<Op::PhiloxHigh>(uniform);
  return op == Op::PhiloxBelow ? find<Op::PhiloxBelow>(uniform) : nullptr;
}

}  // namespace omnum::cpu::OMNUM_ISA
