// The operations that the JIT compiles, each with the bits that loops/operations.h gives. Any other runs as the
// interpreter's loop, between compiled ones. So a new operation needs nothing here.
#pragma once

#include <span>

#include "backends/cpu/jit/builder.h"
#include "ir/ops.h"

namespace omnum::cpu::jit {

// A vector of elements. A boolean has both its bytes, which copies keep as they are, and its truth.
struct Elements {
  Value re, im, truth;
};

// `from` is the dtype of its last operand.
bool can_compile(const Target& target, Op op, DType from, DType to);

class Operations {
 public:
  Operations(Builder& builder, const Target& target) : b_(builder), target_(target) {}

  Elements apply(Op op, DType from, DType to, std::span<const Elements> operands);
  Elements from_bytes(const Value& bytes);
  // Of a row's elements, in the order that the interpreter has for fewer than 16.
  Elements reduce(Reduction reduction, DType dtype, std::span<const Elements> row);

  // A divisor that is the same at every point. If it is a power of two, its reciprocal is exact.
  struct Divisor {
    Value value, is_power_of_two, reciprocal;
  };
  Divisor prepare_divisor(const Value& divisor);
  Value divide(const Value& dividend, const Divisor& divisor);

 private:
  Elements from_truth(const Value& truth);
  Value rounded(std::string_view name, std::initializer_list<Value> operands);
  Value compare_reals(std::string_view predicate, const Value& a, const Value& b);
  Value is_nan(const Value& a) { return compare_reals("uno", a, a); }
  Value is_inf(const Value& a);
  Value negate(const Value& a) { return b_.value(a.type, "fneg {}", a.typed()); }
  Value invert(const Value& a) { return b_.binary("xor", a, integer(a.type, -1)); }

  Elements cast(DType from, DType to, const Elements& a);
  Value cast_real(DType from, DType to, const Value& a);
  Value truncate(const Value& a, DType to);
  Value on_booleans(Op op, const Value& a, const Value& b);
  Value on_integers(Op op, bool is_signed, const Value& a, const Value& b);
  Value on_reals(Op op, const Value& a, const Value& b);
  Elements on_complex(Op op, const Elements& a, const Elements& b);

  Builder& b_;
  const Target& target_;
};

}  // namespace omnum::cpu::jit
