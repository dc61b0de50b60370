#include "backends/cuda_like/fft.h"

#include <vector>

namespace omnum::cuda_like {
namespace {

template <class FftId> class VendorFft final : public Fft {
 public:
  VendorFft(const gpu::Library& library, Vendor vendor, StreamId stream)
      : api_(library, vendor), stream_(stream), path_(system::text_of(library.path())) {}

  std::string path() const override { return path_; }

  std::optional<gpu::TransformPlan> plan(const gpu::LibraryTransform& what) const override {
    FftId id{};
    if (api_.create(&id) != api_.success) return std::nullopt;
    // Both overwrite a spectrum that they turn into real numbers, and hipFFT may overwrite those too.
    gpu::TransformPlan made{
        .handle = std::shared_ptr<FftId>(
            new FftId(id), [destroy = api_.destroy](FftId* each) { destroy(*each), delete each; }),
        .keeps_input = what.kind == Transform::Complex ||
                       (what.kind == Transform::FromReal && api_.vendor == Vendor::Cuda)};
    std::vector<long long> lengths(what.lengths.begin(), what.lengths.end());
    // Without extents, the arrays are dense and the strides are ignored.
    long long* const extents = what.is_interleaved ? lengths.data() : nullptr;
    const long long stride = what.is_interleaved ? what.batch : 1;
    const std::array types{api_.c2c, api_.z2z, api_.r2c, api_.d2z, api_.c2r, api_.z2d};
    const bool has_worked =
        api_.set_auto_allocation(id, 0) == api_.success &&
        api_.make_plan(id, static_cast<int>(lengths.size()), lengths.data(), extents, stride, 1, extents,
                       stride, 1, types[2 * what.kind + (what.precision == DType::F64 ? 1 : 0)], what.batch,
                       &made.work_bytes) == api_.success &&
        api_.set_stream(id, stream_) == api_.success;
    return has_worked ? std::optional(made) : std::nullopt;
  }

  bool run(const gpu::LibraryTransform& what, void* plan, bool is_inverse,
           std::span<void* const> pointers) const override {
    const FftId id = *static_cast<FftId*>(plan);
    const bool is_double = what.precision == DType::F64;
    if (api_.set_work_area(id, pointers[2]) != api_.success) return false;
    if (what.kind == Transform::Complex)
      return (is_double ? api_.run_z2z : api_.run_c2c)(
                 id, pointers[0], pointers[1], is_inverse ? api_.inverse : api_.forward) == api_.success;
    if (what.kind == Transform::ToReal)
      return (is_double ? api_.run_z2d : api_.run_c2r)(id, pointers[0], pointers[1]) == api_.success;
    return (is_double ? api_.run_d2z : api_.run_r2c)(id, pointers[0], pointers[1]) == api_.success;
  }

 private:
  FftApi<FftId> api_;
  StreamId stream_;
  std::string path_;
};

}  // namespace

std::unique_ptr<Fft> Fft::open(const gpu::Library& library, Vendor vendor, StreamId stream) {
  if (vendor == Vendor::Cuda) return std::make_unique<VendorFft<CufftId>>(library, vendor, stream);
  return std::make_unique<VendorFft<HipfftId>>(library, vendor, stream);
}

}  // namespace omnum::cuda_like
