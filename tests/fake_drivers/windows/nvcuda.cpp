// Stands in for NVIDIA's driver under Wine. It lists one card, says what image it is given, and runs nothing.
#include <cstdio>
#include <cstring>
#include <string_view>

#include "backends/cuda/api.h"
#include "runtime/exported.h"

namespace {

int answer(std::string_view function, void* first, const char* second) {
  constexpr int kInvalidImage = 200;
  const auto give = [&](auto value) { return std::memcpy(first, &value, sizeof value), 0; };
  if (function == "cuDriverGetVersion") return give(13020);
  // As the major and the minor capability, 9 makes a card that runs sm_90.
  if (function == "cuDeviceGetAttribute") return give(9);
  if (function == "cuDeviceGetCount") return give(1);
  if (function == "cuDeviceTotalMem_v2") return give(std::size_t{1} << 30U);
  if (function == "cuGetErrorName" || function == "cuGetExportTable") return 1;
  if (function != "cuModuleLoadData") return 0;
  std::fprintf(stderr, "stand-in: a real %.3s image\n", second + 1);
  return kInvalidImage;
}

}  // namespace

#define OMNUM_OWN(name, ...) \
  OMNUM_EXPORTED int name(void* first, const char* second) { return answer(#name, first, second); }
#define OMNUM_SHARED(member, name, ...) OMNUM_OWN(name)
OMNUM_DRIVER_FUNCTIONS(OMNUM_SHARED)
OMNUM_CUDA_FUNCTIONS(OMNUM_OWN)
OMNUM_OWN(cuGetExportTable)  // NVRTC itself asks for the driver's cache.
