// The roof of the roofline: multiply-adds on registers alone, in chains that do not wait for each other.
#include "backends/cpu/loops/isa.h"

namespace omnum::cpu::OMNUM_ISA {
namespace {

constexpr int kChains = 12;

// The build has this file contract them, as a BLAS does.
template <class T> int64_t run_chains(int64_t steps) {
  volatile T unknown = 0;
  const Vector<T> factor = Vector<T>{} + unknown;
  Vector<T> chains[kChains];
  for (Vector<T>& chain : chains) chain = Vector<T>{} + unknown;
  for (int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll kChains
    for (Vector<T>& chain : chains) chain += chain * factor;
  }
  Vector<T> all{};
  for (const Vector<T>& chain : chains) all += chain;
  for (int i = 0; i < kLanes<T>; ++i) unknown = all[i];
  return steps * kChains * kLanes<T>;
}

}  // namespace

int64_t measure_peak_flops(DType dtype, int64_t steps) {
  if (dtype == DType::F32) return run_chains<float>(steps);
  if (dtype == DType::F64) return run_chains<double>(steps);
  return by_size(dtype, [&]<class T>(T /*of_that_size*/) -> int64_t {
    if constexpr (Integer<T>) return run_chains<T>(steps);
    return 0;
  });
}

}  // namespace omnum::cpu::OMNUM_ISA
