// Sums down columns, a leaf of the SumTree at a time. A complex column is two real ones.
#include "backends/cpu/interpreter/sum_tree.h"
#include "backends/cpu/loops/isa.h"

namespace omnum::cpu::OMNUM_ISA {
namespace {

template <class T>
[[gnu::always_inline]] inline void add_or_copy(T* sums, const T* x, int64_t n, bool starts) {
  if (starts) return fill(sums, n, [&](int64_t i) { return x[i]; });
  fill(sums, n, [&](int64_t i) { return sums[i] + x[i]; });
}

// A round gives each lane one row, so it is `n` contiguous numbers. That is a multiple of eight however narrow the rows are.
template <class T> void add_rounds(T* sums, const T* x, int64_t rounds, int64_t n, bool starts) {
  int64_t i = 0;
  const auto in_vectors = [&]<class V>(V sum) {
    for (constexpr int64_t kStep = sizeof(V) / sizeof(T); i + kStep <= n; i += kStep) {
      sum = starts ? load<V>(x + i) : load<V>(sums + i) + load<V>(x + i);
      for (int64_t round = 1; round < rounds; ++round) sum += load<V>(x + round * n + i);
      store(sums + i, sum);
    }
  };
  in_vectors(Vector<T>{});
  if constexpr (kVectorBytes > 8 * sizeof(T)) in_vectors(Vector<T, 8 * sizeof(T)>{});
}

template <int64_t lanes, class T> void join_lanes(T* sums, int64_t width) {
  fill(sums, width, [&](int64_t i) {
    const auto four_from = [&](int64_t lane) {
      const T* first = sums + lane * width + i;
      return (first[0] + first[width]) + (first[2 * width] + first[3 * width]);
    };
    if constexpr (lanes == 4) return four_from(0);
    return four_from(0) + four_from(4);
  });
}

template <class T, bool is_complex>
void leaf_sum(void* lanes, const void* in, const LeafRows& rows, int64_t width) {
  constexpr int64_t kCount = SumTree::of(is_complex).lanes;
  if constexpr (is_complex) width *= 2;
  auto* sums = static_cast<T*>(lanes);
  const auto at = [&](int64_t row) { return static_cast<const T*>(in) + (row - rows.first) * width; };
  const int64_t interleaved = rows.length / kCount * kCount;
  const int64_t end = rows.first + rows.count;
  const int64_t stop = end < interleaved ? end : interleaved;
  int64_t row = rows.first;
  while (row < stop) {
    const int64_t lane = row % kCount;
    if (const int64_t rounds = lane == 0 ? (stop - row) / kCount : 0; rounds > 0) {
      add_rounds(sums, at(row), rounds, kCount * width, row == 0);
      row += rounds * kCount;
    } else {
      const int64_t count = stop - row < kCount - lane ? stop - row : kCount - lane;
      add_or_copy(sums + lane * width, at(row), count * width, row < kCount);
      row += count;
    }
    if (row == interleaved) join_lanes<kCount>(sums, width);
  }
  for (; row < end; ++row) add_or_copy(sums, at(row), width, row == 0);
}

}  // namespace

LeafSum find_leaf_sum(DType dtype) {
  switch (dtype) {
    case DType::F32: return leaf_sum<float, false>;
    case DType::F64: return leaf_sum<double, false>;
    case DType::C64: return leaf_sum<float, true>;
    case DType::C128: return leaf_sum<double, true>;
    default: return nullptr;
  }
}

}  // namespace omnum::cpu::OMNUM_ISA
