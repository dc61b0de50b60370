// Linear filters, with a line in each lane.
#include "backends/cpu/loops/isa.h"

namespace omnum::cpu::OMNUM_ISA {
namespace {

// Several vectors side by side hide the wait of each step for the one before it.
template <class T, int kWidth>
void filter(const Recurrence& what, void* tile, int64_t steps, const void* coefficients, void* states) {
  constexpr int kBytes = kWidth * sizeof(T) < kVectorBytes ? kWidth * sizeof(T) : kVectorBytes;
  constexpr int kRow = kWidth * sizeof(T) / kBytes;
  using Lanes = std::conditional_t<kWidth == 1, T, Vector<T, kBytes>>;
  const int64_t sections = what.sections;
  const bool adds_state_last = what.adds_state_last;
  with_length(what.order, [&](auto order) {
    for (auto* row = static_cast<Lanes*>(tile); steps > 0; --steps, row += kRow) {
      const auto* b = static_cast<const T*>(coefficients);
      auto* z = static_cast<Lanes*>(states);
      for (int64_t section = 0; section < sections; ++section, b += 2 * (order + 1), z += order * kRow) {
        const T* const a = b + order + 1;
        for (int v = 0; v < kRow; ++v) {
          const Lanes x = row[v];
          const Lanes y = b[0] * x + z[v];
          for (int64_t k = 1; k < order; ++k) {
            const Lanes next = z[k * kRow + v];
            z[(k - 1) * kRow + v] = adds_state_last ? b[k] * x - a[k] * y + next : next + b[k] * x - a[k] * y;
          }
          z[(order - 1) * kRow + v] = b[order] * x - a[order] * y;
          row[v] = y;
        }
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
