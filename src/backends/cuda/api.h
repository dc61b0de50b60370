// The part of CUDA's interface that HIP does not mirror, with its own names.
#pragma once

#include "backends/cuda_like/api.h"

namespace omnum::cuda {

using cuda_like::ProgramId;
using ContextId = struct OpaqueContext*;

// clang-format off
#define OMNUM_CUDA_FUNCTIONS(F)                  \
  F(cuDevicePrimaryCtxRetain, ContextId*, int)   \
  F(cuCtxGetCurrent, ContextId*)                 \
  F(cuCtxSetCurrent, ContextId)

#define OMNUM_NVRTC_FUNCTIONS(F)                 \
  F(nvrtcGetNumSupportedArchs, int*)             \
  F(nvrtcGetSupportedArchs, int*)                \
  F(nvrtcGetPTXSize, ProgramId, std::size_t*)    \
  F(nvrtcGetPTX, ProgramId, char*)

#define OMNUM_CUDA_CONSTANTS(F)                        \
  F(CUDA_ERROR_STUB_LIBRARY, 34)                       \
  F(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)  \
  F(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)
// clang-format on

OMNUM_CUDA_CONSTANTS(OMNUM_OWN_CONSTANT)

struct Api : cuda_like::DriverApi {
  explicit Api(const gpu::Library& library)
      : DriverApi(library, cuda_like::Vendor::Cuda){
            OMNUM_CUDA_FUNCTIONS(OMNUM_BIND_OWN)} OMNUM_CUDA_FUNCTIONS(OMNUM_OWN_FUNCTION)
};

struct Nvrtc : cuda_like::CompilerApi {
  explicit Nvrtc(const gpu::Library& library)
      : CompilerApi(library, cuda_like::Vendor::Cuda){
            OMNUM_NVRTC_FUNCTIONS(OMNUM_BIND_OWN)} OMNUM_NVRTC_FUNCTIONS(OMNUM_OWN_FUNCTION)
};

}  // namespace omnum::cuda
