#include "backends/opencl/api.h"

#include "ir/error.h"

namespace omnum::opencl {
namespace {

Api load() {
  const gpu::Library loader(gpu::search_for(system::VendorLibrary::OpenCl, {}));
  Api functions{};
#define OMNUM_LOAD(result, name, ...) loader.bind(functions.name, "cl" #name);
  OMNUM_OPENCL_FUNCTIONS(OMNUM_LOAD)
#undef OMNUM_LOAD
  return functions;
}

}  // namespace

const Api& api() {
  gpu::refuse_after_fork();
  static const Api functions = load();
  return functions;
}

void check(Status status, const char* call) {
  if (status == cl::SUCCESS) return;
  if (status == cl::MEM_OBJECT_ALLOCATION_FAILURE || status == cl::OUT_OF_RESOURCES ||
      status == cl::OUT_OF_HOST_MEMORY)
    throw std::bad_alloc();
  throw Unavailable(std::string(call) + " failed with OpenCL error " + std::to_string(status));
}

}  // namespace omnum::opencl
