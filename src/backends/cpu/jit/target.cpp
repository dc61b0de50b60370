#include "backends/cpu/jit/target.h"

#include <algorithm>

namespace omnum::cpu::jit {
namespace {

// Each asks for no more than the interpreter's loops of that name do, so the code runs wherever they run. Without a
// fused multiply-add, as in the baseline, rounding a float would be a call.
constexpr Target kTargets[] = {
    {"avx2", "x86_64-unknown-linux-gnu", "+avx2,+fma,+f16c,+popcnt", "skylake", 32, false, true, true},
    {"avx512", "x86_64-unknown-linux-gnu", "+avx512f,+avx512bw,+avx512dq,+avx512vl,+fma,+f16c,+popcnt",
     "skylake-avx512", 64, true, true, true},
    // For tests: the IR of the one above, on a processor that lacks its instructions.
    {"avx512-on-avx2", "x86_64-unknown-linux-gnu", "+avx2,+fma,+f16c,+popcnt", "skylake", 64, true, true,
     true},
    {"neon", "aarch64-unknown-linux-gnu", "+neon", "generic", 16, false, false, false},
};

}  // namespace

const Target* target_named(std::string_view name) {
  const Target* const found = std::ranges::find(kTargets, name, &Target::name);
  return found != std::end(kTargets) ? found : nullptr;
}

}  // namespace omnum::cpu::jit
