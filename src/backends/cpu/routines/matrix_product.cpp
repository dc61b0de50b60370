#include "backends/cpu/routines/matrix_product.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "backends/cpu/thread_pool.h"
#include "runtime/faults.h"
#include "runtime/host_allocator.h"

namespace omnum::cpu {
namespace {

// Tiles repay their packing from this many rows, columns and multiplications on. Dots pay from this length.
constexpr std::int64_t kLeastTiledSide = 4, kLeastTiledWork = 1000, kLeastDot = 16;
// A thread takes so many rows at a time. In tiles, each band packs all of `b` again, so it is higher.
constexpr std::int64_t kBandRows = 32, kTiledBandRows = 384;
// The plain loop's block of `b` stays in the L2 cache while a band passes over it.
constexpr std::int64_t kBlockDepth = 128, kBlockCols = 256;
constexpr double kLeastThreadedWork = 100'000, kSecondsPerMultiplication = 0.3e-9, kTiledSpeed = 8;
// The sides of a tiny matrix, and so many of them.
constexpr int kTiny = 6;
constexpr std::int64_t kLeastTinyStack = 8;
// In multiplications. OpenBLAS starts its own threads above these.
constexpr std::int64_t kLargestSerialGemm = 1 << 18, kLargestSerialGemv = 9000;

std::atomic<BlasFunction> blas{nullptr};

template <class T> T multiply_add(T sum, T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    using Wrapping = std::conditional_t<sizeof(T) < 8, std::uint32_t, std::uint64_t>;
    return static_cast<T>(static_cast<Wrapping>(sum) + static_cast<Wrapping>(a) * static_cast<Wrapping>(b));
  } else if constexpr (kKindOf<T> == kComplex) {
    return {sum.re + (a.re * b.re - a.im * b.im), sum.im + (a.re * b.im + a.im * b.re)};
  } else {
    return sum + a * b;
  }
}

// For products that are too thin or too small for tiles.
template <class T> void multiply_plainly(const ProductCall& call, void* /*scratch*/) {
  const auto at = [](const Matrices& m, std::int64_t i, std::int64_t j) {
    return reinterpret_cast<T*>(m.data) + i * m.row_stride + j * m.col_stride;
  };
  const auto [dtype, count, m, k, n, a, b, out] = call;
  // Along b's rows where they are contiguous and long; else down its columns.
  const bool by_rows = b.col_stride == 1 && out.col_stride == 1 && n >= 8;
  for (std::int64_t top = 0; top < k; top += kBlockDepth) {
    const std::int64_t bottom = std::min(top + kBlockDepth, k);
    for (std::int64_t i = 0; i < m; ++i) {
      for (std::int64_t j = 0; j < n && (top == 0 || !by_rows); ++j) {
        T sum = top == 0 ? T{} : *at(out, i, j);
        for (std::int64_t p = top; p < bottom && !by_rows; ++p)
          sum = multiply_add(sum, *at(a, i, p), *at(b, p, j));
        *at(out, i, j) = sum;
      }
      for (std::int64_t p = top; p < bottom && by_rows; ++p) {
        const T factor = *at(a, i, p);
        const T* __restrict row = at(b, p, 0);
        T* __restrict sums = at(out, i, 0);
        for (std::int64_t j = 0; j < n; ++j) sums[j] = multiply_add(sums[j], factor, row[j]);
      }
    }
  }
}

// Each line as words of 64 bits.
std::vector<std::uint64_t> packed_lines(const std::byte* first, std::int64_t lines, std::int64_t line_stride,
                                        std::int64_t length, std::int64_t stride) {
  const std::int64_t words = divide_up(length, 64);
  std::vector<std::uint64_t> bits(lines * words);
  for (std::int64_t line = 0; line < lines; ++line) {
    for (std::int64_t word = 0; word < words; ++word) {
      std::uint64_t packed = 0;
      for (std::int64_t i = std::min(length, 64 * word + 64); i-- > 64 * word;)
        packed = packed << 1U | (first[line * line_stride + i * stride] != std::byte{0} ? 1 : 0);
      bits[line * words + word] = packed;
    }
  }
  return bits;
}

// An element is settled by the first word that its row and its column have a bit in common in.
void multiply_booleans(const ProductCall& call) {
  const auto& [dtype, count, m, k, n, a, b, out] = call;
  const std::int64_t words = divide_up(k, 64);
  for (std::int64_t matrix = 0; matrix < count; ++matrix) {
    const auto rows = packed_lines(a.data + matrix * a.stack_stride, m, a.row_stride, k, a.col_stride);
    const auto cols = packed_lines(b.data + matrix * b.stack_stride, n, b.col_stride, k, b.row_stride);
    parallel_for(m, threads_for(m * n), [&](std::int64_t i, int /*worker*/) {
      std::byte* const row = call.out.data + matrix * call.out.stack_stride + i * call.out.row_stride;
      for (std::int64_t j = 0; j < call.n; ++j) {
        std::int64_t word = 0;
        while (word < words && (rows[i * words + word] & cols[j * words + word]) == 0) ++word;
        row[j * call.out.col_stride] = static_cast<std::byte>(word < words);
      }
    });
  }
}

// A loop, and the largest block of the result that one call of it gets.
struct Method {
  ProductLoop loop;
  std::int64_t rows = kBandRows, cols = kBlockCols, scratch_bytes = 0;
  double speed = 1;
};

// It depends on shapes and strides alone, so the number of threads changes no result.
Method method_for(const ProductCall& call) {
  const Multiplier multiplier = loops().multiplier(call.dtype);
  if (std::min(call.m, call.n) >= kLeastTiledSide && call.m * call.n >= divide_up(kLeastTiledWork, call.k))
    return {multiplier.in_tiles, kTiledBandRows, multiplier.panel_cols, multiplier.panel_bytes, kTiledSpeed};
  if (multiplier.by_dots != nullptr && call.k >= kLeastDot && call.a.col_stride == 1 &&
      call.b.row_stride == 1)
    return {multiplier.by_dots};
  Method plain{};
  with_type(call.dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (!std::is_same_v<T, Half> && !std::is_same_v<T, Boolean>) plain.loop = multiply_plainly<T>;
  });
  return plain;
}

