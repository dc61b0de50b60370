// Linear filters, with a line in each lane.
#include "backends/cpu/loops/isa.h"

namespace omnum::cpu::OMNUM_ISA {
namespace {

// A longer section keeps its state in memory.
constexpr int kMostInRegisters = 8;

// One step of one section, whose states are `spacing` apart.
template <class T, class Lanes> [[gnu::always_inline]] inline Lanes step(const Recurrence& what, Lanes x,
                                                                         const T* b, int64_t order, Lanes* z,
                                                                         int spacing) {
  const T* const a = b + order + 1;
  const Lanes y = b[0] * x + z[0];
#pragma GCC unroll 8
  for (int64_t k = 1; k < order; ++k) {
    const Lanes next = z[k * spacing];
    z[(k - 1) * spacing] = what.adds_state_last ? b[k] * x - a[k] * y + next : next + b[k] * x - a[k] * y;
  }
  z[(order - 1) * spacing] = b[order] * x - a[order] * y;
  return y;
}

// With one vector a step, each step waits for the one before it, and a state in memory would double that wait.
template <int kSections, int kOrder, class T, class Lanes>
void in_registers(Recurrence what, Lanes* tile, int64_t steps, const T* b, Lanes* states) {
  Lanes z[kSections * kOrder];
  __builtin_memcpy(z, states, sizeof z);
  for (int64_t i = 0; i < steps; ++i) {
    Lanes x = tile[i];
#pragma GCC unroll 4
    for (int64_t section = 0; section < kSections; ++section)
      x = step(what, x, b + section * 2 * (kOrder + 1), kOrder, z + section * kOrder, 1);
    tile[i] = x;
  }
  __builtin_memcpy(states, z, sizeof z);
}

// As many sections at a time as the registers hold.
template <int kOrder, int kSections, class T, class Lanes>
void by_groups(Recurrence what, Lanes* tile, int64_t steps, const T* b, Lanes* states) {
  if constexpr (kOrder > 1) {
    constexpr int kLower = kOrder - 1;
    if (what.order < kOrder) return by_groups<kLower, kLower == 2 ? 4 : 1>(what, tile, steps, b, states);
  }
  for (; what.sections >= kSections; what.sections -= kSections) {
    in_registers<kSections, kOrder>(what, tile, steps, b, states);
    b += int64_t{kSections} * 2 * (kOrder + 1);
    states += int64_t{kSections} * kOrder;
  }
  if constexpr (kSections > 1) by_groups<kOrder, kSections - 1>(what, tile, steps, b, states);
}

template <class T, int kWidth>
void filter(const Recurrence& given, void* tile, int64_t steps, const void* coefficients, void* states) {
  constexpr int kBytes = kWidth * sizeof(T) < kVectorBytes ? kWidth * sizeof(T) : kVectorBytes;
  constexpr int kRow = kWidth * sizeof(T) / kBytes;
  using Lanes = std::conditional_t<kWidth == 1, T, Vector<T, kBytes>>;
  const Recurrence what = given;
  const auto* const first = static_cast<const T*>(coefficients);
  auto* row = static_cast<Lanes*>(tile);
  if constexpr (kRow == 1) {
    if (what.order <= kMostInRegisters)
      return by_groups<kMostInRegisters, 1>(what, row, steps, first, static_cast<Lanes*>(states));
  }
  with_length(what.order, [&](auto order) {
    for (; steps > 0; --steps, row += kRow) {
      const T* b = first;
      auto* z = static_cast<Lanes*>(states);
      for (int64_t section = 0; section < what.sections; ++section, b += 2 * (order + 1), z += order * kRow) {
        for (int v = 0; v < kRow; ++v) row[v] = step(what, row[v], b, order, z + v, kRow);
      }
    }
  });
}

template <class T, int kWidth = kWidestRecurrence> RecurrenceLoop find(int64_t width) {
  if constexpr (kWidth > 1) {
    if (width < kWidth) return find<T, kWidth / 2>(width);
  }
  return filter<T, kWidth>;
}

}  // namespace

RecurrenceLoop find_recurrence(DType dtype, int64_t width) {
  return dtype == DType::F32 ? find<float>(width) : find<double>(width);
}

}  // namespace omnum::cpu::OMNUM_ISA
