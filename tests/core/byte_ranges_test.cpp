#include "runtime/byte_ranges.h"

#include <gtest/gtest.h>

#include <bit>
#include <random>

namespace omnum {
namespace {

// A bit for each of the first 60 bytes.
std::uint64_t bits_of(Range range) { return (1ULL << range.end) - (1ULL << range.begin); }
std::uint64_t bits_of(const ByteRanges& ranges) {
  std::uint64_t bits = 0;
  for (const Range range : ranges) bits |= bits_of(range);
  return bits;
}

TEST(ByteRanges, AreSetsOfBytesInTheFewestPieces) {
  std::mt19937 random(
      0);  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed): a test repeats.
  const auto draw = [&](std::uint64_t& bits) {
    ByteRanges ranges;
    for (auto count = random() % 5; count > 0; --count) {
      const auto begin = static_cast<std::int64_t>(random() % 45);
      const Range range{begin, begin + static_cast<std::int64_t>(random() % 15)};
      ranges.add(range);
      bits |= bits_of(range);
    }
    return ranges;
  };
  for (int i = 0; i < 2000; ++i) {
    std::uint64_t in_a = 0;
    std::uint64_t in_b = 0;
    const ByteRanges a = draw(in_a);
    const ByteRanges b = draw(in_b);
    ASSERT_EQ(bits_of(a), in_a);
    ASSERT_EQ(a.pieces(), std::popcount(in_a & ~(in_a << 1U)));
    ASSERT_EQ(a.count(30), std::popcount(in_a & bits_of(Range{0, 30})));
    ASSERT_EQ(bits_of(a.without(b)), in_a & ~in_b);
    ASSERT_EQ(bits_of(a.within(b)), in_a & in_b);
    ASSERT_EQ(a.contains(b), (in_b & ~in_a) == 0);
  }
}

}  // namespace
}  // namespace omnum
