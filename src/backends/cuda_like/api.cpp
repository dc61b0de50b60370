#include "backends/cuda_like/api.h"

#include <array>

namespace omnum::cuda_like {

#define OMNUM_BIND(name, cuda, hip, ...) library.bind(name, vendor == Vendor::Cuda ? #cuda : #hip);
#define OMNUM_CHOOSE(name, cuda, in_cuda, hip, in_hip) \
  name = std::array{in_cuda, in_hip}[static_cast<int>(vendor)];

Constants::Constants(Vendor vendor)
    : vendor(vendor){OMNUM_CONSTANTS(OMNUM_CHOOSE)}

      DriverApi::DriverApi(const gpu::Library& library, Vendor vendor)
    : Constants(vendor){OMNUM_DRIVER_FUNCTIONS(OMNUM_BIND)}

      CompilerApi::CompilerApi(const gpu::Library& library,
                               Vendor vendor){OMNUM_COMPILER_FUNCTIONS(OMNUM_BIND)}

      BlasApi::BlasApi(const gpu::Library& library, Vendor vendor)
    : Constants(vendor) {
  OMNUM_BLAS_FUNCTIONS(OMNUM_BIND)
}

void DriverApi::check(Status status, const char* doing) const {
  if (status == success) return;
  if (status == out_of_memory) throw std::bad_alloc();
  const char* name = nullptr;
  const bool is_known = error_name(status, &name) == success && name != nullptr;
  throw Unavailable(std::string(doing) + " failed with " +
                    (is_known ? name : "error " + std::to_string(status)));
}

}  // namespace omnum::cuda_like
