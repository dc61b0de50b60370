#include "backends/cuda_like/api.h"

#include <array>

namespace omnum::cuda_like {

#define OMNUM_BIND(name, cuda, hip, ...) library.bind(name, vendor == Vendor::Cuda ? #cuda : #hip);
#define OMNUM_CHOOSE(name, cuda, in_cuda, hip, in_hip) \
  name = std::array{in_cuda, in_hip}[static_cast<int>(vendor)];

#define OMNUM_BIND_IF_THERE(name, cuda, hip, ...) \
  if (library.has(vendor == Vendor::Cuda ? #cuda : #hip)) OMNUM_BIND(name, cuda, hip, )
#define OMNUM_BIND_OWN_IF_THERE(name, ...) \
  if (library.has(#name)) OMNUM_BIND_OWN(name, )

// clang-format off
Constants::Constants(Vendor vendor) : vendor(vendor) { OMNUM_CONSTANTS(OMNUM_CHOOSE) }

DriverApi::DriverApi(const gpu::Library& library, Vendor vendor) : Constants(vendor) {
  OMNUM_DRIVER_FUNCTIONS(OMNUM_BIND)
  OMNUM_OPTIONAL_FUNCTIONS(OMNUM_BIND_IF_THERE)
  if (vendor == Vendor::Hip) library.bind(take_error, "hipGetLastError");
}

CompilerApi::CompilerApi(const gpu::Library& library, Vendor vendor) { OMNUM_COMPILER_FUNCTIONS(OMNUM_BIND) }

BlasApi::BlasApi(const gpu::Library& library, Vendor vendor) : Constants(vendor) {
  OMNUM_BLAS_FUNCTIONS(OMNUM_BIND)
  OMNUM_CUBLAS_FUNCTIONS(OMNUM_BIND_OWN_IF_THERE)
  OMNUM_ROCBLAS_FUNCTIONS(OMNUM_BIND_OWN_IF_THERE)
}

template <class FftId>
FftApi<FftId>::FftApi(const gpu::Library& library, Vendor vendor) : Constants(vendor) { OMNUM_FFT_FUNCTIONS(OMNUM_BIND) }
template struct FftApi<CufftId>;
template struct FftApi<HipfftId>;
// clang-format on

void DriverApi::forget_error() const {
  if (take_error != nullptr) take_error();
}

bool DriverApi::succeeded(Status status) const {
  if (status != success) forget_error();
  return status == success;
}

void DriverApi::check(Status status, const char* doing) const {
  if (succeeded(status)) return;
  if (status == out_of_memory) throw std::bad_alloc();
  const char* name = nullptr;
  const bool is_known = succeeded(error_name(status, &name)) && name != nullptr;
  throw Unavailable(std::string(doing) + " failed with " +
                    (is_known ? name : "error " + std::to_string(status)));
}

}  // namespace omnum::cuda_like