ProductCall block_of(const ProductCall& call, std::int64_t matrix, Range rows, Range cols) {
  const auto from = [&](Matrices m, std::int64_t row, std::int64_t col) {
    m.data += (matrix * m.stack_stride + row * m.row_stride + col * m.col_stride) * size_of(call.dtype);
    return m;
  };
  return {call.dtype,
          1,
          rows.end - rows.begin,
          call.k,
          cols.end - cols.begin,
          from(call.a, rows.begin, 0),
          from(call.b, 0, cols.begin),
          from(call.out, rows.begin, cols.begin)};
}

void multiply_without_blas(const ProductCall& call) {
  if (call.dtype == DType::Bool) return multiply_booleans(call);
  const Method method = method_for(call);
  const double work =
      static_cast<double>(call.count * call.m * call.n) * static_cast<double>(call.k) / method.speed;
  const int workers = work >= kLeastThreadedWork
                          ? std::min(thread_count(), threads_worth(work * kSecondsPerMultiplication))
                          : 1;
  const std::int64_t panels = divide_up(call.n, method.cols);
  // A few large blocks are cut further, until each thread has as many.
  std::int64_t bands = divide_up(call.m, method.rows);
  if (call.count * panels * bands < std::int64_t{8} * workers)
    bands = std::min(divide_up(bands, workers) * workers, divide_up(call.m, kBandRows));
  const std::int64_t blocks = call.count * panels * bands;
  // Stacks of tiny matrices go in runs, or the threads would do nothing but take turns.
  const std::int64_t runs = std::min(blocks, std::int64_t{64} * workers);
  const MemoryPtr scratch =
      method.scratch_bytes > 0 ? allocate_host(workers * method.scratch_bytes) : nullptr;
  parallel_for(runs, workers, [&](std::int64_t run, int worker) {
    void* const own_scratch = scratch ? scratch->address() + worker * method.scratch_bytes : nullptr;
    const Range own = share(blocks, runs, run);
    for (std::int64_t i = own.begin; i < own.end; ++i) {
      const std::int64_t left = i / bands % panels * method.cols;
      const Range cols{left, std::min(left + method.cols, call.n)};
      method.loop(block_of(call, i / bands / panels, share(call.m, bands, i % bands), cols), own_scratch);
    }
  });
}

