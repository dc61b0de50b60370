// The geometry of layouts, against counting their elements one by one.
#include "ir/layout.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "array/views.h"

namespace omnum {
namespace {

constexpr int kTrials = 20000;
constexpr std::int64_t kElements = std::int64_t{4} * 5 * 6;

// In C order.
std::vector<std::int64_t> elements_of(const Layout& layout) {
  std::vector<std::int64_t> all{layout.offset};
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    std::vector<std::int64_t> next;
    for (const std::int64_t start : all) {
      for (std::int64_t i = 0; i < layout.shape[axis]; ++i) next.push_back(start + i * layout.strides[axis]);
    }
    all = next;
  }
  return all;
}

class Layouts : public testing::Test {
 protected:
  std::int64_t below(std::int64_t end) {
    return std::uniform_int_distribution<std::int64_t>(0, end - 1)(random_);
  }

  // Some of kElements, each at most once, and never none.
  Layout random_view() {
    const std::array<Dims, 3> shapes{Dims{4, 5, 6}, Dims{10, 12}, Dims{kElements}};
    const Layout whole = c_layout(shapes[below(3)]);
    std::vector<array::Subscript> index;
    for (const std::int64_t extent : whole.shape) {
      const std::int64_t step = 1 + below(3) * below(2);
      const std::int64_t start = below(2) * below(extent);
      index.push_back({array::Subscript::Slice, start, start + 1 + below(extent), step});
      if (below(4) == 0) index.back() = {array::Subscript::Slice, start, INT64_MIN, -step};
    }
    Dims order(whole.rank());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random_);
    return array::permuted(array::subscript(whole, index), order);
  }

 private:
  std::mt19937 random_{1};
};

TEST_F(Layouts, OverlapIsNeverMissed) {
  int proven_apart = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const Layout a = random_view();
    const Layout b = random_view();
    if (may_overlap(a, b)) continue;
    proven_apart += reach(a).intersects(reach(b)) ? 1 : 0;
    const std::vector<std::int64_t> first = elements_of(a);
    for (const std::int64_t element : elements_of(b)) ASSERT_EQ(std::ranges::count(first, element), 0);
  }
  EXPECT_GT(proven_apart, 100) << "interleaved views should be told apart";
}

TEST_F(Layouts, AViewAndItsComplementNameEachElementOnce) {
  for (int trial = 0; trial < kTrials; ++trial) {
    const Layout view = random_view();
    ASSERT_TRUE(is_nested(view));
    std::vector<std::int64_t> all = elements_of(view);
    for (const Layout& gap : complement(view, kElements))
      std::ranges::copy(elements_of(gap), std::back_inserter(all));
    std::ranges::sort(all);
    ASSERT_EQ(all, elements_of(c_layout({kElements})));
  }
}

TEST_F(Layouts, IndicesLeadBackToTheSameElements) {
  const Layout dense = dense_layout({5, 4, 6}, {1, 0, 2});
  int found = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const Layout view = random_view();
    const auto indices = indices_into(view, dense);
    if (!indices) continue;
    ++found;
    std::vector<std::int64_t> rebuilt(view.size());
    for (std::size_t axis = 0; axis < dense.rank(); ++axis) {
      const std::vector<std::int64_t> index = elements_of((*indices)[axis]);
      for (std::size_t i = 0; i < index.size(); ++i) {
        ASSERT_TRUE(index[i] >= 0 && index[i] < dense.shape[axis]);
        rebuilt[i] += index[i] * dense.strides[axis];
      }
    }
    ASSERT_EQ(rebuilt, elements_of(view));
  }
  EXPECT_GT(found, kTrials / 4);
}

TEST_F(Layouts, AReshapeKeepsTheOrderOfElements) {
  int views = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const Layout view = random_view();
    const std::int64_t extent = std::gcd(view.size(), 1 + below(12));
    const auto reshaped = array::reshaped(view, {extent, 1, -1});
    if (!reshaped) continue;
    ++views;
    ASSERT_EQ(elements_of(*reshaped), elements_of(view));
  }
  EXPECT_GT(views, kTrials / 4);
}

TEST_F(Layouts, WindowsThatShareElementsAreNotNested) {
  EXPECT_FALSE(is_nested({0, {5, 3}, {1, 1}}));
  EXPECT_FALSE(is_nested({0, {2}, {0}}));
}

}  // namespace
}  // namespace omnum
