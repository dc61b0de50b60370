#include "ir/twister_jumps.h"

#include <bit>
#include <bitset>
#include <vector>

#include "ir/routine.h"

namespace omnum {
namespace {

constexpr int kDegree = 19937;
constexpr int kLimbs = Twister::kWords / 2;

// Over the field of two elements: bit i is the term x^i. There is room for a product.
using Polynomial = std::array<std::uint64_t, 2 * kLimbs + 1>;

// The terms below the highest of the recurrence's polynomial. Berlekamp and Massey's method finds it from any one bit of
// the sequence's words.
std::vector<int> lower_terms() {
  std::vector<std::uint32_t> words(2 * (kDegree + Twister::kWords));
  for (int i = 0; i < Twister::kWords; ++i) words[i] = i * i + 1;
  Twister::continue_from_first_block(words);
  using Bits = std::bitset<kDegree + 1>;
  Bits latest;  // Bit i is the sequence's, i words back.
  Bits rule{1};
  Bits earlier{1};
  for (int n = 0, length = 0, since = 1; n < 2 * kDegree; ++n, ++since) {
    (latest <<= 1)[0] = (words[Twister::kWords + n] & 1U) != 0;
    if ((latest & rule).count() % 2 == 0) continue;
    const Bits before = rule;
    rule ^= earlier << since;
    if (2 * length > n) continue;
    length = n + 1 - length;
    earlier = before;
    since = 0;
  }
  std::vector<int> terms;
  for (int i = 1; i <= kDegree; ++i) {
    if (rule[i]) terms.push_back(kDegree - i);
  }
  return terms;
}

void add_at(Polynomial& sum, int place, std::uint64_t bits) {
  sum[place / 64] ^= bits << (place % 64);
  if (place % 64 != 0) sum[place / 64 + 1] ^= bits >> (64 - place % 64);
}

// The polynomial's second term is hundreds below its first, so a whole limb can be cancelled at once.
void reduce(Polynomial& value) {
  static const std::vector<int> kTerms = lower_terms();
  for (int limb = 2 * kLimbs - 1; limb >= kDegree / 64; --limb) {
    const int place = std::max(64 * limb, kDegree);
    const std::uint64_t bits = value[limb] >> (place % 64);
    add_at(value, place, bits);
    for (const int term : kTerms) add_at(value, place - kDegree + term, bits);
  }
}

Polynomial times(const Polynomial& a, const Polynomial& b) {
  Polynomial product{};
  for (int bit = 0; bit < 64; ++bit) {
    Polynomial shifted{};
    for (int limb = 0; limb < kLimbs; ++limb) add_at(shifted, 64 * limb + bit, b[limb]);
    for (int limb = 0; limb < kLimbs; ++limb) {
      if ((a[limb] >> bit & 1U) == 0) continue;
      for (int i = 0; i <= kLimbs; ++i) product[limb + i] ^= shifted[i];
    }
  }
  reduce(product);
  return product;
}

Polynomial power_of_x(std::uint64_t exponent) {
  Polynomial power{1};
  for (auto bit = static_cast<int>(std::bit_width(exponent)); bit-- > 0;) {
    power = times(power, power);
    if ((exponent >> bit & 1U) != 0) power = times({2}, power);
  }
  return power;
}

}  // namespace

std::string twister_jumps(std::int64_t length, std::int64_t count) {
  Polynomial jump = power_of_x((length - 1) * Twister::kWords);
  const Polynomial step = times(power_of_x(Twister::kWords), jump);
  std::string table;
  for (std::int64_t k = 1; k <= count; ++k, jump = times(step, jump))
    table.append(reinterpret_cast<const char*>(jump.data()), kLimbs * sizeof(std::uint64_t));
  return table;
}

}  // namespace omnum
