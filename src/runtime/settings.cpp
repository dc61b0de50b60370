#include "runtime/settings.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <string_view>

#include "ir/error.h"
#include "runtime/system.h"
#include "runtime/system_limits.h"

namespace omnum {
namespace {

// Where recording starts to pay: see "Thresholds" in docs/performance.md.
constexpr std::int64_t kDefaultMinSize = 2000;
constexpr std::int64_t kDefaultLargeSize = 32768;
// Some thousands of kernels.
constexpr std::int64_t kDefaultCacheLimit = std::int64_t{256} << 20U;

using system::variable;

std::optional<std::int64_t> parse(std::string_view text) {
  std::int64_t value = 0;
  const char* first = text.data();
  const auto [end, error] = std::from_chars(first, first + text.size(), value);
  if (error != std::errc{} || end != first + text.size()) return std::nullopt;
  return value;
}

std::optional<std::int64_t> number(const char* name, std::int64_t least) {
  const std::string text = variable(name);
  if (text.empty()) return std::nullopt;
  const auto value = parse(text);
  if (!value || *value < least) {
    throw Unavailable(std::string(name) + " must be a whole number of at least " + std::to_string(least) +
                      ", not '" + text + "'");
  }
  return value;
}

void choose_threads(Settings& settings) {
  std::int64_t count = system::usable_processors();
  // OpenMP's variable may be a list, and a bad value is not ours to refuse.
  const std::string list = variable("OMP_NUM_THREADS");
  if (const auto exact = number("OMNUM_NUM_THREADS", 1)) {
    count = *exact;
    settings.thread_choice = ThreadChoice::Exact;
  } else if (const auto most = parse(list.substr(0, list.find(','))); most && *most > 0) {
    count = std::min(count, *most);
    settings.thread_choice = ThreadChoice::AtMost;
  }
  settings.threads = static_cast<int>(std::min<std::int64_t>(count, kMostThreads));
}

// It is made absolute, since the program may change its directory later.
system::Path path_in(const char* name, const system::Path& otherwise) {
  const system::Path path = variable(name).empty() ? otherwise : system::path_of(variable(name));
  std::error_code error;
  return path.empty() ? path : std::filesystem::absolute(path, error);
}

}  // namespace

std::int64_t large_size_for(std::int64_t min_size) {
  if (min_size >= kDefaultMinSize) return std::max(min_size, kDefaultLargeSize);
  return min_size * kDefaultLargeSize / kDefaultMinSize;
}

Settings read_settings() {
  Settings result;
  result.device = variable("OMNUM_DEVICE").empty() ? "auto" : variable("OMNUM_DEVICE");
  result.instruction_set = variable("OMNUM_ISA");
  choose_threads(result);
  result.min_size = number("OMNUM_MIN_SIZE", 0).value_or(kDefaultMinSize);
  result.large_size = large_size_for(result.min_size);
  result.memory_limit = number("OMNUM_MEMORY_LIMIT", 0);
  result.cache_directory = path_in("OMNUM_CACHE_DIR", system::cache_folder());
  result.cache_limit = number("OMNUM_CACHE_LIMIT", 0).value_or(kDefaultCacheLimit);
  result.tuning_file = path_in("OMNUM_TUNING_FILE",
                               result.cache_directory.empty() ? "" : result.cache_directory / "tuning.txt");
  result.dump_directory = system::path_of(variable("OMNUM_DUMP_DIR"));
  result.opencl_test = variable("OMNUM_OPENCL_TEST");
  if (variable("OMNUM_LOOPS_TEST") == "always") result.loops = Eagerness::Always;
  if (number("OMNUM_JIT", 0) == 0) result.jit = result.loops = Eagerness::Never;
  return result;
}

}  // namespace omnum
