#include "backends/opencl/clblast.h"

#include <algorithm>

#include "backends/gpu/blas_matrix.h"

namespace omnum::opencl {
namespace {

constexpr int kRowMajor = 101, kAsItIs = 111, kTransposed = 112;

// A layout and two transpositions; m, n, k; alpha, a, b, beta and c, each matrix with its offset and leading dimension.
template <class T> using Gemm = Status(int, int, int, size_t, size_t, size_t, T, BufferId, size_t, size_t,
                                       BufferId, size_t, size_t, T, BufferId, size_t, size_t, QueueId*,
                                       EventId*);

struct ClBlast {
  ClBlast() {
    try {
      const gpu::Library library(gpu::search_for(system::VendorLibrary::ClBlast,
                                                 gpu::toolkit_folders({}, system::VendorLibrary::ClBlast)));
      library.bind(dgemm, "CLBlastDgemm");
      library.bind(sgemm, "CLBlastSgemm");
      path = system::text_of(library.path());
    } catch (const Unavailable& error) {
      path = std::string("omnum's kernel, as ") + error.what();
    }
  }

  Gemm<float>* sgemm = nullptr;
  Gemm<double>* dgemm = nullptr;
  std::string path;
};

const ClBlast& clblast() {
  static const auto* const library = new ClBlast;
  return *library;
}

}  // namespace

std::string clblast_path() { return clblast().path; }

bool multiply_by_clblast(QueueId queue, const MatrixProduct& product, std::span<const gpu::Place> places) {
  const auto a = gpu::matrix_of(product.a);
  const auto b = gpu::matrix_of(product.b);
  const auto out = gpu::matrix_of(product.out);
  if (!a || !b || !out || !out->has_dense_rows || product.matrices() > 1 || clblast().sgemm == nullptr)
    return false;
  const auto buffer = [&](std::size_t i) { return static_cast<BufferId>(places[i].buffer); };
  const auto offset = [&](std::size_t i, const Layout& layout) {
    return places[i].start / size_of(product.dtype) + layout.offset;
  };
  const auto call = [&](auto* gemm) {
    return gemm(kRowMajor, a->has_dense_rows ? kAsItIs : kTransposed,
                b->has_dense_rows ? kAsItIs : kTransposed, product.m(), product.n(), product.k(), 1,
                buffer(0), offset(0, product.a), a->leading, buffer(1), offset(1, product.b), b->leading, 0,
                buffer(2), offset(2, product.out), out->leading, &queue, nullptr) == cl::SUCCESS;
  };
  return (product.dtype == DType::F32 && call(clblast().sgemm)) ||
         (product.dtype == DType::F64 && call(clblast().dgemm));
}

}  // namespace omnum::opencl
