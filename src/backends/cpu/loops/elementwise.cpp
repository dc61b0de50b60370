// A loop for each operation and dtype.
#include "backends/cpu/borrowed_loop.h"
#include "backends/cpu/loops/operations.h"
#include "runtime/faults.h"

namespace omnum::cpu::OMNUM_ISA {
namespace {

template <Op op> constexpr OpInfo kInfo = info(op);

template <Op op, class T> constexpr bool derives_faults() {
  if constexpr (Imaginary<T>)
    return op == Op::Divide || op == Op::Reciprocal || op == Op::Inverse || op == Op::Sqrt || op == Op::Exp;
  if constexpr (Real<T>) return kInfo<op>.faults == Faults::Derived;
  return op == Op::FloorDivide || op == Op::Remainder || op == Op::Fmod;
}

template <Op op, class T, Uniform uniform>
void map(void* out, const void* first, const void* second, const void* /*third*/, int64_t n) {
  constexpr bool kUnary = kInfo<op>.arity == 1;
  const Operand<T, (uniform & 1U) != 0> a(first);
  const Operand<T, (uniform & 2U) != 0> b(kUnary ? first : second);
  const auto at = [&](int64_t i) {
    if constexpr (kUnary) {
      return Operation<op>::apply(a[i]);
    } else {
      return Operation<op>::apply(a[i], b[i]);
    }
  };
  auto* results = static_cast<decltype(element_of(at(0)))*>(out);
  if constexpr (derives_faults<op, T>()) {
    unsigned faults = raised_faults();
    OMNUM_INDEPENDENT
    for (int64_t i = 0; i < n; ++i) {
      const T result = at(i);
      faults |= derive_faults<op>(result, a[i], b[i]);
      results[i] = result;
    }
    set_raised_faults(faults);
  } else {
    fill(results, n, [&](int64_t i) { return element_of(at(i)); });
  }
}

// Moves bits, so one loop serves all dtypes of a size.
template <class Bits, Uniform uniform>
void select(void* out, const void* condition, const void* if_true, const void* if_false, int64_t n) {
  const Operand<Boolean, false> chosen(condition);
  const Operand<Bits, (uniform & 2U) != 0> a(if_true);
  const Operand<Bits, (uniform & 4U) != 0> b(if_false);
  auto* results = static_cast<Bits*>(out);
  OMNUM_INDEPENDENT
  for (int64_t i = 0; i < n; ++i) {
    const Bits first = a[i];
    const Bits second = b[i];
    if constexpr (Integer<Bits>) {
      const auto mask = static_cast<Bits>(Bits{0} - Bits{chosen[i]});
      results[i] = static_cast<Bits>((first & mask) | (second & ~mask));
    } else {
      results[i] = chosen[i] ? first : second;
    }
  }
}

template <class Bits> Loop select_loop(Uniform uniform) {
  switch (uniform) {
    case 0: return select<Bits, 0>;
    case 2: return select<Bits, 2>;
    case 4: return select<Bits, 4>;
    case 6: return select<Bits, 6>;
    default: return nullptr;
  }
}

Loop find_select(DType dtype, Uniform uniform) {
  switch (kDTypes[static_cast<int>(dtype)].size) {
    case 1: return select_loop<std::uint8_t>(uniform);
    case 2: return select_loop<std::uint16_t>(uniform);
    case 4: return select_loop<std::uint32_t>(uniform);
    case 8: return select_loop<std::uint64_t>(uniform);
    default: return select_loop<Complex<double>>(uniform);
  }
}

template <Op op> Loop find(DType dtype, Uniform uniform) {
  return with_type(dtype, [&]<class T>(std::type_identity<T>) -> Loop {
    if constexpr (kInfo<op>.typing != Typing::Given && (kInfo<op>.kinds & kKindOf<T>) != 0 &&
                  !std::is_same_v<T, Half>) {
      if (uniform == 0) return map<op, T, 0>;
      // Beside a costly operation, spreading a uniform operand over a tile costs nothing.
      if constexpr (kInfo<op>.arity == 2 && kInfo<op>.cost <= 5) {
        if (uniform == 2) return map<op, T, 2>;
        if constexpr (Real<T>) return uniform == 1 ? map<op, T, 1> : nullptr;
      }
    }
    return nullptr;
  });
}

}  // namespace

Loop find_elementwise(Op op, DType dtype, Uniform uniform) {
  if (op == Op::Where) return find_select(dtype, uniform);
  if (const Loop loop = find_philox(op, uniform)) return loop;
  if (const Loop loop = find_scalar_operand(op, dtype, uniform)) return loop;
  if (const Loop loop = uniform == 0 ? find_vector_math(op, dtype) : nullptr) return loop;
  switch (op) {
#define OP(id, ...) \
  case Op::id: return find<Op::id>(dtype, uniform);
#include "ir/ops.def"
#undef OP
    default: return uniform == 0 ? lent_loop(op, dtype) : nullptr;
  }
}

}  // namespace omnum::cpu::OMNUM_ISA
