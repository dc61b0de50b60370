"""Each prototype, constant and structure that we declare is the one in the vendor's header."""

import subprocess

import pytest

from cuda_like.toolchains import CUDA, HEADERS
from support.engine import ROOT

ALIKE = """
#include <cstddef>
#include <string_view>
#include <type_traits>

// Our void stands for anything, and our opaque types have no size.
template <class Ours, class Theirs> constexpr bool is_alike() {
  if constexpr (std::is_void_v<Ours> || !requires { sizeof(Ours); }) {
    return true;
  } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using Target = std::remove_pointer_t<Theirs>;
    return is_alike<std::remove_pointer_t<Ours>, std::conditional_t<std::is_void_v<Target>, char, Target>>();
  } else if constexpr (std::is_pointer_v<Ours>) {
    return std::is_same_v<Theirs, unsigned long long>;  // CUdeviceptr
  } else {
    return sizeof(Ours) == sizeof(Theirs) && !std::is_pointer_v<Theirs> &&
           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
  }
}
template <class... Ours, class Result, class... Theirs>
constexpr bool agree(int (*)(Ours...), Result (*)(Theirs...)) {
  return is_alike<int, Result>() && (is_alike<Ours, Theirs>() && ...);
}
// A header may send a name to a newer symbol.
#define SPELLED(name) #name
#define OWN(name, ...) \\
  static_assert(agree(static_cast<int (*)(__VA_ARGS__)>(nullptr), name) && \\
                std::string_view(#name) == SPELLED(name));
#define OWN_CONSTANT(name, value) static_assert(name == value);
#define ALL(F) OMNUM_DRIVER_FUNCTIONS(F) OMNUM_OPTIONAL_FUNCTIONS(F) \\
  OMNUM_COMPILER_FUNCTIONS(F) OMNUM_BLAS_FUNCTIONS(F) OMNUM_FFT_FUNCTIONS(F)
#define CUDA(name, cuda, hip, ...) \\
  OWN(cuda, __VA_ARGS__) static_assert(std::string_view(#cuda) == SPELLED(cuda));
#define HIP(name, cuda, hip, ...) OWN(hip, __VA_ARGS__)
#define CUDA_CONSTANT(name, cuda, in_cuda, hip, in_hip) static_assert(cuda == in_cuda);
#define HIP_CONSTANT(name, cuda, in_cuda, hip, in_hip) static_assert(hip == in_hip);
"""
OF_CUDA = """
#include <cublas_v2.h>
#include <cuda.h>
#include <cufft.h>
#include <nvrtc.h>
#include "backends/cuda/api.h"
using namespace omnum::cuda_like;
using omnum::cuda::ContextId;
using FftId = CufftId;
// Drivers before CUDA 12.8 have only the first version, and later ones keep it.
#undef cuEventElapsedTime
decltype(cuEventElapsedTime_v2) cuEventElapsedTime;
ALL(CUDA) OMNUM_CUDA_FUNCTIONS(OWN) OMNUM_NVRTC_FUNCTIONS(OWN)
// In C++ the mixed product has a second overload, for an older type of sum.
#define MATRIX(pointer) pointer, cudaDataType, int, long long
cublasStatus_t (*const mixed)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
  const void*, MATRIX(const void*), MATRIX(const void*), const void*, MATRIX(void*), int, cublasComputeType_t,
  cublasGemmAlgo_t) = cublasGemmStridedBatchedEx;
#define MIXED(name, ...) static_assert(agree((int (*)(__VA_ARGS__))nullptr, decltype(mixed){}));
OMNUM_CUBLAS_FUNCTIONS(MIXED)
OMNUM_CONSTANTS(CUDA_CONSTANT) OMNUM_CUDA_CONSTANTS(OWN_CONSTANT)
"""
OF_HIP = """
#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>
#include <hipfft/hipfft.h>
#include <rocblas/rocblas.h>
#include "backends/hip/api.h"
using namespace omnum::cuda_like;
using omnum::hip::OldProperties;
using FftId = HipfftId;
ALL(HIP) OMNUM_HIP_FUNCTIONS(OWN) OWN(hipGetDeviceProperties, OldProperties*, int) OWN(hipGetLastError, void)
OMNUM_ROCBLAS_FUNCTIONS(OWN) OMNUM_CONSTANTS(HIP_CONSTANT)
static_assert(offsetof(OldProperties, architecture) == offsetof(hipDeviceProp_t, gcnArchName));
"""
FIELDS = {
    "DLDevice": "device_type device_id",
    "DLDataType": "code bits lanes",
    "DLTensor": "data device ndim dtype shape strides byte_offset",
    "DLManagedTensor": "dl_tensor manager_ctx deleter",
    "DLPackVersion": "major minor",
    "DLManagedTensorVersioned": "version manager_ctx deleter flags dl_tensor",
}


def complaints(source):
    command = [
        "g++",
        "-std=c++20",
        "-fsyntax-only",
        "-w",
        f"-I{ROOT}/src",
        f"-I{CUDA}/include",
        f"-I{HEADERS}",
    ]
    return subprocess.run([*command, "-x", "c++", "-"], input=source, text=True, capture_output=True).stderr


@pytest.mark.parametrize("vendor", [OF_CUDA, OF_HIP], ids=["cuda", "hip"])
def test_the_vendors_agree(vendor):
    assert not complaints(ALIKE + vendor)


def test_wrong_declarations_would_be_noticed():
    wrong = "OWN(cuDeviceTotalMem_v2, int*, int)\nOWN(cuMemFree, void*)\nOWN(cuInit, void*)"
    assert complaints(ALIKE + OF_CUDA + wrong).count("static assertion failed") == 3


def test_dlpack_agrees():
    claims = [f"sizeof(ours::{name}) == sizeof({name})" for name in FIELDS]
    claims += [
        f"offsetof(ours::{name}, {field}) == offsetof({name}, {field})"
        for name, fields in FIELDS.items()
        for field in fields.split()
    ]
    kinds = ["CUDA", "ROCM", "CUDAManaged", "Int", "UInt", "Float", "Complex", "Bool"]
    claims += [f"ours::kDL{name} == kDL{name}" for name in kinds]
    claims += [
        "ours::kReadOnly == DLPACK_FLAG_BITMASK_READ_ONLY",
        "ours::kIsCopied == DLPACK_FLAG_BITMASK_IS_COPIED",
    ]
    start = (
        '#include <dlpack/dlpack.h>\n#include "binding/interop/dlpack.h"\nnamespace ours = omnum::dlpack;\n'
    )
    assert not complaints(start + "\n".join(f"static_assert({claim});" for claim in claims))
