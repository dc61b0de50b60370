// Reductions along rows, and searches for the least and the greatest.
#include "backends/cpu/interpreter/sum_tree.h"
#include "backends/cpu/loops/operations.h"

namespace omnum::cpu::OMNUM_ISA {
namespace {

using operations::Add;

// Two rows, which are read as their product. GCC would move two pointers as one vector, by way of the stack, and the
// stall that this causes at each leaf halves the speed.
template <class T> struct Products {
  const T* const* rows;
  int64_t start = 0;

  T operator[](int64_t i) const { return rows[0][start + i] * rows[1][start + i]; }
  Products operator+(int64_t i) const { return {rows, start + i}; }
};
template <class V, class T> [[gnu::always_inline]] inline V lanes_at(const T* x) { return load<V>(x); }
template <class V, class T> [[gnu::always_inline]] inline V lanes_at(Products<T> x) {
  return load<V>(x.rows[0] + x.start) * load<V>(x.rows[1] + x.start);
}

// The sum of a contiguous row, in the order of the SumTree.
template <class T, class Part, class Row = const T*> struct Pairwise {
  static constexpr SumTree kTree = SumTree::of(Imaginary<T>);
  static constexpr int64_t kStep = kTree.lanes;

  [[gnu::always_inline]] static T block(Row x, int64_t n) {
    T sum = x[0];
    int64_t i = 1;
    if (n >= kStep) {
      using Four = Vector<Part, 4 * sizeof(Part)>;
      Four low = lanes_at<Four>(x);
      Four high = lanes_at<Four>(x + kStep / 2);
      for (i = kStep; i + kStep <= n; i += kStep) {
        low += lanes_at<Four>(x + i);
        high += lanes_at<Four>(x + i + kStep / 2);
      }
      if constexpr (Imaginary<T>) {
        sum = {(low[0] + low[2]) + (high[0] + high[2]), (low[1] + low[3]) + (high[1] + high[3])};
      } else {
        const Four pairs =
            __builtin_shufflevector(low, high, 0, 4, 2, 6) + __builtin_shufflevector(low, high, 1, 5, 3, 7);
        sum = (pairs[0] + pairs[2]) + (pairs[1] + pairs[3]);
      }
    }
    for (; i < n; ++i) sum = Add(sum, x[i]);
    return sum;
  }

  static T halves(Row x, int64_t n) {
    const int64_t half = kTree.first_half(n);
    const T first = of(x, half);  // Named, or the halves might be read last to first, against the prefetcher.
    return Add(first, of(x + half, n - half));
  }

  [[gnu::always_inline]] static T of(Row x, int64_t n) {
    return n <= kTree.longest_leaf() ? block(x, n) : halves(x, n);
  }
};

template <class T, int Bytes, class Combine> [[gnu::always_inline]] inline T across_lanes(
    Vector<T, Bytes> lanes, Combine combine) {
  if constexpr (Bytes == 2 * sizeof(T)) {
    return combine(lanes[0], lanes[1]);
  } else {
    using Half = Vector<T, Bytes / 2>;
    return across_lanes<T, Bytes / 2>(
        combine(load<Half>(&lanes), load<Half>(reinterpret_cast<const char*>(&lanes) + Bytes / 2)), combine);
  }
}

// Compilers vectorise a float maximum only under fast math, so this does it by hand.
template <bool greatest, Real T> [[gnu::always_inline]] inline T extreme(const T* x, int64_t n) {
  constexpr int64_t kWidth = kLanes<T>;
  const auto better = [](auto a, auto b) { return (greatest ? a > b : a < b) ? a : b; };
  T best = x[0];
  bool saw_nan = false;
  if (n < kWidth) {
    for (int64_t i = 0; i < n; ++i) {
      best = better(x[i], best);
      saw_nan |= is_nan(x[i]);
    }
    return saw_nan ? kNan<T> : best;
  }
  const auto at = [&](int64_t i) { return load<Vector<T>>(x + i); };
  auto leaders = at(n - kWidth);  // The tail, overlapping what comes before it.
  // A sum is the cheapest watch for NaNs. Opposite infinities set it off too.
  auto sum = leaders;
  int64_t i = 0;
  for (; i + 4 * kWidth <= n; i += 4 * kWidth) {
    const Vector<T> a = at(i);
    const Vector<T> b = at(i + kWidth);
    const Vector<T> c = at(i + 2 * kWidth);
    const Vector<T> d = at(i + 3 * kWidth);
    leaders = better(better(better(a, b), better(c, d)), leaders);
    sum += (a + b) + (c + d);
  }
  for (; i + kWidth < n; i += kWidth) {
    leaders = better(at(i), leaders);
    sum += at(i);
  }
  if (any_lane(sum != sum)) {
    for (i = 0; i < n; ++i) {
      if (is_nan(x[i])) return kNan<T>;
    }
  }
  return across_lanes<T, kVectorBytes>(leaders, better);
}

template <Op op, class T> [[gnu::always_inline]] inline auto reduce_row(const T* x, int64_t n) {
  if constexpr (op == Op::Add && Real<T>) {
    return Pairwise<T, T>::of(x, n);
  } else if constexpr (op == Op::Add && Imaginary<T>) {
    return Pairwise<T, decltype(T::re)>::of(x, n);
  } else if constexpr (op != Op::Multiply && Real<T>) {
    return extreme<op == Op::Maximum>(x, n);
  } else if constexpr (std::is_same_v<T, Boolean>) {
    constexpr Op kOnBytes = op == Op::Add || op == Op::Maximum ? Op::Maximum : Op::Minimum;
    return reduce_row<kOnBytes>(reinterpret_cast<const std::uint8_t*>(x), n) != 0;
  } else {
    T result = x[0];
    for (int64_t i = 1; i < n; ++i) result = Operation<op>::apply(result, x[i]);
    return result;
  }
}

template <Op op, class T> void fold(void* out, const void* in, int64_t rows, int64_t cols, bool carry) {
  auto* __restrict results = static_cast<T*>(out);
  const auto* __restrict x = static_cast<const T*>(in);
  if (!carry) {
    const auto each_row = [&](auto length) {
      for (int64_t r = 0; r < rows; ++r) results[r] = element_of(reduce_row<op>(x + r * length, length));
    };
    if constexpr (op != Op::Multiply && !Imaginary<T>) return with_length(cols, each_row);
    return each_row(cols);
  }
  for (int64_t r = 0; r < rows; ++r, x += cols) {
    if constexpr (op == Op::Multiply && kKindOf<T> >= kFloat) {
      T running = results[r];
      for (int64_t c = 0; c < cols; ++c) running = operations::Multiply(running, x[c]);
      results[r] = running;
    } else {
      results[r] = element_of(Operation<op>::apply(value_of(results[r]), reduce_row<op>(x, cols)));
    }
  }
}

template <class T> void sum_of_products(void* out, const void* a, const void* b, const void* /*third*/,
                                        int64_t n) {
  const T* const rows[]{static_cast<const T*>(a), static_cast<const T*>(b)};
  *static_cast<T*>(out) = Pairwise<T, T, Products<T>>::of({rows}, n);
}

void count_true(void* out, const void* in, int64_t rows, int64_t cols, bool carry) {
  constexpr int64_t kWidth = kVectorBytes;
  auto* counts = static_cast<int64_t*>(out);
  const auto* x = static_cast<const std::uint8_t*>(in);
  for (int64_t r = 0; r < rows; ++r, x += cols) {
    int64_t count = carry ? counts[r] : 0;
    int64_t c = 0;
    while (c + kWidth <= cols) {
      Vector<std::uint8_t> lanes{};  // Each can count to 255.
      for (int k = 0; k < 255 && c + kWidth <= cols; ++k, c += kWidth) {
        lanes -= __builtin_bit_cast(Vector<std::uint8_t>, load<Vector<std::uint8_t>>(x + c) != 0);
      }
      unsigned total = 0;
      for (int64_t lane = 0; lane < kWidth; ++lane) total += lanes[lane];
      count += total;
    }
    for (; c < cols; ++c) count += x[c] != 0 ? 1 : 0;
    counts[r] = count;
  }
}

// The first NaN beats everything; otherwise only a strictly better value does.
template <Op op, class T> inline bool beats(T challenger, T leader) {
  const bool better =
      op == Op::Maximum ? operations::Less(leader, challenger) : operations::Less(challenger, leader);
  return better | (is_nan(challenger) & !is_nan(leader));
}

template <class T, class V> int64_t find_first(const T* x, int64_t n, V wanted) {
  int64_t i = 0;
  if (is_nan(wanted)) {
    while (!is_nan(value_of(x[i]))) ++i;
    return i;
  }
  if constexpr (Real<T> || Integer<T>) {
    while (i + kLanes<T> < n && !any_lane(load<Vector<T>>(x + i) == wanted)) i += kLanes<T>;
  }
  if constexpr (std::is_same_v<T, Boolean>) {
    const auto is_zero = [&](int64_t at) { return load<Vector<std::uint8_t>>(x + at) == 0; };
    while (i + kVectorBytes < n && !any_lane(wanted ? ~is_zero(i) : is_zero(i))) i += kVectorBytes;
  }
  while (i + 1 < n && !operations::Equal(value_of(x[i]), wanted)) ++i;
  return i;
}

template <Op op, class T>
void search_along_rows(Leaders best, const void* in, int64_t rows, int64_t cols, int64_t first, bool carry) {
  constexpr int64_t kBlock = 4096 / sizeof(T);
  auto* leaders = static_cast<T*>(best.values);
  const auto* x = static_cast<const T*>(in);
  for (int64_t r = 0; r < rows; ++r, x += cols) {
    if constexpr (std::is_same_v<T, Boolean>) {
      // No element can beat the first that is true, or false.
      constexpr bool kBest = op == Op::Maximum;
      if (carry && value_of(leaders[r]) == kBest) continue;
      const int64_t found = find_first(x, cols, kBest);
      if (carry && value_of(x[found]) != kBest) continue;
      leaders[r] = element_of(value_of(x[found]));
      best.positions[r] = first + (value_of(x[found]) == kBest ? found : 0);
      continue;
    }
    // Only the best block is read a second time, for the position.
    const auto length_from = [&](int64_t start) { return cols - start < kBlock ? cols - start : kBlock; };
    auto top = reduce_row<op>(x, length_from(0));
    int64_t block = 0;
    for (int64_t start = kBlock; start < cols; start += kBlock) {
      const auto next = reduce_row<op>(x + start, length_from(start));
      if (!beats<op>(next, top)) continue;
      top = next;
      block = start;
    }
    if (carry && !beats<op>(top, value_of(leaders[r]))) continue;
    leaders[r] = element_of(top);
    best.positions[r] = first + block + find_first(x + block, length_from(block), top);
  }
}

template <Op op, class T>
void search_across(Leaders best, const void* in, const int64_t* positions, int64_t position, int64_t n,
                   bool carry) {
  auto* leaders = static_cast<T*>(best.values);
  const auto* x = static_cast<const T*>(in);
  if (!carry || positions != nullptr) {
    for (int64_t i = 0; i < n; ++i) {
      if (carry && !beats<op>(value_of(x[i]), value_of(leaders[i]))) continue;
      leaders[i] = x[i];
      best.positions[i] = positions != nullptr ? positions[i] : position;
    }
    return;
  }
  OMNUM_INDEPENDENT
  for (int64_t i = 0; i < n; ++i) {
    const T challenger = x[i];
    const T leader = leaders[i];
    const int64_t held = best.positions[i];
    const bool wins = beats<op>(value_of(challenger), value_of(leader));
    leaders[i] = wins ? challenger : leader;
    best.positions[i] = wins ? position : held;
  }
}

}  // namespace

Fold find_fold(Reduction reduction, DType from, DType to) {
  if (from != to)
    return reduction == Reduction::Sum && from == DType::Bool && to == DType::I64 ? count_true : nullptr;
  return with_type(to, [&]<class T>(std::type_identity<T>) -> Fold {
    if constexpr (!std::is_same_v<T, Half>) {
      if (reduction == Reduction::Sum) return fold<Op::Add, T>;
      if (reduction == Reduction::Product) return fold<Op::Multiply, T>;
      if (reduction == Reduction::Min) return fold<Op::Minimum, T>;
      if (reduction == Reduction::Max) return fold<Op::Maximum, T>;
    }
    return nullptr;
  });
}

Loop find_sum_of_products(DType dtype) {
  return dtype == DType::F32 ? sum_of_products<float> : sum_of_products<double>;
}

Searches find_search(Reduction reduction, DType dtype) {
  return with_type(dtype, [&]<class T>(std::type_identity<T>) -> Searches {
    if constexpr (!std::is_same_v<T, Half>) {
      if (reduction == Reduction::ArgMin)
        return {search_along_rows<Op::Minimum, T>, search_across<Op::Minimum, T>};
      if (reduction == Reduction::ArgMax)
        return {search_along_rows<Op::Maximum, T>, search_across<Op::Maximum, T>};
    }
    return {};
  });
}

}  // namespace omnum::cpu::OMNUM_ISA
