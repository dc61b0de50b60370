// The part of HIP's interface that CUDA does not mirror, with its own names.
#pragma once

#include <array>

#include "backends/cuda_like/api.h"

namespace omnum::hip {

// hipDeviceProp_t, of which we read only `gcnArchName`.
template <std::size_t size, std::size_t offset> struct alignas(8) Properties {
  std::array<char, offset> before;
  std::array<char, 256> architecture;
  std::array<char, size - offset - 256> after;
};
// Every ROCm keeps the layout of 5 under the plain name, where it has that at all.
using OldProperties = Properties<792, 396>;
using NewProperties = Properties<1472, 1160>;

// clang-format off
#define OMNUM_HIP_FUNCTIONS(F)  \
  F(hipGetDevice, int*)         \
  F(hipSetDevice, int)
// clang-format on

struct Api : cuda_like::DriverApi {
  explicit Api(const gpu::Library& library) : DriverApi(library, cuda_like::Vendor::Hip) {
    OMNUM_HIP_FUNCTIONS(OMNUM_BIND_OWN)
    if (library.has("hipGetDevicePropertiesR0600")) {
      OMNUM_BIND_OWN(hipGetDevicePropertiesR0600)
    } else {
      OMNUM_BIND_OWN(hipGetDeviceProperties)
    }
  }
  OMNUM_HIP_FUNCTIONS(OMNUM_OWN_FUNCTION)
  // One of these is null.
  OMNUM_OWN_FUNCTION(hipGetDeviceProperties, OldProperties*, int)
  OMNUM_OWN_FUNCTION(hipGetDevicePropertiesR0600, NewProperties*, int)
};

}  // namespace omnum::hip
