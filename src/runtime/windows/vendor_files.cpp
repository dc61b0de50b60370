#include "runtime/vendor_files.h"

namespace omnum::system {

using enum VendorLibrary;

std::vector<std::string> names_of(VendorLibrary library, int major) {
  const std::string number = std::to_string(major);
  switch (library) {
    case CudaDriver: return {"nvcuda.dll"};
    case Nvrtc: return {"nvrtc64_" + number + (major == 11 ? "2_0.dll" : "0_0.dll")};
    case Cublas: return {"cublas64_" + number + ".dll"};
    case Cufft: return {"cufft64_" + std::to_string(major - 1) + ".dll"};
    case Hip: return {major == 5 ? "amdhip64.dll" : "amdhip64_" + number + ".dll"};
    case Hiprtc: {
      // The runtime comes with the driver and the compiler with the SDK, so their minor versions may differ.
      std::vector<std::string> names;
      for (int minor = 19; minor >= 0; --minor)
        names.push_back("hiprtc" + std::to_string(10'000 + 100 * major + minor).substr(1) + ".dll");
      return names;
    }
    case Rocblas: return {"rocblas.dll"};
    case Hipfft: return {"hipfft.dll"};
    case OpenCl: return {"OpenCL.dll"};
    case ClBlast: return {"clblast.dll"};
  }
  return {};
}

// What a library imports is found beside it, so only those that are opened by name count.
std::string_view companion_of(VendorLibrary library) {
  switch (library) {
    case Nvrtc: return "nvrtc-builtins64_";
    case Hiprtc: return "hiprtc-builtins";
    default: return "";
  }
}

Path usual_root_of(VendorLibrary /*library*/) { return {}; }

// CUDA 13 has the first in its toolkit and the second in its wheels. The third is conda's.
std::vector<Path> library_folders(const Path& root) {
  return {root / "bin" / "x64", root / "bin" / "x86_64", root / "Library" / "bin", root / "bin"};
}

std::string_view how_to_get_hip() {
  return "install AMD's HIP SDK, 5.7 or later. A card that the SDK leaves out is served by its driver's "
         "OpenCL";
}

}  // namespace omnum::system
