// What the GPU vendors call their libraries on this system, and where they put them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/system.h"

namespace omnum::system {

enum class VendorLibrary : std::uint8_t {
  CudaDriver,
  Nvrtc,
  Cublas,
  Cufft,
  Hip,
  Hiprtc,
  Rocblas,
  Hipfft,
  OpenCl,
  ClBlast
};

// The best come first. `major` is the version of CUDA or of ROCm, for the libraries whose names depend on that.
std::vector<std::string> names_of(VendorLibrary library, int major = 0);

// How the name starts of a library that this one opens by itself, and might not find outside the system's folders.
// Empty if there is none.
std::string_view companion_of(VendorLibrary library);

// The root of its toolkit, if no variable names one. Empty where installers always set the variable.
Path usual_root_of(VendorLibrary library);

// The folders of a toolkit or a package that may hold libraries. The last is the usual one.
std::vector<Path> library_folders(const Path& root);

// What the owner of an AMD card installs to get HIP.
std::string_view how_to_get_hip();

}  // namespace omnum::system
