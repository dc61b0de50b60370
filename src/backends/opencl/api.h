// The part of OpenCL 1.2 that we use. The loader is opened at run time, so building needs no SDK.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "backends/gpu/library.h"

namespace omnum::opencl {

using PlatformId = struct OpaquePlatform*;
using DeviceId = struct OpaqueDevice*;
using ContextId = struct OpaqueContext*;
using QueueId = struct OpaqueQueue*;
using BufferId = struct OpaqueBuffer*;
using ProgramId = struct OpaqueProgram*;
using KernelId = struct OpaqueKernel*;
using EventId = struct OpaqueEvent*;

using Status = std::int32_t;
using Count = std::uint32_t;  // also a name of something to ask for, or a boolean
using Flags = std::uint64_t;
using std::size_t;

// Each is the constant of cl.h or cl_ext.h with "CL_" before its name.
namespace cl {
inline constexpr Status SUCCESS = 0, MEM_OBJECT_ALLOCATION_FAILURE = -4, OUT_OF_RESOURCES = -5,
                        OUT_OF_HOST_MEMORY = -6, COMPLETE = 0;
inline constexpr Count PLATFORM_NAME = 0x0902, PLATFORM_VERSION = 0x0901;
inline constexpr Count DEVICE_TYPE = 0x1000, DEVICE_VENDOR_ID = 0x1001, DEVICE_MAX_COMPUTE_UNITS = 0x1002,
                       DEVICE_MAX_WORK_GROUP_SIZE = 0x1004, DEVICE_MAX_WORK_ITEM_SIZES = 0x1005,
                       DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010, DEVICE_MAX_PARAMETER_SIZE = 0x1017,
                       DEVICE_SINGLE_FP_CONFIG = 0x101B, DEVICE_GLOBAL_MEM_SIZE = 0x101F,
                       DEVICE_LOCAL_MEM_SIZE = 0x1023, DEVICE_AVAILABLE = 0x1027,
                       DEVICE_COMPILER_AVAILABLE = 0x1028, DEVICE_NAME = 0x102B, DRIVER_VERSION = 0x102D,
                       DEVICE_VERSION = 0x102F, DEVICE_EXTENSIONS = 0x1030,
                       DEVICE_HOST_UNIFIED_MEMORY = 0x1035, DEVICE_NATIVE_VECTOR_WIDTH_FLOAT = 0x103A;
inline constexpr Count PROFILING_COMMAND_END = 0x1283;
inline constexpr Flags QUEUE_PROFILING_ENABLE = 2;
inline constexpr Count DEVICE_PCI_BUS_INFO_KHR = 0x410F;
inline constexpr Count PROGRAM_BINARY_SIZES = 0x1165, PROGRAM_BINARIES = 0x1166, PROGRAM_BUILD_LOG = 0x1183,
                       KERNEL_WORK_GROUP_SIZE = 0x11B0, EVENT_COMMAND_EXECUTION_STATUS = 0x11D3;
inline constexpr Flags DEVICE_TYPE_CPU = 2, DEVICE_TYPE_GPU = 4, DEVICE_TYPE_ALL = 0xFFFFFFFF;
inline constexpr Flags FP_DENORM = 1, FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 128;
inline constexpr Flags MEM_READ_WRITE = 1, MEM_READ_ONLY = 4, MEM_USE_HOST_PTR = 8, MEM_ALLOC_HOST_PTR = 16;
inline constexpr Flags MAP_READ = 1, MAP_WRITE = 2, MAP_WRITE_INVALIDATE_REGION = 4,
                       MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED = 2;
}  // namespace cl

// The last three parameters of a command: the events to wait for, and its own.
#define OMNUM_EVENTS Count, const EventId*, EventId*
// clang-format off
#define OMNUM_OPENCL_FUNCTIONS(F)                                                                            \
  F(Status, GetPlatformIDs, Count, PlatformId*, Count*)                                                      \
  F(Status, GetPlatformInfo, PlatformId, Count, size_t, void*, size_t*)                                      \
  F(Status, GetDeviceIDs, PlatformId, Flags, Count, DeviceId*, Count*)                                       \
  F(Status, GetDeviceInfo, DeviceId, Count, size_t, void*, size_t*)                                          \
  F(ContextId, CreateContext, const std::intptr_t*, Count, const DeviceId*, void*, void*, Status*)           \
  F(QueueId, CreateCommandQueue, ContextId, DeviceId, Flags, Status*)                                        \
  F(BufferId, CreateBuffer, ContextId, Flags, size_t, void*, Status*)                                        \
  F(ProgramId, CreateProgramWithSource, ContextId, Count, const char**, const size_t*, Status*)              \
  F(ProgramId, CreateProgramWithBinary, ContextId, Count, const DeviceId*, const size_t*, const char**,      \
    Status*, Status*)                                                                                        \
  F(Status, BuildProgram, ProgramId, Count, const DeviceId*, const char*, void*, void*)                      \
  F(Status, GetProgramInfo, ProgramId, Count, size_t, void*, size_t*)                                        \
  F(Status, GetProgramBuildInfo, ProgramId, DeviceId, Count, size_t, void*, size_t*)                         \
  F(KernelId, CreateKernel, ProgramId, const char*, Status*)                                                 \
  F(Status, GetKernelWorkGroupInfo, KernelId, DeviceId, Count, size_t, void*, size_t*)                       \
  F(Status, SetKernelArg, KernelId, Count, size_t, const void*)                                              \
  F(Status, EnqueueNDRangeKernel, QueueId, KernelId, Count, const size_t*, const size_t*, const size_t*,     \
    OMNUM_EVENTS)                                                                                            \
  F(Status, EnqueueReadBuffer, QueueId, BufferId, Count, size_t, size_t, void*, OMNUM_EVENTS)                \
  F(Status, EnqueueWriteBuffer, QueueId, BufferId, Count, size_t, size_t, const void*, OMNUM_EVENTS)         \
  F(void*, EnqueueMapBuffer, QueueId, BufferId, Count, Flags, size_t, size_t, OMNUM_EVENTS, Status*)         \
  F(Status, EnqueueUnmapMemObject, QueueId, BufferId, void*, OMNUM_EVENTS)                                   \
  F(Status, EnqueueMigrateMemObjects, QueueId, Count, const BufferId*, Flags, OMNUM_EVENTS)                  \
  F(Status, EnqueueMarkerWithWaitList, QueueId, OMNUM_EVENTS)                                                \
  F(Status, EnqueueBarrierWithWaitList, QueueId, OMNUM_EVENTS)                                               \
  F(Status, GetEventProfilingInfo, EventId, Count, size_t, void*, size_t*)                                   \
  F(Status, GetEventInfo, EventId, Count, size_t, void*, size_t*)                                            \
  F(Status, WaitForEvents, Count, const EventId*)                                                            \
  F(Status, Flush, QueueId)                                                                                  \
  F(Status, Finish, QueueId)                                                                                 \
  F(Status, ReleaseContext, ContextId)                                                                       \
  F(Status, ReleaseCommandQueue, QueueId)                                                                    \
  F(Status, ReleaseMemObject, BufferId)                                                                      \
  F(Status, ReleaseProgram, ProgramId)                                                                       \
  F(Status, ReleaseKernel, KernelId)                                                                         \
  F(Status, ReleaseEvent, EventId)
// clang-format on

struct Api {
#define OMNUM_DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
  OMNUM_OPENCL_FUNCTIONS(OMNUM_DECLARE)
#undef OMNUM_DECLARE
};

// Throws Unavailable if there is no loader, or in a child that was forked after the first call.
const Api& api();

// Throws std::bad_alloc for a lack of memory, and Unavailable for any other failure.
void check(Status status, const char* call);

template <auto release> struct Releaser {
  template <class Id> void operator()(Id id) const {
    if (!gpu::was_forked()) (api().*release)(id);
  }
};
using ContextHandle = std::unique_ptr<OpaqueContext, Releaser<&Api::ReleaseContext>>;
using QueueHandle = std::unique_ptr<OpaqueQueue, Releaser<&Api::ReleaseCommandQueue>>;
using BufferHandle = std::unique_ptr<OpaqueBuffer, Releaser<&Api::ReleaseMemObject>>;
using ProgramHandle = std::unique_ptr<OpaqueProgram, Releaser<&Api::ReleaseProgram>>;
using KernelHandle = std::unique_ptr<OpaqueKernel, Releaser<&Api::ReleaseKernel>>;
using EventHandle = std::unique_ptr<OpaqueEvent, Releaser<&Api::ReleaseEvent>>;

// Calls a function whose last parameter takes its status.
template <class Handle, class Function, class... Arguments> Handle create(const char* call, Function function,
                                                                          Arguments... arguments) {
  Status status = cl::SUCCESS;
  Handle handle(function(arguments..., &status));
  check(status, call);
  return handle;
}

// Calls one of the Get...Info functions for text. It is empty if there is none.
template <class Function, class... Subject> std::string text_of(Function function, Subject... subject) {
  size_t size = 0;
  if (function(subject..., 0, nullptr, &size) != cl::SUCCESS) return "";
  std::string text(size, '\0');
  function(subject..., size, text.data(), nullptr);
  text.erase(text.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  return text;
}

}  // namespace omnum::opencl
