// The parts of CUDA's and HIP's interfaces that mirror each other. They are opened at run time, so building needs no
// SDK. Each row has our name for a function, CUDA's, HIP's, and its parameters; all return a Status.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/gpu/library.h"

namespace omnum::cuda_like {

using Status = int;
using std::size_t;
using StreamId = struct OpaqueStream*;
using EventId = struct OpaqueEvent*;
using ModuleId = struct OpaqueModule*;
using FunctionId = struct OpaqueFunction*;
using ProgramId = struct OpaqueProgram*;
using BlasId = struct OpaqueBlas*;
using CufftId = int;
using HipfftId = struct OpaqueFft*;

enum class Vendor : std::uint8_t { Cuda, Hip };

// clang-format off
#define OMNUM_DRIVER_FUNCTIONS(F)                                                                              \
  F(init,              cuInit,                 hipInit,                  unsigned)                             \
  F(version,           cuDriverGetVersion,     hipRuntimeGetVersion,     int*)                                 \
  F(error_name,        cuGetErrorName,         hipDrvGetErrorName,       Status, const char**)                 \
  F(count_devices,     cuDeviceGetCount,       hipGetDeviceCount,        int*)                                 \
  F(device,            cuDeviceGet,            hipDeviceGet,             int*, int)                            \
  F(device_name,       cuDeviceGetName,        hipDeviceGetName,         char*, int, int)                      \
  F(device_memory,     cuDeviceTotalMem_v2,    hipDeviceTotalMem,        size_t*, int)                         \
  F(device_attribute,  cuDeviceGetAttribute,   hipDeviceGetAttribute,    int*, int, int)                       \
  F(device_bus,        cuDeviceGetPCIBusId,    hipDeviceGetPCIBusId,     char*, int, int)                      \
  F(finish_device,     cuCtxSynchronize,       hipDeviceSynchronize,     void)                                 \
  F(allocate,          cuMemAlloc_v2,          hipMalloc,                void**, size_t)                       \
  F(free,              cuMemFree_v2,           hipFree,                  void*)                                \
  F(allocate_pinned,   cuMemHostAlloc,         hipHostMalloc,            void**, size_t, unsigned)             \
  F(free_pinned,       cuMemFreeHost,          hipHostFree,              void*)                                \
  F(upload,            cuMemcpyHtoDAsync_v2,   hipMemcpyHtoDAsync,       void*, const void*, size_t, StreamId) \
  F(download,          cuMemcpyDtoHAsync_v2,   hipMemcpyDtoHAsync,       void*, const void*, size_t, StreamId) \
  F(pointer_attribute, cuPointerGetAttribute,  hipPointerGetAttribute,   void*, int, const void*)              \
  F(create_stream,     cuStreamCreate,         hipStreamCreateWithFlags, StreamId*, unsigned)                  \
  F(finish_stream,     cuStreamSynchronize,    hipStreamSynchronize,     StreamId)                             \
  F(follow_event,      cuStreamWaitEvent,      hipStreamWaitEvent,       StreamId, EventId, unsigned)          \
  F(create_event,      cuEventCreate,          hipEventCreateWithFlags,  EventId*, unsigned)                   \
  F(record_event,      cuEventRecord,          hipEventRecord,           EventId, StreamId)                    \
  F(query_event,       cuEventQuery,           hipEventQuery,            EventId)                              \
  F(wait_for_event,    cuEventSynchronize,     hipEventSynchronize,      EventId)                              \
  F(elapsed,           cuEventElapsedTime,     hipEventElapsedTime,      float*, EventId, EventId)             \
  F(destroy_event,     cuEventDestroy_v2,      hipEventDestroy,          EventId)                              \
  F(load_module,       cuModuleLoadData,       hipModuleLoadData,        ModuleId*, const void*)               \
  F(unload_module,     cuModuleUnload,         hipModuleUnload,          ModuleId)                             \
  F(find_kernel,       cuModuleGetFunction,    hipModuleGetFunction,     FunctionId*, ModuleId, const char*)   \
  F(launch,            cuLaunchKernel,         hipModuleLaunchKernel,    FunctionId, unsigned, unsigned,       \
    unsigned, unsigned, unsigned, unsigned, unsigned, StreamId, void**, void**)

// We do without these where a driver lacks them.
#define OMNUM_OPTIONAL_FUNCTIONS(F)                                                                            \
  F(memory_info,       cuMemGetInfo_v2,        hipMemGetInfo,            size_t*, size_t*)

#define OMNUM_COMPILER_FUNCTIONS(F)                                                                            \
  F(version,     nvrtcVersion,           hiprtcVersion,           int*, int*)                                  \
  F(create,      nvrtcCreateProgram,     hiprtcCreateProgram,     ProgramId*, const char*, const char*, int,   \
    const char* const*, const char* const*)                                                                    \
  F(compile,     nvrtcCompileProgram,    hiprtcCompileProgram,    ProgramId, int, const char* const*)          \
  F(log_size,    nvrtcGetProgramLogSize, hiprtcGetProgramLogSize, ProgramId, size_t*)                          \
  F(log,         nvrtcGetProgramLog,     hiprtcGetProgramLog,     ProgramId, char*)                            \
  F(binary_size, nvrtcGetCUBINSize,      hiprtcGetCodeSize,       ProgramId, size_t*)                          \
  F(binary,      nvrtcGetCUBIN,          hiprtcGetCode,           ProgramId, char*)                            \
  F(destroy,     nvrtcDestroyProgram,    hiprtcDestroyProgram,    ProgramId*)

// Two transpositions; m, n, k; alpha; a, b, beta and c, each matrix with its leading dimension and its stride; a count.
#define OMNUM_GEMM BlasId, int, int, int, int, int, const void*, const void*, int, std::int64_t, const void*,  \
                   int, std::int64_t, const void*, void*, int, std::int64_t, int
#define OMNUM_BLAS_FUNCTIONS(F)                                                                                \
  F(create,     cublasCreate_v2,           rocblas_create_handle,         BlasId*)                             \
  F(set_stream, cublasSetStream_v2,        rocblas_set_stream,            BlasId, StreamId)                    \
  F(set_mode,   cublasSetMathMode,         rocblas_set_atomics_mode,      BlasId, int)                         \
  F(sgemm,      cublasSgemmStridedBatched, rocblas_sgemm_strided_batched, OMNUM_GEMM)                          \
  F(dgemm,      cublasDgemmStridedBatched, rocblas_dgemm_strided_batched, OMNUM_GEMM)                          \
  F(cgemm,      cublasCgemmStridedBatched, rocblas_cgemm_strided_batched, OMNUM_GEMM)                          \
  F(zgemm,      cublasZgemmStridedBatched, rocblas_zgemm_strided_batched, OMNUM_GEMM)

// The products of float16 matrices, which may be absent. Each matrix has its type too, and rocBLAS's result is a fourth.
#define OMNUM_MIXED_GEMM BlasId, int, int, int, int, int, const void*, const void*, int, int, std::int64_t,    \
                         const void*, int, int, std::int64_t, const void*, void*, int, int, std::int64_t
#define OMNUM_CUBLAS_FUNCTIONS(F) F(cublasGemmStridedBatchedEx, OMNUM_MIXED_GEMM, int, int, int)
#define OMNUM_ROCBLAS_FUNCTIONS(F)                                                                             \
  F(rocblas_gemm_strided_batched_ex, OMNUM_MIXED_GEMM, void*, int, int, std::int64_t, int, int, int, int, unsigned)

// A plan's FftId is an int in cuFFT, and a pointer in hipFFT. `make_plan` takes a rank and lengths; for the input and the
// output, their extents, a stride and a distance; then a type, a batch, and a place for the size of the work area.
#define OMNUM_FFT_FUNCTIONS(F)                                                                                 \
  F(create,              cufftCreate,            hipfftCreate,            FftId*)                              \
  F(destroy,             cufftDestroy,           hipfftDestroy,           FftId)                               \
  F(set_auto_allocation, cufftSetAutoAllocation, hipfftSetAutoAllocation, FftId, int)                          \
  F(make_plan,           cufftMakePlanMany64,    hipfftMakePlanMany64,    FftId, int, long long*, long long*,  \
    long long, long long, long long*, long long, long long, int, long long, size_t*)                           \
  F(set_stream,          cufftSetStream,         hipfftSetStream,         FftId, StreamId)                     \
  F(set_work_area,       cufftSetWorkArea,       hipfftSetWorkArea,       FftId, void*)                        \
  F(run_c2c,             cufftExecC2C,           hipfftExecC2C,           FftId, void*, void*, int)            \
  F(run_z2z,             cufftExecZ2Z,           hipfftExecZ2Z,           FftId, void*, void*, int)            \
  F(run_r2c,             cufftExecR2C,           hipfftExecR2C,           FftId, void*, void*)                 \
  F(run_d2z,             cufftExecD2Z,           hipfftExecD2Z,           FftId, void*, void*)                 \
  F(run_c2r,             cufftExecC2R,           hipfftExecC2R,           FftId, void*, void*)                 \
  F(run_z2d,             cufftExecZ2D,           hipfftExecZ2D,           FftId, void*, void*)

// Our name, CUDA's with its value, and HIP's with its value.
#define OMNUM_CONSTANTS(F)                                                                                     \
  F(success,          CUDA_SUCCESS, 0,                        hipSuccess, 0)                                   \
  F(out_of_memory,    CUDA_ERROR_OUT_OF_MEMORY, 2,            hipErrorOutOfMemory, 2)                          \
  F(no_device,        CUDA_ERROR_NO_DEVICE, 100,              hipErrorNoDevice, 100)                           \
  F(non_blocking,     CU_STREAM_NON_BLOCKING, 1,              hipStreamNonBlocking, 1)                         \
  F(without_timing,   CU_EVENT_DISABLE_TIMING, 2,             hipEventDisableTiming, 2)                        \
  F(without_fence,    CU_EVENT_DEFAULT, 0,                    hipEventDisableSystemFence, 0x20000000)          \
  F(owning_device,    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9, HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)         \
  F(processors,       CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16,                                            \
                      hipDeviceAttributeMultiprocessorCount, 63)                                               \
  F(resident_threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39,                                  \
                      hipDeviceAttributeMaxThreadsPerMultiProcessor, 57)                                       \
  F(as_it_is,         CUBLAS_OP_N, 0,                         rocblas_operation_none, 111)                     \
  F(transposed,       CUBLAS_OP_T, 1,                         rocblas_operation_transpose, 112)                \
  F(exact_mode,       CUBLAS_DEFAULT_MATH, 0,                 rocblas_atomics_not_allowed, 0)                  \
  F(fast_mode,        CUBLAS_TF32_TENSOR_OP_MATH, 3,          rocblas_atomics_not_allowed, 0)                  \
  F(narrow_mode,      CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16, rocblas_atomics_not_allowed, 0)    \
  F(float16,          CUDA_R_16F, 2,                          rocblas_datatype_f16_r, 150)                     \
  F(in_float32,       CUBLAS_COMPUTE_32F, 68,                 rocblas_datatype_f32_r, 151)                     \
  F(any_algorithm,    CUBLAS_GEMM_DEFAULT, -1,                rocblas_gemm_algo_standard, 0)                   \
  F(c2c,              CUFFT_C2C, 0x29,                        HIPFFT_C2C, 0x29)                                \
  F(z2z,              CUFFT_Z2Z, 0x69,                        HIPFFT_Z2Z, 0x69)                                \
  F(r2c,              CUFFT_R2C, 0x2a,                        HIPFFT_R2C, 0x2a)                                \
  F(d2z,              CUFFT_D2Z, 0x6a,                        HIPFFT_D2Z, 0x6a)                                \
  F(c2r,              CUFFT_C2R, 0x2c,                        HIPFFT_C2R, 0x2c)                                \
  F(z2d,              CUFFT_Z2D, 0x6c,                        HIPFFT_Z2D, 0x6c)                                \
  F(forward,          CUFFT_FORWARD, -1,                      HIPFFT_FORWARD, -1)                              \
  F(inverse,          CUFFT_INVERSE, 1,                       HIPFFT_BACKWARD, 1)
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define OMNUM_DECLARE(name, cuda, hip, ...) Status (*name)(__VA_ARGS__) = nullptr;
#define OMNUM_DECLARE_CONSTANT(name, ...) int name;
// For the tables of what only one vendor has, which go by the vendor's names.
#define OMNUM_OWN_FUNCTION(name, ...) cuda_like::Status (*name)(__VA_ARGS__) = nullptr;
#define OMNUM_OWN_CONSTANT(name, value) inline constexpr int name = value;
#define OMNUM_BIND_OWN(name, ...) library.bind(name, #name);
// NOLINTEND(bugprone-macro-parentheses)

struct Constants {
  explicit Constants(Vendor vendor);
  Vendor vendor;
  OMNUM_CONSTANTS(OMNUM_DECLARE_CONSTANT)
};

// These throw Unavailable if the library lacks a function.
struct DriverApi : Constants {
  DriverApi(const gpu::Library& library, Vendor vendor);
  OMNUM_DRIVER_FUNCTIONS(OMNUM_DECLARE)
  OMNUM_OPTIONAL_FUNCTIONS(OMNUM_DECLARE)
  Status (*take_error)() = nullptr;  // hipGetLastError

  // HIP keeps a thread's last error until it is read, and PyTorch would take ours for its own. So each status is to
  // pass through one of these.
  void forget_error() const;
  bool succeeded(Status status) const;
  // Throws std::bad_alloc for a lack of memory, and Unavailable for any other failure.
  void check(Status status, const char* doing) const;
};

struct CompilerApi {
  CompilerApi(const gpu::Library& library, Vendor vendor);
  OMNUM_COMPILER_FUNCTIONS(OMNUM_DECLARE)
};

struct BlasApi : Constants {
  BlasApi(const gpu::Library& library, Vendor vendor);
  OMNUM_BLAS_FUNCTIONS(OMNUM_DECLARE)
  OMNUM_CUBLAS_FUNCTIONS(OMNUM_OWN_FUNCTION)
  OMNUM_ROCBLAS_FUNCTIONS(OMNUM_OWN_FUNCTION)
};

template <class FftId> struct FftApi : Constants {
  FftApi(const gpu::Library& library, Vendor vendor);
  OMNUM_FFT_FUNCTIONS(OMNUM_DECLARE)
};

#undef OMNUM_DECLARE
#undef OMNUM_DECLARE_CONSTANT

}  // namespace omnum::cuda_like
