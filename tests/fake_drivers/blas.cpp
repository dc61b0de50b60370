// Stands in for cuBLAS and rocBLAS. Matrices are column-major.
#include <bit>
#include <complex>
#include <cstdint>
#include <cstdio>

#include "machine.h"

namespace stand_in {
namespace {

constexpr bool kIsHip = STAND_IN_ROCM != 0;
constexpr int kAsItIs = kIsHip ? 111 : 0, kTransposed = kIsHip ? 112 : 1, kTf32 = 3;
constexpr int kFloat16 = kIsHip ? 150 : 2, kInFloat32 = kIsHip ? 151 : 68;

struct Handle {
  Stream* stream = nullptr;
  int mode = 0;
};

template <class T> struct Matrices {
  int operation;
  T* first;
  int leading;
  std::int64_t stride;

  // Checks them, and gives what reaches an element of the nth, after any transposition.
  auto open(std::int64_t rows, std::int64_t cols, int n, int device) const {
    require(operation == kAsItIs || operation == kTransposed, "an unknown transposition");
    const bool flips = operation == kTransposed;
    if (flips) std::swap(rows, cols);
    require(leading >= rows, "a leading dimension that is too small");
    auto* const data = reinterpret_cast<T*>(
        translate(first + n * stride, sizeof(T) * ((cols - 1) * leading + rows), device));
    return [=, step = std::int64_t{leading}](int i, int j) -> T& {
      return flips ? data[j + i * step] : data[i + j * step];
    };
  }
};

// TF32 keeps ten bits of a mantissa.
template <class T> T rounded(T value, int mode) {
  if constexpr (std::is_same_v<T, float> && !kIsHip) {
    if (mode == kTf32) return std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + 0x1000) & ~0x1FFFU);
  }
  return value;
}

template <class T, class Sum = T> int multiply(Handle handle, int m, int n, int k, Sum alpha,
                                               Matrices<const T> a, Matrices<const T> b, Sum beta,
                                               Matrices<T> c, int count) {
  if (setting("BLAS_ABORTS", 0) != 0) {
    std::fputs("\nrocBLAS error: Cannot read TensileLibrary.dat for GPU arch : gfx1010\n", stderr);
    std::abort();
  }
  require(handle.stream != nullptr, "a product on the default stream");
  require(m > 0 && n > 0 && k > 0 && count > 0, "a product of no size");
  handle.stream->enqueue([=, device = handle.stream->device()] {
    for (int each = 0; each < count; ++each) {
      const auto left = a.open(m, k, each, device);
      const auto right = b.open(k, n, each, device);
      const auto out = c.open(m, n, each, device);
      for (int i = 0; i < m * n; ++i) {
        Sum sum{};
        for (int p = 0; p < k; ++p)
          sum += rounded<Sum>(left(i % m, p), handle.mode) * rounded<Sum>(right(p, i / m), handle.mode);
        out(i % m, i / m) = static_cast<T>(alpha * sum + (beta == Sum{} ? Sum{} : beta * out(i % m, i / m)));
      }
    }
  });
  return 0;
}

}  // namespace

STAND_IN_ENTRY(cublasCreate_v2, rocblas_create_handle)(Handle** handle) {
  return call(__func__, [&] {
    require(current_device() >= 0, "a BLAS with no context");
    *handle = new Handle;
    return 0;
  });
}

STAND_IN_ENTRY(cublasSetStream_v2, rocblas_set_stream)(Handle* handle, Stream* stream) {
  return call(__func__, [&] { return handle->stream = stream, 0; });
}

STAND_IN_ENTRY(cublasSetMathMode, rocblas_set_atomics_mode)(Handle* handle, int mode) {
  return call(__func__, [&] { return handle->mode = mode, 0; });
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define STAND_IN_GEMM(T, cuda, hip)                                                                      \
  STAND_IN_ENTRY(cuda, hip)(Handle * handle, int how_a, int how_b, int m, int n, int k, const T* alpha,  \
                            const T* a, int lda, std::int64_t stride_a, const T* b, int ldb,             \
                            std::int64_t stride_b, const T* beta, T* c, int ldc, std::int64_t stride_c,  \
                            int count) {                                                                 \
    return call(__func__, [&] {                                                                          \
      return multiply<T>(*handle, m, n, k, *alpha, {how_a, a, lda, stride_a}, {how_b, b, ldb, stride_b}, \
                         *beta, {kAsItIs, c, ldc, stride_c}, count);                                     \
    });                                                                                                  \
  }
// NOLINTEND(bugprone-macro-parentheses)

STAND_IN_GEMM(float, cublasSgemmStridedBatched, rocblas_sgemm_strided_batched)
STAND_IN_GEMM(double, cublasDgemmStridedBatched, rocblas_dgemm_strided_batched)
STAND_IN_GEMM(std::complex<float>, cublasCgemmStridedBatched, rocblas_cgemm_strided_batched)
STAND_IN_GEMM(std::complex<double>, cublasZgemmStridedBatched, rocblas_zgemm_strided_batched)

STAND_IN_ENTRY(cublasGemmStridedBatchedEx, rocblas_gemm_strided_batched_ex)(
    Handle* handle, int how_a, int how_b, int m, int n, int k, const float* alpha, const _Float16* a,
    int type_a, int lda, std::int64_t stride_a, const _Float16* b, int type_b, int ldb, std::int64_t stride_b,
    const float* beta, _Float16* c, int type_c, int ldc, std::int64_t stride_c,
#if STAND_IN_ROCM
    void* /*d*/, int /*type_d*/, int /*ldd*/, std::int64_t /*stride_d*/,
#endif
    int count, int type_of_sum) {
  return call(__func__, [&] {
    require(type_a == kFloat16 && type_b == kFloat16 && type_c == kFloat16 && type_of_sum == kInFloat32,
            "other types than float16, summed in float32");
    return multiply<_Float16, float>(*handle, m, n, k, *alpha, {how_a, a, lda, stride_a},
                                     {how_b, b, ldb, stride_b}, *beta, {kAsItIs, c, ldc, stride_c}, count);
  });
}

}  // namespace stand_in
