#include "backends/cpu/routines/matrix_product.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "backends/cpu/thread_pool.h"
#include "runtime/faults.h"

namespace omnum::cpu {
namespace {

// A block of b, 128 by 256 elements, stays in the L2 cache while a band of rows passes over it.
constexpr std::int64_t kBandRows = 32;
constexpr std::int64_t kBlockDepth = 128;
constexpr std::int64_t kBlockCols = 256;
constexpr double kLeastThreadedWork = 100'000, kSecondsPerMultiplication = 0.3e-9;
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

template <class T> void multiply_band(const ProductCall& call, std::int64_t matrix, Range rows) {
  const auto at = [&](const Matrices& m, std::int64_t i, std::int64_t j) {
    return reinterpret_cast<T*>(m.data) + matrix * m.stack_stride + i * m.row_stride + j * m.col_stride;
  };
  // Along b's rows where they are contiguous and long; else down its columns.
  const bool by_rows = call.b.col_stride == 1 && call.out.col_stride == 1 && call.n >= 8;
  for (std::int64_t left = 0; left < call.n; left += kBlockCols) {
    const std::int64_t cols = std::min(kBlockCols, call.n - left);
    for (std::int64_t top = 0; top < call.k; top += kBlockDepth) {
      const std::int64_t bottom = std::min(top + kBlockDepth, call.k);
      for (std::int64_t i = rows.begin; i < rows.end; ++i) {
        for (std::int64_t j = left; j < left + cols && (top == 0 || !by_rows); ++j) {
          T sum = top == 0 ? T{} : *at(call.out, i, j);
          for (std::int64_t p = top; p < bottom && !by_rows; ++p)
            sum = multiply_add(sum, *at(call.a, i, p), *at(call.b, p, j));
          *at(call.out, i, j) = sum;
        }
        for (std::int64_t p = top; p < bottom && by_rows; ++p) {
          const T factor = *at(call.a, i, p);
          const T* __restrict row = at(call.b, p, left);
          T* __restrict sums = at(call.out, i, left);
          for (std::int64_t j = 0; j < cols; ++j) sums[j] = multiply_add(sums[j], factor, row[j]);
        }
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

void multiply_blocked(const ProductCall& call) {
  if (call.dtype == DType::Bool) return multiply_booleans(call);
  const std::int64_t bands = (call.m + kBandRows - 1) / kBandRows;
  const double work = static_cast<double>(call.count * call.m * call.n) * static_cast<double>(call.k);
  const int workers = work >= kLeastThreadedWork
                          ? std::min(thread_count(), threads_worth(work * kSecondsPerMultiplication))
                          : 1;
  // Stacks of tiny matrices go in runs, or the threads would do nothing but take turns.
  const std::int64_t total = call.count * bands;
  const std::int64_t run = std::max<std::int64_t>(total / (std::int64_t{64} * workers), 1);
  with_type(call.dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (!std::is_same_v<T, Half> && !std::is_same_v<T, Boolean>) {
      parallel_for(divide_up(total, run), workers, [&](std::int64_t chunk, int /*worker*/) {
        for (std::int64_t i = chunk * run; i < std::min((chunk + 1) * run, total); ++i) {
          const std::int64_t first = i % bands * kBandRows;
          multiply_band<T>(call, i / bands, {first, std::min(first + kBandRows, call.m)});
        }
      });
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
  if (registered == nullptr) return multiply_blocked(call);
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
