#include "backends/cpu/loops.h"

#include <atomic>
#include <string>
#include <vector>

#include "ir/error.h"
#include "runtime/settings.h"

namespace omnum::cpu {

#if defined(__x86_64__)
namespace baseline {
extern const Loops kLoops;
}
namespace avx2 {
extern const Loops kLoops;
}
namespace avx512 {
extern const Loops kLoops;
}
#elif defined(__aarch64__)
namespace neon {
extern const Loops kLoops;
}
#else
namespace baseline {
extern const Loops kLoops;
}
#endif

namespace {

std::vector<const Loops*> detect() {
#if defined(__x86_64__)
  std::vector<const Loops*> sets{&baseline::kLoops};
  // Every processor with AVX2 and FMA has F16C too.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return sets;
  sets.push_back(&avx2::kLoops);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    sets.push_back(&avx512::kLoops);
  }
  return sets;
#elif defined(__aarch64__)
  return {&neon::kLoops};
#else
  return {&baseline::kLoops};
#endif
}

const Loops* find(std::string_view name) {
  if (name.empty()) return supported_loops().back();
  std::string known;
  for (const Loops* set : supported_loops()) {
    if (name == set->name) return set;
    known += std::string(known.empty() ? "" : ", ") + set->name;
  }
  throw Unavailable("OMNUM_ISA is '" + std::string(name) + "', but this processor runs only " + known);
}

std::atomic<const Loops*>& selected() {
  static std::atomic<const Loops*> set{find(settings().instruction_set)};
  return set;
}

}  // namespace

std::span<const Loops* const> supported_loops() {
  static const std::vector<const Loops*> sets = detect();
  return sets;
}

const Loops& loops() { return *selected().load(std::memory_order_relaxed); }

void select_loops(std::string_view name) { selected() = find(name); }

}  // namespace omnum::cpu