// A row of the result stays in registers. A BLAS would take longer over its arguments.
template <class T, int n> void multiply_tiny(const ProductCall& call) {
  const auto& [dtype, count, m, k, cols, a, b, out] = call;
  for (std::int64_t matrix = 0; matrix < count; ++matrix) {
    const T* const left = reinterpret_cast<const T*>(a.data) + matrix * a.stack_stride;
    const T* const given = reinterpret_cast<const T*>(b.data) + matrix * b.stack_stride;
    T* const result = reinterpret_cast<T*>(out.data) + matrix * out.stack_stride;
    std::array<std::array<T, n>, kTiny> right;
    for (std::int64_t p = 0; p < k; ++p) {
      for (int j = 0; j < n; ++j) right[p][j] = given[p * b.row_stride + j * b.col_stride];
    }
    for (std::int64_t i = 0; i < m; ++i) {
      std::array<T, n> sums{};
      for (std::int64_t p = 0; p < k; ++p) {
        const T factor = left[i * a.row_stride + p * a.col_stride];
        for (int j = 0; j < n; ++j) sums[j] = multiply_add(sums[j], factor, right[p][j]);
      }
      for (int j = 0; j < n; ++j) result[i * out.row_stride + j * out.col_stride] = sums[j];
    }
  }
}

BlasFunction tiny_product(const ProductCall& call) {
  BlasFunction found = nullptr;
  if (call.count < kLeastTinyStack || std::max({call.m, call.k, call.n}) > kTiny) return found;
  with_type(call.dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (std::is_floating_point_v<T> || kKindOf<T> == kComplex) {
      found = []<int... n>(std::integer_sequence<int, n...>) {
        return std::array{multiply_tiny<T, n + 1>...};
      }(std::make_integer_sequence<int, kTiny>())[call.n - 1];
    }
  });
  return found;
}

// A BLAS takes one thread for a small matrix, so a stack of them is shared among ours.
void multiply_stack(const ProductCall& call, BlasFunction multiply, std::int64_t most_threads) {
  const std::int64_t each = call.m * call.n * call.k;
  const bool is_small = each <= (std::min(call.m, call.n) == 1 ? kLargestSerialGemv : kLargestSerialGemm);
  const int threads = is_small ? static_cast<int>(std::min<std::int64_t>(
                                     {call.count, most_threads, threads_for(call.count * (each / 4 + 8))}))
                               : 1;
  if (threads == 1) return multiply(call);
  std::atomic<unsigned> faults{raised_faults()};
  parallel_for(threads, threads, [&](std::int64_t part, int /*worker*/) {
    const Range own = share(call.count, threads, part);
    ProductCall some = call;
    some.count = own.end - own.begin;
    for (Matrices* stack : {&some.a, &some.b, &some.out})
      stack->data += own.begin * stack->stack_stride * size_of(call.dtype);
    set_raised_faults(0);
    multiply(some);
    faults |= raised_faults();
  });
  set_raised_faults(faults);
}

}  // namespace

void register_blas(BlasFunction function) { blas = function; }

void multiply_matrices(const ProductCall& call) {
  const BlasFunction registered = is_inexact(call.dtype) ? blas.load() : nullptr;
  if (registered == nullptr) return multiply_without_blas(call);
  if (call.count == 1) return registered(call);
  const BlasFunction tiny = tiny_product(call);
  tiny != nullptr ? multiply_stack(call, tiny, call.count)
                  : multiply_stack(call, registered, kMostBlasCallers);
}

void multiply_on_host(const MatrixProduct& product, std::byte* a, std::byte* b, std::byte* out) {
  const Dims& shape = product.out.shape;
  const std::size_t stacked = shape.size() - 2;
  // The last stacked axis goes to the callee, and the others are walked here.
  const std::size_t walked = stacked > 0 ? stacked - 1 : 0;
  const std::int64_t calls = omnum::product(Dims(shape.begin(), shape.begin() + walked));
  set_raised_faults(0);
  for (std::int64_t call = 0; call < calls; ++call) {
    const auto locate = [&](std::byte* start, const Layout& layout) {
      std::int64_t offset = layout.offset;
      std::int64_t rest = call;
      for (std::size_t axis = walked; axis-- > 0; rest /= shape[axis])
        offset += rest % shape[axis] * layout.strides[axis];
      return Matrices{start + offset * size_of(product.dtype), stacked > 0 ? layout.strides[walked] : 0,
                      layout.strides[stacked], layout.strides[stacked + 1]};
    };
    multiply_matrices({product.dtype, stacked > 0 ? shape[walked] : 1, shape[stacked], product.a.shape.back(),
                       shape.back(), locate(a, product.a), locate(b, product.b), locate(out, product.out)});
  }
  report_faults(product.fp_warning_mask, take_raised_faults());
}

}  // namespace omnum::cpu
