#include "backends/cpu/routines/select.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace omnum::cpu {
namespace {

// A vectorised sort is quicker on so few elements for each place.
constexpr std::int64_t kSorted = 96;
constexpr std::int64_t kMostSamples = 255;

// It is false at once for most data, and for a NaN. Blocks let it be vectorised.
template <class T> bool is_ascending(const T* row, std::int64_t length) {
  constexpr std::int64_t kBlock = 32;
  T falls = 0;
  for (std::int64_t first = 1; first < length && falls == 0; first += kBlock) {
    for (std::int64_t i = first; i < std::min(first + kBlock, length); ++i)
      falls = row[i - 1] <= row[i] ? falls : 1;
  }
  return falls == 0;
}

// Quickselect, with each pivot aimed just past the wanted places, as by Floyd and Rivest (1975).
template <class T> class Selector {
 public:
  Selector(DType dtype, T* row, RowSort sort) : dtype_(dtype), row_(row), sort_(sort) {}

  bool run(Range part, std::span<const std::int64_t> places) {
    if constexpr (std::is_floating_point_v<T>) {
      const auto is_number = [](T x) { return !std::isnan(x); };
      if (std::count_if(row_ + part.begin, row_ + part.end, is_number) < part.end - part.begin)
        part.end = move_first(part, is_number);
    }
    return select(part, places, 2 * std::bit_width(static_cast<std::uint64_t>(part.end - part.begin)));
  }

 private:
  // Gives where the others start. It has no branch, since a comparison with a pivot can't be predicted.
  template <class Test> std::int64_t move_first(Range part, const Test& test) const {
    T* next = row_ + part.begin;
    for (T *each = next, *const end = row_ + part.end; each != end; ++each) {
      const T value = *each;
      *each = *next;
      *next = value;
      next += static_cast<std::ptrdiff_t>(test(value));
    }
    return next - row_;
  }

  bool sort(T* first, std::int64_t count) const {
    return sort_(dtype_, false, reinterpret_cast<std::byte*>(first), nullptr, count);
  }

  T pivot_for(Range part, std::span<const std::int64_t> places) const {
    const std::int64_t length = part.end - part.begin;
    const std::int64_t count = std::clamp<std::int64_t>(length / 48, 7, kMostSamples);
    std::array<T, kMostSamples> sample;
    // The golden ratio's multiples fall in step with no period of the data.
    for (std::int64_t i = 0; i < count; ++i)
      sample[i] = row_[part.begin +
                       static_cast<std::int64_t>(
                           Wide{static_cast<std::uint64_t>(i + 1) * 0x9E3779B97F4A7C15} * length >> 64U)];
    sort(sample.data(), count);
    const auto rank_of = [&](std::int64_t place) { return (place - part.begin) * count / length; };
    const std::int64_t margin = count / 12 + 1;
    const std::int64_t below = rank_of(places.front()) - margin;
    const std::int64_t above = rank_of(places.back()) + margin;
    // It cuts off the longer end that has no place, unless the places are too far apart.
    if (std::max(below, count - 1 - above) < count / 4) return sample[count / 2];
    return sample[below > count - 1 - above ? below : above];
  }

  // `patience` bounds the work on data that defeats the pivots.
  bool select(Range part, std::span<const std::int64_t> places, int patience) const {
    places = {std::ranges::lower_bound(places, part.begin), std::ranges::lower_bound(places, part.end)};
    if (places.empty()) return true;
    const std::int64_t length = part.end - part.begin;
    if (is_ascending(row_ + part.begin, length)) return true;
    if (length <= kSorted * std::ssize(places) || patience == 0) return sort(row_ + part.begin, length);
    // A quantile asks for the last place, to see if there is a NaN.
    if (places.back() == part.end - 1) {
      move_greatest_last(part);
      return select({part.begin, part.end - 1}, places, patience);
    }
    const T pivot = pivot_for(part, places);
    const std::int64_t less = move_first(part, [pivot](T x) { return x < pivot; });
    const std::int64_t rest =
        less > part.begin ? less : move_first(part, [pivot](T x) { return x == pivot; });
    return select({part.begin, less}, places, patience - 1) && select({rest, part.end}, places, patience - 1);
  }

  void move_greatest_last(Range part) const {
    std::int64_t best = part.begin;
    T greatest = row_[best];
    for (std::int64_t i = best + 1; i < part.end; ++i) {
      if (row_[i] > greatest) [[unlikely]]
        greatest = row_[best = i];
    }
    std::swap(row_[best], row_[part.end - 1]);
  }

  DType dtype_;
  T* row_;
  RowSort sort_;
};

}  // namespace

bool is_in_order(DType dtype, const std::byte* row, std::int64_t length) {
  return with_type(dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (std::is_arithmetic_v<T>) return is_ascending(reinterpret_cast<const T*>(row), length);
    return false;
  });
}

bool select_in_part(DType dtype, std::byte* row, Range part, std::span<const std::int64_t> places,
                    RowSort sort) {
  bool has_worked = false;
  with_type(dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (std::is_arithmetic_v<T> && sizeof(T) >= 4)
      has_worked = Selector<T>(dtype, reinterpret_cast<T*>(row), sort).run(part, places);
  });
  return has_worked;
}

}  // namespace omnum::cpu
