#include "backends/cuda_like/blas.h"

#include <algorithm>
#include <climits>

#include "backends/gpu/blas_matrix.h"

namespace omnum::cuda_like {
namespace {

// Some releases put the matrices of a batch on a grid's third dimension.
constexpr std::int64_t kMostMatrices = 65535;

using Matrix = gpu::BlasMatrix;
using gpu::matrix_of;

}  // namespace

Blas::Blas(const gpu::Library& library, Vendor vendor, StreamId stream)
    : api_(library, vendor), path_(system::text_of(library.path())) {
  Status status = api_.create(&handle_);
  if (status == api_.success) status = api_.set_stream(handle_, stream);
  if (status != api_.success)
    throw Unavailable(path_ + " failed to start, with status " + std::to_string(status));
}

// It computes the transpose of `out` as that of b times that of a.
bool Blas::multiply(const MatrixProduct& product, std::span<const gpu::Place> places) {
  const std::optional<Matrix> a = matrix_of(product.a);
  const std::optional<Matrix> b = matrix_of(product.b);
  const std::optional<Matrix> out = matrix_of(product.out);
  const std::array sizes{product.n(), product.m(), product.k()};
  if (!a || !b || !out || !out->has_dense_rows || std::ranges::max(sizes) > INT_MAX) return false;
  const DType dtype = product.dtype;
  const int wide_mode = product.fast_math ? api_.fast_mode : api_.exact_mode;
  if (api_.set_mode(handle_, dtype == DType::F16 ? api_.narrow_mode : wide_mode) != api_.success)
    return false;

  alignas(16) static constexpr std::array<float, 4> kSingleOne{1};
  alignas(16) static constexpr std::array<double, 2> kDoubleOne{1};
  alignas(16) static constexpr std::array<double, 2> kZero{};
  const void* const one = real_of(dtype) != DType::F64 ? static_cast<const void*>(&kSingleOne) : &kDoubleOne;
  const auto how = [&](const Matrix& matrix) {
    return matrix.has_dense_rows ? api_.as_it_is : api_.transposed;
  };
  return std::ranges::all_of(runs_of(product, kMostMatrices), [&](const MatrixRun& run) {
    const auto at = [&](std::size_t i) {
      return static_cast<std::byte*>(places[i].buffer) + places[i].start + run.offsets[i] * size_of(dtype);
    };
    if (std::ranges::min(run.strides) < 0) return false;
    if (dtype != DType::F16) {
      const auto gemm =
          std::array{api_.sgemm, api_.dgemm, api_.cgemm, api_.zgemm}[index_of(dtype) - index_of(DType::F32)];
      return gemm(handle_, how(*b), how(*a), sizes[0], sizes[1], sizes[2], one, at(1), b->leading,
                  run.strides[1], at(0), a->leading, run.strides[0], &kZero, at(2), out->leading,
                  run.strides[2], run.count) == api_.success;
    }
    const auto mixed = [&](auto gemm, auto... rest) {
      return gemm != nullptr &&
             gemm(handle_, how(*b), how(*a), sizes[0], sizes[1], sizes[2], one, at(1), api_.float16,
                  b->leading, run.strides[1], at(0), api_.float16, a->leading, run.strides[0], &kZero, at(2),
                  api_.float16, out->leading, run.strides[2], rest...) == api_.success;
    };
    return mixed(api_.cublasGemmStridedBatchedEx, run.count, api_.in_float32, api_.any_algorithm) ||
           mixed(api_.rocblas_gemm_strided_batched_ex, at(2), api_.float16, out->leading, run.strides[2],
                 run.count, api_.in_float32, api_.any_algorithm, 0, 0U);
  });
}

}  // namespace omnum::cuda_like
