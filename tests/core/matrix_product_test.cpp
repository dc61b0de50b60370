// The CPU's own matrix products against the definition, in each instruction set.
#include "backends/cpu/routines/matrix_product.h"

#include <gtest/gtest.h>

#include <array>
#include <complex>
#include <limits>
#include <random>
#include <vector>

#include "instruction_sets.h"
#include "runtime/faults.h"

namespace omnum::cpu {
namespace {

enum class Order : std::uint8_t { ByRows, ByColumns, BackwardsWithGaps };

// The sums of such floats are exact in any order. Integers take all their bits, and wrap around.
template <class T> T sample(std::mt19937_64& bits) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(bits());
  } else if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(bits() % 19) - 9;
  } else {
    const auto re = sample<typename T::value_type>(bits);
    return {re, sample<typename T::value_type>(bits)};
  }
}

template <class T> class Stack {
 public:
  Stack(std::int64_t count, std::int64_t rows, std::int64_t cols, std::mt19937_64& bits) {
    const auto order = static_cast<Order>(bits() % 3);
    const bool has_gaps = order == Order::BackwardsWithGaps;
    elements_.resize(count * rows * cols * (has_gaps ? 2 : 1));
    for (T& element : elements_) element = sample<T>(bits);
    strides_ = {rows * cols, cols, 1};
    if (order == Order::ByColumns) strides_ = {rows * cols, 1, rows};
    if (has_gaps) strides_ = {-2 * rows * cols, -2 * cols, -2};
    first_ = has_gaps ? std::ssize(elements_) - 1 : 0;
  }

  T& at(std::int64_t matrix, std::int64_t i, std::int64_t j) {
    return elements_[first_ + matrix * strides_[0] + i * strides_[1] + j * strides_[2]];
  }
  Matrices matrices() {
    return {reinterpret_cast<std::byte*>(&at(0, 0, 0)), strides_[0], strides_[1], strides_[2]};
  }
  const std::vector<T>& elements() const { return elements_; }

 private:
  std::vector<T> elements_;
  std::array<std::int64_t, 3> strides_{};
  std::int64_t first_ = 0;
};

template <class T> void check_products(DType dtype) {
  // The count, m, k and n: around the edges of tiles, panels and bands, and thin in each way.
  constexpr std::array<std::int64_t, 4> kSizes[] = {
      {1, 1, 1, 1},   {9, 3, 5, 2},     {3, 7, 9, 17},   {1, 6, 257, 33}, {1, 5, 3, 1031},  {2, 389, 4, 5},
      {1, 4, 515, 4}, {1, 1, 131, 261}, {1, 67, 150, 1}, {2, 2, 70, 3},   {1, 70, 110, 113}};
  std::mt19937_64 bits(static_cast<unsigned>(dtype));
  for (const auto& sizes : kSizes) {
    const auto [count, m, k, n] = sizes;
    // Small sizes come in many orders.
    for (int round = 0; round < (m * k * n < 11'000 ? 12 : 1); ++round) {
      Stack<T> a(count, m, k, bits);
      Stack<T> b(count, k, n, bits);
      const Stack<T> before(count, m, n, bits);
      Stack<T> want = before;
      for (std::int64_t e = 0; e < count * m * n; ++e) {
        const std::array<std::int64_t, 3> at{e / n / m, e / n % m, e % n};
        std::conditional_t<std::is_integral_v<T>, std::uint64_t, T> sum{};
        for (std::int64_t p = 0; p < k; ++p)
          sum += decltype(sum){a.at(at[0], at[1], p)} * b.at(at[0], p, at[2]);
        want.at(at[0], at[1], at[2]) = static_cast<T>(sum);
      }
      in_each_instruction_set([&] {
        Stack<T> got = before;
        multiply_matrices(
            {dtype, sizes[0], sizes[1], sizes[2], sizes[3], a.matrices(), b.matrices(), got.matrices()});
        EXPECT_TRUE(got.elements() == want.elements()) << testing::PrintToString(sizes);
      });
    }
  }
}

TEST(MatrixProducts, OfIntegers) {
  check_products<std::uint8_t>(DType::I8);
  check_products<std::uint16_t>(DType::U16);
  check_products<std::uint32_t>(DType::I32);
  check_products<std::uint64_t>(DType::I64);
}

TEST(MatrixProducts, OfRealNumbers) {
  check_products<float>(DType::F32);
  check_products<double>(DType::F64);
}

TEST(MatrixProducts, OfComplexNumbers) {
  check_products<std::complex<float>>(DType::C64);
  check_products<std::complex<double>>(DType::C128);
}

TEST(MatrixProducts, PaddingRaisesNoFault) {
  constexpr std::int64_t kSide = 11;
  std::vector<double> infinities(kSide * kSide, std::numeric_limits<double>::infinity());
  std::vector<double> got(kSide * kSide);
  const Matrices operand{reinterpret_cast<std::byte*>(infinities.data()), 0, kSide, 1};
  in_each_instruction_set([&] {
    set_raised_faults(0);
    multiply_matrices({DType::F64,
                       1,
                       kSide,
                       kSide,
                       kSide,
                       operand,
                       operand,
                       {reinterpret_cast<std::byte*>(got.data()), 0, kSide, 1}});
    EXPECT_EQ(take_raised_faults(), 0U);
    EXPECT_EQ(got, infinities);
  });
}

}  // namespace
}  // namespace omnum::cpu
