// What may crash is first tried by the program omnum-probe, which lies beside the library that holds the core.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace omnum::gpu {

// All that it wrote. Nothing if it can't be started, or takes longer than so many seconds.
std::optional<std::string> run_probe(std::vector<std::string> arguments, int patience);

// What it says last, once it has looked for a family's devices, whether or not it found any.
inline constexpr std::string_view kSearchEnded = "the search has ended";
bool survives_search(std::string_view family);

}  // namespace omnum::gpu
