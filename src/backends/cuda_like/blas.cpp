#include "backends/cuda_like/blas.h"

#include <algorithm>
#include <climits>

namespace omnum::cuda_like {
namespace {

// Some releases put the matrices of a batch on a grid's third dimension.
constexpr std::int64_t kMostMatrices = 65535;

// A matrix as a BLAS must be told of it to see its transpose, since a BLAS is column-major.
struct Matrix {
  bool has_dense_rows;
  std::int64_t leading;
};

std::optional<Matrix> matrix_of(const Layout& layout) {
  const std::size_t cols = layout.rank() - 1;
  for (const std::size_t inner : {cols, cols - 1}) {
    const std::int64_t leading = layout.strides[inner == cols ? cols - 1 : cols];
    if (layout.strides[inner] == 1 && leading >= layout.shape[inner] && leading <= INT_MAX)
      return Matrix{inner == cols, leading};
  }
  return std::nullopt;
}

}  // namespace

Blas::Blas(const gpu::Library& library, Vendor vendor, StreamId stream)
    : api_(library, vendor), path_(library.path()) {
  Status status = api_.create(&handle_);
  if (status == api_.success) status = api_.set_stream(handle_, stream);
  if (status != api_.success)
    throw Unavailable(path_ + " failed to start, with status " + std::to_string(status));
}

// It computes the transpose of `out` as that of b times that of a.
bool Blas::multiply(const MatrixProduct& product, std::span<const MemoryPtr> buffers) {
  const std::optional<Matrix> a = matrix_of(product.a);
  const std::optional<Matrix> b = matrix_of(product.b);
  const std::optional<Matrix> out = matrix_of(product.out);
  const Dims& shape = product.out.shape;
  const std::array sizes{shape.back(), shape[shape.size() - 2], product.a.shape.back()};
  if (!a || !b || !out || !out->has_dense_rows || std::ranges::max(sizes) > INT_MAX) return false;
  if (api_.set_mode(handle_, product.fast_math ? api_.fast_mode : api_.exact_mode) != api_.success)
    return false;

  const DType dtype = product.dtype;
  const auto gemm =
      std::array{api_.sgemm, api_.dgemm, api_.cgemm, api_.zgemm}[index_of(dtype) - index_of(DType::F32)];
  alignas(16) static constexpr std::array<float, 4> kSingleOne{1};
  alignas(16) static constexpr std::array<double, 2> kDoubleOne{1};
  alignas(16) static constexpr std::array<double, 2> kZero{};
  const void* const one = real_of(dtype) == DType::F32 ? static_cast<const void*>(&kSingleOne) : &kDoubleOne;
  const auto how = [&](const Matrix& matrix) {
    return matrix.has_dense_rows ? api_.as_it_is : api_.transposed;
  };
  return std::ranges::all_of(runs_of(product, kMostMatrices), [&](const MatrixRun& run) {
    const auto at = [&](std::size_t i) { return buffers[i]->address() + run.offsets[i] * size_of(dtype); };
    return std::ranges::min(run.strides) >= 0 &&
           gemm(handle_, how(*b), how(*a), sizes[0], sizes[1], sizes[2], one, at(1), b->leading,
                run.strides[1], at(0), a->leading, run.strides[0], &kZero, at(2), out->leading,
                run.strides[2], run.count) == api_.success;
  });
}

}  // namespace omnum::cuda_like
