#include "backends/gpu/probe.h"

#include <filesystem>

#include "runtime/system.h"

namespace omnum::gpu {

std::optional<std::string> run_probe(std::vector<std::string> arguments, int patience) {
  arguments.insert(arguments.begin(),
                   std::filesystem::path(system::path_of_this_code()).replace_filename("omnum-probe"));
  return system::output_of(arguments, std::chrono::seconds(patience));
}

bool survives_search(std::string_view family) {
  constexpr int kPatience = 20;
  return run_probe({std::string(family)}, kPatience).value_or("").find(kSearchEnded) != std::string::npos;
}

}  // namespace omnum::gpu
