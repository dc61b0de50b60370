#include "backends/cpu/borrowed_loop.h"

#include <array>

namespace omnum::cpu {

BorrowedLoop& borrowed_loop(Op op, DType dtype) {
  static constinit std::array<std::array<BorrowedLoop, 2>, 256> loops{};
  static_assert(sizeof op == 1);
  return loops[static_cast<std::size_t>(op)][dtype == DType::F64 ? 1 : 0];
}

}  // namespace omnum::cpu
