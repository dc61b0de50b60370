// The OMNUM_* environment variables, read once.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace omnum {

// When the CPU compiles a kernel or a loop, and when it runs kernels as a pipeline. Only tests choose Always.
enum class Eagerness : std::uint8_t { Never, WhereItPays, Always };

// How far the number of threads follows the machine: see thread_count.h.
enum class ThreadChoice : std::uint8_t {
  Share,   // the process's share of the processors
  AtMost,  // OMP_NUM_THREADS, within the usable processors
  Exact    // OMNUM_NUM_THREADS
};

inline constexpr int kMostThreads = 1024;

struct Settings {
  std::string device;           // OMNUM_DEVICE
  std::string instruction_set;  // OMNUM_ISA; empty for the best
  int threads = 1;              // The most that there can be. Plans are made for so many.
  ThreadChoice thread_choice = ThreadChoice::Share;
  std::int64_t min_size = 0;    // OMNUM_MIN_SIZE: work on fewer elements runs at once
  std::int64_t large_size = 0;  // The same for work that has little to gain by fusion: see policy.h.
  std::optional<std::int64_t> memory_limit;  // OMNUM_MEMORY_LIMIT
  std::filesystem::path
      cache_directory;  // OMNUM_CACHE_DIR, else in the user's cache directory; empty if there is none
  std::int64_t cache_limit = 0;          // OMNUM_CACHE_LIMIT
  std::filesystem::path tuning_file;     // OMNUM_TUNING_FILE, else in the cache directory
  std::filesystem::path dump_directory;  // OMNUM_DUMP_DIR
  std::string opencl_test;               // OMNUM_OPENCL_TEST
  // Where vendors' packages may be installed. A language binding sets it, before any device is looked for.
  std::vector<std::filesystem::path> package_directories;

  Eagerness jit = Eagerness::WhereItPays;    // OMNUM_JIT
  Eagerness loops = Eagerness::WhereItPays;  // Python's: OMNUM_JIT, and OMNUM_LOOPS_TEST
  Eagerness pipelines = Eagerness::WhereItPays;
  // The CPU's code generator, which a language binding provides: see backends/cpu/jit/generator.h.
  std::vector<std::string> generator;                  // its command
  std::vector<std::filesystem::path> generator_files;  // that change when its code does
  std::string why_no_generator = "only omnum's Python package has a code generator";
};

std::int64_t large_size_for(std::int64_t min_size);

// Throws Unavailable, naming the variable, if one has a bad value.
Settings read_settings();

// Only tests change these, and never while work is running.
inline Settings& settings() {
  static auto* const current = new Settings(read_settings());
  return *current;
}

}  // namespace omnum
