// Stands in for CUDA's driver and HIP's runtime.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <sstream>
#include <thread>
#include <utility>

#include "machine.h"
#include "module.h"

namespace stand_in {
namespace {

constexpr bool kIsHip = STAND_IN_ROCM != 0;
constexpr int kInvalidValue = 1, kOutOfMemory = 2, kNoDevice = 100, kInvalidDevice = 101, kInvalidImage = 200,
              kNoBinaryForGpu = 209, kNotFound = 500, kNotReady = 600;

struct Event {
  int device = current_device();
  Stream* stream = nullptr;
  std::size_t place = 0;
  bool is_fence = true;
  // Null if it is not timed.
  std::shared_ptr<std::chrono::steady_clock::time_point> time;
};

// It is never freed, so that a launch after the unloading is caught.
struct Loaded {
  std::unique_ptr<Module> module;
  int device = current_device();
};

bool is_started = kIsHip;
std::map<void*, std::size_t> pinned;

int count_devices() { return setting("DEVICES", 1); }
std::string architecture() { return setting("ARCHITECTURE", kIsHip ? "gfx1010:xnack-" : "90"); }

int about(const char* name, int device, const std::function<int()>& answer) {
  return call(name, [&] {
    require(is_started, "a call before cuInit");
    return device >= 0 && device < count_devices() ? answer() : kInvalidDevice;
  });
}

int on_event(const char* name, const Event* event, const std::function<int()>& body) {
  return call(name, [&] {
    require(event->device == current_device(), "used an event in the wrong context");
    return body();
  });
}

// Machine code runs on the later cards of its generation, and PTX on every later card.
bool runs_here(const std::string& target) {
  if (kIsHip) return target == architecture();
  const int wanted = std::stoi(target.substr(target.find('_') + 1));
  const int own = std::stoi(architecture());
  if (wanted == 87 && own != 87) return false;  // Orin's code is for Orin alone.
  return wanted <= own && (target.starts_with("compute_") || wanted / 10 == own / 10);
}

int load(Loaded** loaded, const char* image) {
  require(current_device() >= 0, "a module with no context");
  if (!std::string_view(image).starts_with(kImageStart)) {
    std::fprintf(stderr, "stand-in: a real %s image\n",
                 std::string_view(image).starts_with("\177ELF") ? "ELF" : "text");
    return kInvalidImage;
  }
  const char* const library = std::strchr(image, '\n') + 1;
  std::string target;
  std::size_t size = 0;
  std::istringstream(std::string(image + kImageStart.size(), library)) >> target >> size;
  if (!runs_here(target)) return kNoBinaryForGpu;
  *loaded = new Loaded{std::make_unique<Module>(std::string(library, size))};
  return 0;
}

}  // namespace

STAND_IN_ENTRY(cuInit, hipInit)(unsigned /*flags*/) {
  std::this_thread::sleep_for(std::chrono::milliseconds(setting("INIT_MS", 0)));
  for (const std::string gate = setting("INIT_GATE", ""); !gate.empty() && access(gate.c_str(), F_OK) != 0;)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  if (setting("INIT_FORKS", 0) != 0) {
    const pid_t helper = fork();
    if (helper == 0) _exit(0);
    waitpid(helper, nullptr, 0);
  }
  return call(__func__, [] { return is_started = true, count_devices() == 0 ? kNoDevice : 0; });
}

STAND_IN_ENTRY(cuDriverGetVersion, hipRuntimeGetVersion)(int* version) {
  return call(__func__, [&] { return *version = setting("VERSION", 0), 0; });
}

STAND_IN_ENTRY(cuGetErrorName, hipDrvGetErrorName)(int status, const char** name) {
  return call(__func__,
              [&] { return status == kInvalidImage ? (*name = "INVALID_IMAGE", 0) : kInvalidValue; });
}

STAND_IN_ENTRY(cuDeviceGetCount, hipGetDeviceCount)(int* count) {
  return call(__func__, [&] { return (*count = count_devices()) == 0 ? kNoDevice : 0; });
}

STAND_IN_ENTRY(cuDeviceGet, hipDeviceGet)(int* device, int ordinal) {
  return about(__func__, ordinal, [&] { return *device = ordinal, 0; });
}

STAND_IN_ENTRY(cuDeviceGetName, hipDeviceGetName)(char* name, int size, int device) {
  return about(__func__, device, [&] { return std::snprintf(name, size, "Stand-in"), 0; });
}

STAND_IN_ENTRY(cuDeviceTotalMem_v2, hipDeviceTotalMem)(std::size_t* bytes, int device) {
  return about(__func__, device, [&] { return *bytes = std::size_t{4} << 30U, 0; });
}

STAND_IN_ENTRY(cuDeviceGetAttribute, hipDeviceGetAttribute)(int* value, int attribute, int device) {
  return about(__func__, device, [&] {
    const int capability = kIsHip ? 0 : std::stoi(architecture());
    // Processors and the threads of each; the capability.
    const auto known =
        kIsHip ? std::map<int, int>{{63, 4}, {57, 1024}}
               : std::map<int, int>{{16, 4}, {39, 1024}, {75, capability / 10}, {76, capability % 10}};
    return known.contains(attribute) ? (*value = known.at(attribute), 0) : kInvalidValue;
  });
}

STAND_IN_ENTRY(cuDeviceGetPCIBusId, hipDeviceGetPCIBusId)(char* address, int size, int device) {
  return about(__func__, device,
               [&] { return std::snprintf(address, size, "0000:%02x:00.0", 0x2a + device), 0; });
}

#if STAND_IN_ROCM
extern "C" int hipGetDevice(int* device) {
  return call(__func__, [&] { return *device = current_device(), 0; });
}

extern "C" int hipGetLastError() { return std::exchange(last_error(), 0); }

extern "C" int hipSetDevice(int device) {
  return about(__func__, device, [&] { return current_device() = device, 0; });
}

namespace {

int give_properties(char* properties, std::size_t size, std::size_t offset) {
  std::memset(properties, '?', size);
  std::snprintf(properties + offset, 256, "%s", architecture().c_str());
  return 0;
}

}  // namespace

extern "C" int hipGetDeviceProperties(char* properties, int device) {
  return about(__func__, device, [&] { return give_properties(properties, 792, 396); });
}

#if STAND_IN_ROCM > 5
extern "C" int hipGetDevicePropertiesR0600(char* properties, int device) {
  return about(__func__, device, [&] { return give_properties(properties, 1472, 1160); });
}
#endif
#else
// The real NVRTC asks a driver for its cache.
extern "C" int cuGetExportTable(const void** /*table*/, const void* /*id*/) { return kInvalidValue; }

// A context is its device's number plus one.
extern "C" int cuDevicePrimaryCtxRetain(std::intptr_t* context, int device) {
  return about(__func__, device, [&] { return *context = device + 1, 0; });
}

extern "C" int cuCtxGetCurrent(std::intptr_t* context) {
  return call(__func__, [&] { return *context = current_device() + 1, 0; });
}

extern "C" int cuCtxSetCurrent(std::intptr_t context) {
  return call(__func__, [&] { return current_device() = static_cast<int>(context) - 1, 0; });
}
#endif

STAND_IN_ENTRY(cuCtxSynchronize, hipDeviceSynchronize)() {
  return call(__func__, [] { return finish_device(), 0; });
}

STAND_IN_ENTRY(cuMemAlloc_v2, hipMalloc)(void** pointer, std::size_t bytes) {
  return call(__func__, [&] { return (*pointer = allocate(bytes)) != nullptr ? 0 : kOutOfMemory; });
}

STAND_IN_ENTRY(cuMemGetInfo_v2, hipMemGetInfo)(std::size_t* free, std::size_t* total) {
  return call(__func__, [&] { return *free = free_bytes(), *total = std::size_t{4} << 30U, 0; });
}

STAND_IN_ENTRY(cuMemFree_v2, hipFree)(void* pointer) {
  return call(__func__, [&] { return release(pointer), 0; });
}

STAND_IN_ENTRY(cuMemHostAlloc, hipHostMalloc)(void** pointer, std::size_t bytes, unsigned /*flags*/) {
  return call(__func__, [&] {
    require(current_device() >= 0, "pinned memory with no context");
    *pointer = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pinned[*pointer] = bytes;
    return 0;
  });
}

STAND_IN_ENTRY(cuMemFreeHost, hipHostFree)(void* pointer) {
  return call(__func__, [&] { return mprotect(pointer, pinned.at(pointer), PROT_NONE); });
}

STAND_IN_ENTRY(cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync)(void* to, const void* from, std::size_t bytes,
                                                         Stream* stream) {
  return call(__func__, [&] {
    return stream->enqueue([=] { std::memcpy(translate(to, bytes, stream->device()), from, bytes); }), 0;
  });
}

STAND_IN_ENTRY(cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync)(void* to, const void* from, std::size_t bytes,
                                                         Stream* stream) {
  return call(__func__, [&] {
    if (setting("IDLE", 0) != 0) return 0;
    return stream->enqueue([=] { std::memcpy(to, translate(from, bytes, stream->device()), bytes); }), 0;
  });
}

STAND_IN_ENTRY(cuPointerGetAttribute, hipPointerGetAttribute)(int* value, int attribute,
                                                              const void* pointer) {
  return call(__func__, [&] {
    return attribute == 9 && owner_of(pointer) >= 0 ? (*value = owner_of(pointer), 0) : kInvalidValue;
  });
}

STAND_IN_ENTRY(cuStreamCreate, hipStreamCreateWithFlags)(Stream** stream, unsigned /*flags*/) {
  return call(__func__, [&] { return *stream = new Stream, 0; });
}

STAND_IN_ENTRY(cuStreamSynchronize, hipStreamSynchronize)(Stream* stream) {
  return call(__func__, [&] { return stream->require_current(), stream->run_until(stream->enqueued()), 0; });
}

STAND_IN_ENTRY(cuStreamWaitEvent, hipStreamWaitEvent)(Stream* stream, Event* event, unsigned /*flags*/) {
  return on_event(__func__, event, [&] {
    if (event->stream != nullptr)
      stream->enqueue([other = event->stream, place = event->place] { other->run_until(place); });
    return 0;
  });
}

STAND_IN_ENTRY(cuEventCreate, hipEventCreateWithFlags)(Event** event, unsigned flags) {
  return call(__func__, [&] {
    *event = new Event;
    (*event)->is_fence = (flags & 0x20000000U) == 0;
    require(kIsHip || (*event)->is_fence, "an event with HIP's flag");
    if ((flags & 2U) == 0) (*event)->time = std::make_shared<std::chrono::steady_clock::time_point>();
    return 0;
  });
}

STAND_IN_ENTRY(cuEventRecord, hipEventRecord)(Event* event, Stream* stream) {
  return on_event(__func__, event, [&] {
    stream->require_current();
    if (event->time) stream->enqueue([time = event->time] { *time = std::chrono::steady_clock::now(); });
    if (event->is_fence) count("fences");
    event->stream = stream;
    event->place = stream->enqueued();
    return 0;
  });
}

STAND_IN_ENTRY(cuEventQuery, hipEventQuery)(Event* event) {
  return on_event(__func__, event, [&] {
    return event->stream != nullptr && event->stream->done() < event->place ? kNotReady : 0;
  });
}

STAND_IN_ENTRY(cuEventSynchronize, hipEventSynchronize)(Event* event) {
  return on_event(__func__, event, [&] {
    if (event->stream != nullptr) event->stream->run_until(event->place);
    return 0;
  });
}

STAND_IN_ENTRY(cuEventElapsedTime, hipEventElapsedTime)(float* milliseconds, Event* start, Event* end) {
  return on_event(__func__, end, [&] {
    for (const Event* event : {start, end}) {
      require(event->time && event->stream != nullptr, "timed an event that has no time");
      if (event->stream->done() < event->place) return kNotReady;
    }
    return *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count(), 0;
  });
}

STAND_IN_ENTRY(cuEventDestroy_v2, hipEventDestroy)(Event* event) {
  return on_event(__func__, event, [&] { return delete event, 0; });
}

STAND_IN_ENTRY(cuModuleLoadData, hipModuleLoadData)(Loaded** loaded, const char* image) {
  return call(__func__, [&] { return load(loaded, image); });
}

STAND_IN_ENTRY(cuModuleUnload, hipModuleUnload)(Loaded* loaded) {
  return call(__func__, [&] {
    require(loaded->module && loaded->device == current_device(),
            "unloaded a module twice, or in the wrong context");
    loaded->module.reset();
    return 0;
  });
}

STAND_IN_ENTRY(cuModuleGetFunction, hipModuleGetFunction)(Loaded** kernel, Loaded* loaded, const char* name) {
  return call(__func__,
              [&] { return std::string_view(name) == "omnum_kernel" ? (*kernel = loaded, 0) : kNotFound; });
}

STAND_IN_ENTRY(cuLaunchKernel, hipModuleLaunchKernel)(Loaded* kernel, unsigned x, unsigned y, unsigned z,
                                                      unsigned threads, unsigned threads_y,
                                                      unsigned threads_z, unsigned /*shared_bytes*/,
                                                      Stream* stream, void** arguments, void** /*extra*/) {
  return call(__func__, [&] {
    require(x > 0 && x < 1U << 31U && y > 0 && y < 1U << 16U && threads > 0,
            "a launch of no size, or too large");
    require(z > 0 && z < 1U << 16U && threads_y > 0 && threads_z > 0 && threads_z <= 64, "a launch too deep");
    require(kernel->module && kernel->device == current_device(),
            "launched an unloaded kernel, or in the wrong context");
    if (setting("IDLE", 0) != 0) return 0;
    stream->enqueue(
        [kernel, launch = kernel->module->capture({x, y, z}, {threads, threads_y, threads_z}, arguments)] {
          require(kernel->module != nullptr, "unloaded a kernel before it ran");
          kernel->module->run(launch);
        });
    return 0;
  });
}

}  // namespace stand_in
