#include "backends/gpu/probe.h"

#include <filesystem>

#include "runtime/background.h"
#include "runtime/system.h"
#include "runtime/system_helpers.h"

namespace omnum::gpu {
namespace {

std::filesystem::path probe_path() {
  return system::path_of_this_code().replace_filename("omnum-probe") += system::kProgramSuffix;
}

}  // namespace

std::optional<std::string> run_probe(std::vector<std::string> arguments, int patience) {
  arguments.insert(arguments.begin(), system::text_of(probe_path()));
  return system::output_of(arguments, std::chrono::seconds(patience));
}

bool survives_search(std::string_view family) {
  // A program that is linked statically has no probe beside it.
  if (std::error_code error; !std::filesystem::exists(probe_path(), error)) return true;
  const int patience = background::is_this_thread() ? 20 : 120;
  return run_probe({std::string(family)}, patience).value_or("").find(kSearchEnded) != std::string::npos;
}

}  // namespace omnum::gpu
