// The elementwise operations of ops.def, and the reductions.
#pragma once

#include <cstdint>
#include <iterator>
#include <optional>
#include <string_view>

#include "ir/dtype.h"

namespace omnum {

enum class Op : std::uint8_t {
#define OP(id, ...) id,
#include "ir/ops.def"
#undef OP
};

// How the operands' dtypes choose the one that an operation computes in.
enum class Typing : std::uint8_t {
  Given,     // by the caller
  Common,    // the smallest that the operation has and that holds them all
  NoBool,    // as Common, but booleans alone are an error
  NoHalf,    // as Common, but float16 can't be computed as float32
  Quotient,  // as Common, but integers divide in float64
  Double,    // float64
  Compare,   // as Common, but integers always compare exactly
  Truth,     // bool
  Scale,     // the first operand's; the second is an integer
  Lent,      // as Common, but only from operands of 32 bits or more
};

enum class Result : std::uint8_t { Same, Bool, Real, Byte };

// Where an operation's floating-point warnings come from.
enum class Faults : std::uint8_t {
  None,      // it never warns
  Hardware,  // on real numbers, the processor's flags are exact
  Derived,   // from its operands and result, since its code raises flags in passing
};

inline constexpr unsigned kReal = kInteger | kFloat;
inline constexpr unsigned kInexact = kFloat | kComplex;
inline constexpr unsigned kNumber = kInteger | kInexact;
inline constexpr unsigned kAll = kBool | kNumber;

struct OpInfo {
  const char* name;
  std::uint8_t arity;
  std::uint8_t kinds;
  Typing typing;
  Result result;
  std::uint8_t cost;
  Faults faults;
};

inline constexpr OpInfo kOps[] = {
#define OP(id, name, arity, kinds, typing, result, cost, faults) \
  {name, arity, kinds, Typing::typing, Result::result, cost, Faults::faults},
#include "ir/ops.def"
#undef OP
};
inline constexpr std::size_t kOpCount = std::size(kOps);
inline constexpr std::size_t kMaxArity = 3;

constexpr const OpInfo& info(Op op) { return kOps[static_cast<std::size_t>(op)]; }

constexpr bool is_derived(Op op) { return op >= Op::FloatPower; }

inline constexpr Op kFirstLentOp = Op::Erf;
inline constexpr std::string_view kLentPrefix = "lent_";
constexpr bool is_lent(Op op) { return op >= kFirstLentOp && !is_derived(op); }
constexpr bool is_only_for_cpu(Op op) { return op >= Op::Agm && !is_derived(op); }

constexpr std::optional<Op> op_named(std::string_view name) {
  for (std::size_t i = 0; i < kOpCount; ++i) {
    if (name == kOps[i].name) return static_cast<Op>(i);
  }
  return std::nullopt;
}

constexpr DType result_dtype(Op op, DType operands) {
  switch (info(op).result) {
    case Result::Bool: return DType::Bool;
    case Result::Real: return real_of(operands);
    case Result::Byte: return DType::U8;
    default: return operands;
  }
}

// Where's first operand is its condition.
constexpr DType operand_dtype(Op op, DType operands, std::size_t position) {
  return op == Op::Where && position == 0 ? DType::Bool : operands;
}

// float16 is computed in float32 and rounded after each operation, as NumPy does it.
constexpr DType arithmetic_dtype(Op op, DType operands) {
  return operands == DType::F16 && info(op).typing != Typing::Given ? DType::F32 : operands;
}

constexpr bool cast_can_fault(DType from, DType to) {
  if (to == DType::F16) return from != to && size_of(from) > 1;
  if (!is_inexact(from) || to == DType::Bool) return false;
  return !is_inexact(to) || size_of(real_of(to)) < size_of(real_of(from));
}

constexpr bool can_fault(Op op, DType operands) {
  if (op == Op::Cast || info(op).faults == Faults::None) return false;
  return is_inexact(operands) || op == Op::FloorDivide || op == Op::Remainder || op == Op::Fmod ||
         op == Op::Reciprocal;
}

// Min and Max propagate NaN, and on booleans they are `all` and `any`.
// ArgMin and ArgMax reduce one axis and give the first position.
enum class Reduction : std::uint8_t { Sum, Product, Min, Max, ArgMin, ArgMax };

constexpr bool gives_position(Reduction r) { return r == Reduction::ArgMin || r == Reduction::ArgMax; }

constexpr Op combining_op(Reduction r) {
  switch (r) {
    case Reduction::Sum: return Op::Add;
    case Reduction::Product: return Op::Multiply;
    case Reduction::Min:
    case Reduction::ArgMin: return Op::Minimum;
    default: return Op::Maximum;
  }
}

// Its rounding depends on the order in which it adds.
constexpr bool is_float_sum(Reduction r, DType t) { return r == Reduction::Sum && is_inexact(t); }

// In another order, a product of floats could overflow where NumPy's does not.
constexpr bool keeps_order(Reduction r, DType t) { return r == Reduction::Product && is_inexact(t); }

}  // namespace omnum
