#include "backends/cpu/routines/sparse_product.h"

#include <algorithm>

#include "backends/cpu/thread_pool.h"
#include "runtime/host_allocator.h"

namespace omnum::cpu {
namespace {

// Rows differ in their lengths, so each thread has several chunks, and one that is done early helps the others.
constexpr int kChunksPerThread = 8;

template <class Index, class T> struct Product {
  // Each sum is taken in the order of its row, as SciPy takes it.
  void gather(Range rows, T* result) const {
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      if (columns == 1) {
        T sum = 0;
        for (Index k = starts[row]; k < starts[row + 1]; ++k) sum += values[k] * dense[places[k]];
        result[row] = sum;
        continue;
      }
      std::fill_n(result + row * columns, columns, T{0});
      for (Index k = starts[row]; k < starts[row + 1]; ++k) add(result + row * columns, values[k], places[k]);
    }
  }

  void scatter(Range lines, T* result) const {
    for (std::int64_t line = lines.begin; line < lines.end; ++line) {
      const Index end = starts[line + 1];
      if (const T factor = dense[line]; columns == 1) {
        for (Index k = starts[line]; k < end; ++k) result[places[k]] += values[k] * factor;
        continue;
      }
      for (Index k = starts[line]; k < end; ++k) add(result + places[k] * columns, values[k], line);
    }
  }

  void add(T* __restrict sums, T value, std::int64_t row) const {
    for (std::int64_t column = 0; column < columns; ++column)
      sums[column] += value * dense[row * columns + column];
  }

  const Index* starts;
  const Index* places;
  const T* values;
  const T* dense;
  std::int64_t columns;
};

template <class Index, class T> void multiply(const Routine& routine, std::span<std::byte* const> operands) {
  const auto& what = std::get<SparseProduct>(routine.what);
  const Product<Index, T> product{reinterpret_cast<Index*>(operands[0]),
                                  reinterpret_cast<Index*>(operands[1]), reinterpret_cast<T*>(operands[2]),
                                  reinterpret_cast<T*>(operands[3]), what.columns};
  auto* const result = reinterpret_cast<T*>(operands[4]);
  const int threads = threads_for(routine.size());
  const std::int64_t lines = routine.operands[0].layout.size() - 1;
  if (what.parts == 0) {
    const int chunks = threads * kChunksPerThread;
    return parallel_for(chunks, threads, [&](std::int64_t chunk, int /*worker*/) {
      product.gather(share(lines, chunks, chunk), result);
    });
  }
  const std::int64_t size = what.rows * what.columns;
  const MemoryPtr scratch = allocate_host(what.parts * size * sizeof(T));
  auto* const partial = reinterpret_cast<T*>(scratch->address());
  parallel_for(what.parts, threads, [&](std::int64_t part, int /*worker*/) {
    std::fill_n(partial + part * size, size, T{0});
    product.scatter(share(lines, what.parts, part), partial + part * size);
  });
  parallel_for(threads, threads, [&](std::int64_t chunk, int /*worker*/) {
    const auto [begin, end] = share(size, threads, chunk);
    std::copy(partial + begin, partial + end, result + begin);
    for (const T* next = partial + size; next < partial + what.parts * size; next += size)
      std::transform(next + begin, next + end, result + begin, result + begin, std::plus{});
  });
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
