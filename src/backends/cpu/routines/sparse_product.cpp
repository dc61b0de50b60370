#include "backends/cpu/routines/sparse_product.h"

#include <algorithm>

#include "backends/cpu/thread_pool.h"

namespace omnum::cpu {
namespace {

// Rows differ in their lengths, so each thread has several chunks, and one that is done early helps the others.
constexpr int kChunksPerThread = 8;

template <class Index, class T> struct Product {
  // Each sum is taken in the order of its row, as SciPy takes it.
  void run(Range rows) const {
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      if (columns == 1) {
        T sum = 0;
        for (Index k = starts[row]; k < starts[row + 1]; ++k) sum += values[k] * dense[places[k]];
        result[row] = sum;
        continue;
      }
      T* __restrict const sums = result + row * columns;
      std::fill_n(sums, columns, T{0});
      for (Index k = starts[row]; k < starts[row + 1]; ++k) {
        const T* const factors = dense + places[k] * columns;
        for (std::int64_t column = 0; column < columns; ++column) sums[column] += values[k] * factors[column];
      }
    }
  }

  const Index* starts;
  const Index* places;
  const T* values;
  const T* dense;
  T* result;
  std::int64_t columns;
};

template <class Index, class T> void multiply(const Routine& routine, std::span<std::byte* const> operands) {
  const auto& what = std::get<SparseProduct>(routine.what);
  const Product<Index, T> product{
      reinterpret_cast<Index*>(operands[0]), reinterpret_cast<Index*>(operands[1]),
      reinterpret_cast<T*>(operands[2]),     reinterpret_cast<T*>(operands[3]),
      reinterpret_cast<T*>(operands[4]),     what.columns};
  const int threads = threads_for(routine.size());
  const int chunks = threads * kChunksPerThread;
  parallel_for(chunks, threads,
               [&](std::int64_t chunk, int /*worker*/) { product.run(share(what.rows, chunks, chunk)); });
}

template <class Index> void multiply(const Routine& routine, std::span<std::byte* const> operands) {
  routine.dtype() == DType::F32 ? multiply<Index, float>(routine, operands)
                                : multiply<Index, double>(routine, operands);
}

}  // namespace

void multiply_sparse_on_host(const Routine& routine, std::span<std::byte* const> operands) {
  routine.operands[0].dtype == DType::I32 ? multiply<std::int32_t>(routine, operands)
                                          : multiply<std::int64_t>(routine, operands);
}

}  // namespace omnum::cpu
