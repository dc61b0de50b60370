// Two arithmetic operations in one pass, which saves the store and the load between them.
#include "backends/cpu/loops/operations.h"

namespace omnum::cpu::OMNUM_ISA {
namespace {

template <class T, Op first, Op second, bool swapped, Uniform uniform>
void pair(void* out, const void* a_data, const void* b_data, const void* c_data, int64_t n) {
  const Operand<T, (uniform & 1U) != 0> a(a_data);
  const Operand<T, (uniform & 2U) != 0> b(b_data);
  const Operand<T, (uniform & 4U) != 0> c(c_data);
  fill(static_cast<T*>(out), n, [&](int64_t i) {
    const T inner = Operation<first>::apply(a[i], b[i]);
    if constexpr (second == Op::Square) {
      return inner * inner;
    } else {
      return swapped ? Operation<second>::apply(c[i], inner) : Operation<second>::apply(inner, c[i]);
    }
  });
}

template <class T, Op first, Op second, bool swapped> Loop by_uniform(Uniform uniform) {
  switch (uniform) {
    case 0: return pair<T, first, second, swapped, 0>;
    case 1: return pair<T, first, second, swapped, 1>;
    case 2: return pair<T, first, second, swapped, 2>;
    case 4: return pair<T, first, second, swapped, 4>;
    case 5: return pair<T, first, second, swapped, 5>;
    case 6: return pair<T, first, second, swapped, 6>;
    default: return nullptr;
  }
}

template <class T, Op first> Loop by_second(Pair ops, Uniform uniform) {
  switch (ops.second) {
    case Op::Add: return by_uniform<T, first, Op::Add, false>(uniform);
    case Op::Multiply: return by_uniform<T, first, Op::Multiply, false>(uniform);
    case Op::Square: return uniform < 4 ? by_uniform<T, first, Op::Square, false>(uniform) : nullptr;
    case Op::Subtract:
      return ops.swapped ? by_uniform<T, first, Op::Subtract, true>(uniform)
                         : by_uniform<T, first, Op::Subtract, false>(uniform);
    default: return nullptr;
  }
}

template <class T> Loop by_first(Pair ops, Uniform uniform) {
  switch (ops.first) {
    case Op::Add: return by_second<T, Op::Add>(ops, uniform);
    case Op::Subtract: return by_second<T, Op::Subtract>(ops, uniform);
    case Op::Multiply: return by_second<T, Op::Multiply>(ops, uniform);
    default: return nullptr;
  }
}

}  // namespace

Loop find_pair(Pair ops, DType dtype, Uniform uniform) {
  // Counts of neighbours. Integers wrap, so their signs make no difference.
  if (kind_of(dtype) == kInteger && ops.first == Op::Add && ops.second == Op::Add && uniform == 0) {
    return by_size(dtype, []<class T>(T) -> Loop {
      if constexpr (Integer<T>) return pair<T, Op::Add, Op::Add, false, 0>;
      return nullptr;
    });
  }
  if (dtype == DType::F32) return by_first<float>(ops, uniform);
  return dtype == DType::F64 ? by_first<double>(ops, uniform) : nullptr;
}

}  // namespace omnum::cpu::OMNUM_ISA
