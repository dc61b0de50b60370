// rocBLAS calls abort() on a card for which it has no kernels, so a process of its own tries it first.
#pragma once

#include <filesystem>
#include <string>

namespace omnum::hip {

// What that process says last. The second comes before a reason.
inline constexpr std::string_view kProbePassed = "rocBLAS works\n";
inline constexpr std::string_view kProbeFailed = "rocBLAS fails: ";

// Throws Unavailable unless rocBLAS works on the device. The answer is kept on disk.
void probe_rocblas(int ordinal, const std::string& identity, const std::filesystem::path& runtime,
                   const std::filesystem::path& rocblas);

}  // namespace omnum::hip
