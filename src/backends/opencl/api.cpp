#include "backends/opencl/api.h"

#include <atomic>

#include "ir/error.h"
#include "runtime/system.h"

namespace omnum::opencl {
namespace {

std::atomic<bool> forked{false};

Api load() {
  std::string problem;
  void* const loader = system::open_library({"libOpenCL.so.1", "libOpenCL.so"}, problem);
  if (loader == nullptr) throw Unavailable("the OpenCL loader could not be opened (" + problem + ")");
  Api functions{};
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(system::find_symbol(loader, name));
    if (function == nullptr) throw Unavailable(std::string("libOpenCL is older than 1.2: it lacks ") + name);
  };
#define OMNUM_LOAD(result, name, ...) find(functions.name, "cl" #name);
  OMNUM_OPENCL_FUNCTIONS(OMNUM_LOAD)
#undef OMNUM_LOAD
  system::around_fork(nullptr, nullptr, [] { forked = true; });
  return functions;
}

}  // namespace

const Api& api() {
  static const Api functions = load();
  if (forked) {
    throw Unavailable(
        "OpenCL can't be used after a fork, so an array whose only copy is on a device can't be read here. "
        "Read it before the fork, or start processes with 'spawn'.");
  }
  return functions;
}

bool was_forked() { return forked; }

void check(Status status, const char* call) {
  if (status == cl::SUCCESS) return;
  if (status == cl::MEM_OBJECT_ALLOCATION_FAILURE || status == cl::OUT_OF_RESOURCES ||
      status == cl::OUT_OF_HOST_MEMORY)
    throw std::bad_alloc();
  throw Unavailable(std::string(call) + " failed with OpenCL error " + std::to_string(status));
}

}  // namespace omnum::opencl
