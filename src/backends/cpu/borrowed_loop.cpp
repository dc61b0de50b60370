#include "backends/cpu/borrowed_loop.h"

#include <array>

#include "runtime/faults.h"

namespace omnum::cpu {
namespace {

[[gnu::noinline]] void call_lent(Op op, DType dtype, void* out,
                                 std::array<const void*, kMaxArity + 1> operands, std::intptr_t count) {
  operands[info(op).arity] = out;
  std::array<std::intptr_t, kMaxArity + 1> strides{};
  strides.fill(size_of(dtype));
  // SciPy's loops never warn, and they clear the flags of the steps before them.
  const unsigned earlier = raised_faults();
  borrowed_loop(op, dtype)(operands.data(), &count, strides.data());
  collect_library_faults();
  set_raised_faults(earlier);
}

template <Op op, DType dtype> void lent(void* out, const void* a, const void* b, const void* c,
                                        std::int64_t n) {
  call_lent(op, dtype, out, {a, b, c}, n);
}

}  // namespace

Loop lent_loop(Op op, DType dtype) {
  switch (op) {
#define LENT(id, ...) \
  case Op::id: return dtype == DType::F64 ? lent<Op::id, DType::F64> : lent<Op::id, DType::F32>;
#include "ir/lent_ops.def"
#undef LENT
    default: return nullptr;
  }
}

BorrowedLoop& borrowed_loop(Op op, DType dtype) {
  static constinit std::array<std::array<BorrowedLoop, 2>, 256> loops{};
  static_assert(sizeof op == 1);
  return loops[static_cast<std::size_t>(op)][dtype == DType::F64 ? 1 : 0];
}

}  // namespace omnum::cpu
