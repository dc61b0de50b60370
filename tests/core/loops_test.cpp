// Each instruction set's inner loops against the C library, for platforms on which the Python tests have not run.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "array/elementwise.h"
#include "array/gather.h"
#include "array/scan_sort.h"
#include "array/views.h"
#include "backends/cpu/cpu_device.h"
#include "instruction_sets.h"
#include "tensor/tensor.h"

namespace omnum {
namespace {

using array::Array;

// Long enough for threads, and no multiple of a vector.
constexpr std::int64_t kRows = 259, kCols = 263, kSize = kRows * kCols;

template <class T> constexpr DType kDType = DType::I64;
template <> constexpr DType kDType<float> = DType::F32;
template <> constexpr DType kDType<double> = DType::F64;

template <class T> Array send(const std::vector<T>& values) {
  return tensor::from_host(cpu::device(), kDType<T>, {std::ssize(values)}, values.data(), nullptr);
}

template <class T> std::vector<T> fetch(const Array& array) {
  std::vector<T> values(array.size());
  tensor::to_host(array::as_dtype({}, array, kDType<T>), values.data());
  return values;
}

template <class T> std::vector<T> samples(double least, double most) {
  std::mt19937 bits(static_cast<unsigned>(most));
  std::vector<T> values(kSize);
  std::ranges::generate(values,
                        [&] { return static_cast<T>(std::uniform_real_distribution(least, most)(bits)); });
  return values;
}

template <class T> void check_functions() {
  using Exact = long double (*)(long double);
  using Limits = std::numeric_limits<T>;
  const std::pair<Op, Exact> functions[] = {
      {Op::Exp, expl},     {Op::Expm1, expm1l}, {Op::Log, logl},     {Op::Log1p, log1pl},
      {Op::Sin, sinl},     {Op::Cos, cosl},     {Op::Tan, tanl},     {Op::Tanh, tanhl},
      {Op::Arctan, atanl}, {Op::Sinh, sinhl},   {Op::Arcsin, asinl}, {Op::Cbrt, cbrtl},
      {Op::Sqrt, sqrtl},   {Op::Floor, floorl}, {Op::Rint, rintl},   {Op::Absolute, fabsl}};
  std::vector<T> x = samples<T>(-9, 9);
  x.resize(1001);
  std::ranges::copy(std::array<T, 6>{0, Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN(),
                                     Limits::max(), Limits::min()},
                    x.begin());
  for (const auto& [op, exact] : functions) {
    const std::vector<T> got = fetch<T>(array::apply({}, op, {send(x)}));
    for (std::size_t i = 0; i < x.size(); ++i) {
      const auto want = static_cast<T>(exact(x[i]));
      const bool is_near =
          std::isfinite(want) && std::abs(got[i] - want) <= 4 * Limits::epsilon() * std::abs(want);
      ASSERT_TRUE(is_near || got[i] == want || (std::isnan(want) && std::isnan(got[i])))
          << info(op).name << " of " << x[i];
    }
  }
}

template <class T> void check_exact_work() {
  const std::vector<T> a = samples<T>(-99, 99);
  const std::vector<T> b = samples<T>(-9, 9);
  const Array x = send(a);
  const Array y = send(b);
  const Array square = array::reshape({}, x, {kRows, kCols});
  const auto fused = fetch<T>(array::apply({}, Op::Add, {array::apply({}, Op::Multiply, {x, y}), x}));
  const auto transposed = fetch<T>(square.viewed_as(array::transposed(square.layout)));
  const auto column_maxima = fetch<T>(array::reduce({}, Reduction::Max, square, {1}));
  const Array whole = array::as_dtype({}, array::as_dtype({}, x, DType::I8), DType::F16);
  const auto scanned = fetch<std::int64_t>(array::scan({}, Reduction::Sum, whole, 0, DType::I64));
  std::vector<T> maxima(a.begin(), a.begin() + kCols);
  std::vector<std::int64_t> below;
  std::int64_t total = 0;
  for (std::int64_t i = 0; i < kSize; ++i) {
    ASSERT_EQ(fused[i], a[i] * b[i] + a[i]);
    ASSERT_EQ(transposed[i % kCols * kRows + i / kCols], a[i]);
    ASSERT_EQ(scanned[i], total += static_cast<std::int64_t>(a[i]));
    maxima[i % kCols] = std::max(maxima[i % kCols], a[i]);
    if (a[i] < b[i]) below.push_back(i);
  }
  EXPECT_EQ(column_maxima, maxima);
  EXPECT_EQ(fetch<std::int64_t>(array::nonzero({}, array::apply({}, Op::Less, {x, y}))[0]), below);
  EXPECT_EQ(fetch<std::int64_t>(array::reduce({}, Reduction::Sum, whole, {1}, kDType<T>))[0], total);
  EXPECT_EQ(fetch<std::int64_t>(array::search({}, Reduction::ArgMin, x, {1}))[0],
            std::ranges::min_element(a) - a.begin());
  EXPECT_TRUE(std::ranges::is_sorted(fetch<T>(array::sort({}, x, 0, {}))));
}

TEST(Loops, EachInstructionSetIsRight) {
  cpu::in_each_instruction_set([] {
    check_functions<float>();
    check_functions<double>();
    check_exact_work<float>();
    check_exact_work<double>();
    check_exact_work<std::int64_t>();
  });
}

}  // namespace
}  // namespace omnum
