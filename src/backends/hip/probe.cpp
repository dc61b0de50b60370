#include "backends/hip/probe.h"

#include "backends/emit/text.h"
#include "backends/gpu/probe.h"
#include "ir/error.h"
#include "runtime/disk_cache.h"
#include "runtime/system.h"

namespace omnum::hip {
namespace {

// It may read a gigabyte of kernels from a cold disk.
constexpr int kPatience = 120;
constexpr std::size_t kLongestReason = 300;

}  // namespace

void probe_library(int ordinal, const std::string& identity, const std::filesystem::path& runtime,
                   const std::filesystem::path& library) {
  std::error_code ignored;
  const std::string key =
      emit::format("ROCm probe 2; {}; {}; {}; {}", identity, system::text_of(library),
                   static_cast<std::int64_t>(
                       std::filesystem::last_write_time(library, ignored).time_since_epoch().count()),
                   system::variable("ROCBLAS_TENSILE_LIBPATH"));
  std::optional<std::string> said = disk_cache::load(key);
  if (!said) {
    said = gpu::run_probe({std::to_string(ordinal), system::text_of(runtime), system::text_of(library)},
                          kPatience);
    if (!said) throw Unavailable("omnum-probe did not answer whether " + system::text_of(library) + " works");
    // A plain failure, such as a lack of memory, may pass.
    if (said->find(kProbeFailed) == std::string::npos) disk_cache::store(key, *said);
  }
  if (said->find(kProbePassed) != std::string::npos) return;
  const std::size_t reason = said->find(kProbeFailed);
  const std::size_t start = reason != std::string::npos
                                ? reason + kProbeFailed.size()
                                : std::min(said->find_first_not_of(" \r\n"), said->size());
  throw Unavailable(emit::format(
      "{} failed or aborted in a trial ({})", system::text_of(library),
      said->substr(start, std::min(said->find_first_of("\r\n", start) - start, kLongestReason))));
}

}  // namespace omnum::hip
