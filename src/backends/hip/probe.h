// rocBLAS calls abort() on a card for which it has no kernels, and rocFFT may. So a process of its own tries each first.
#pragma once

#include <filesystem>
#include <string>

namespace omnum::hip {

// What that process says last. The second comes before a reason.
inline constexpr std::string_view kProbePassed = "The library works";
inline constexpr std::string_view kProbeFailed = "The library fails: ";

// Throws Unavailable unless the library, which is rocBLAS or hipFFT, works on the device. The answer is kept on disk.
void probe_library(int ordinal, const std::string& identity, const std::filesystem::path& runtime,
                   const std::filesystem::path& library);

}  // namespace omnum::hip
