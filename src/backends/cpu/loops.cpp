#include "backends/cpu/loops.h"

#include <atomic>
#include <string>
#include <vector>

#include "ir/error.h"
#include "runtime/settings.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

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

// The processor is asked directly, since the runtime of the compiler for Windows leaves `__builtin_cpu_supports` false.
std::vector<const Loops*> detect() {
#if defined(__x86_64__)
  std::vector<const Loops*> sets{&baseline::kLoops};
  unsigned unused = 0;
  unsigned basic = 0;
  unsigned extended = 0;
  __get_cpuid(1, &unused, &unused, &basic, &unused);
  __get_cpuid_count(7, 0, &unused, &extended, &unused, &unused);
  const auto has = [](unsigned features, unsigned wanted) { return (features & wanted) == wanted; };
  if (!has(basic, bit_OSXSAVE | bit_FMA | bit_F16C | bit_POPCNT)) return sets;
  // The registers that the system saves when it switches threads.
  constexpr unsigned kAvxState = 0x6;
  constexpr unsigned kAvx512State = 0xE6;
  unsigned saved = 0;
  asm volatile("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
  if (!has(extended, bit_AVX2) || !has(saved, kAvxState)) return sets;
  sets.push_back(&avx2::kLoops);
  if (has(extended, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) && has(saved, kAvx512State))
    sets.push_back(&avx512::kLoops);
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
