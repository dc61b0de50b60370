#include "runtime/vendor_files.h"

namespace omnum::system {

using enum VendorLibrary;

std::vector<std::string> names_of(VendorLibrary library, int major) {
  const auto named = [](const char* stem, int number) { return stem + (".so." + std::to_string(number)); };
  switch (library) {
    case CudaDriver: return {"libcuda.so.1"};
    case Nvrtc: return {named("libnvrtc", major) + (major == 11 ? ".2" : "")};
    case Cublas: return {named("libcublas", major)};
    case Cufft: return {named("libcufft", major - 1)};
    case Hip: return {named("libamdhip64", major)};
    case Hiprtc: return {named("libhiprtc", major)};
    case Rocblas:
      // ROCm 5 has rocBLAS 3, which Debian calls 0.
      if (major == 5) return {"librocblas.so.3", "librocblas.so.0"};
      return {named("librocblas", major - 2)};
    case Hipfft: return {"libhipfft.so.0"};
    case OpenCl: return {"libOpenCL.so.1", "libOpenCL.so"};
    case ClBlast: return {"libclblast.so.1"};
  }
  return {};
}

std::string_view companion_of(VendorLibrary library) {
  switch (library) {
    case Nvrtc: return "libnvrtc-builtins.so.";
    case Cublas: return "libcublasLt.so.";
    case Hip:
    case Hiprtc: return "libamd_comgr.so.";
    case Hipfft: return "librocfft.so.";
    default: return "";
  }
}

Path usual_root_of(VendorLibrary library) {
  switch (library) {
    case CudaDriver: return "/usr/lib/wsl";  // Under WSL the driver is Windows's.
    case Nvrtc: return "/usr/local/cuda";
    case Hip: return "/opt/rocm";
    default: return "/usr/local";
  }
}

std::vector<Path> library_folders(const Path& root) { return {root / "lib64", root / "lib"}; }

std::string_view how_to_get_hip() {
  return "install ROCm's hip-runtime-amd, 5.7 or later, and join the group 'render'";
}

}  // namespace omnum::system
