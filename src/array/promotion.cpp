#include "array/promotion.h"

#include <algorithm>

#include "eager/scalars.h"

namespace omnum::array {
namespace {

DType smallest_float_for(DType t) {
  if (is_inexact(t)) return t;
  if (size_of(t) == 1) return DType::F16;
  return size_of(t) == 2 ? DType::F32 : DType::F64;
}

DType promote_integers(DType a, DType b) {
  if (is_signed(a) == is_signed(b)) return std::max(a, b);
  const auto [with_sign, without] = is_signed(a) ? std::pair{a, b} : std::pair{b, a};
  if (size_of(with_sign) > size_of(without)) return with_sign;
  return without == DType::U64 ? DType::F64 : static_cast<DType>(index_of(without) + 1);
}

DType with_weak(DType strong, Kind weak) {
  if (weak <= kind_of(strong)) return strong;
  if (weak == kComplex) return kind_of(strong) == kFloat ? promote(strong, DType::C64) : DType::C128;
  return weak == kInteger ? DType::I64 : DType::F64;
}

// NumPy takes the first loop that holds each operand: int8 with uint8 is float16, though int16 is not.
DType first_float_loop(std::span<const Operand> operands, DType common) {
  if (std::ranges::any_of(operands, &Operand::weak)) return smallest_float_for(common);
  DType dtype = DType::F16;
  for (const Operand& operand : operands) dtype = promote(dtype, smallest_float_for(operand.dtype()));
  return dtype;
}

std::optional<DType> natural_dtype(const OpInfo& op, std::span<const Operand> operands) {
  if (op.typing == Typing::Truth) {
    const auto fits_default = [](const Operand& operand) { return fits(operand, DType::I64); };
    return std::ranges::all_of(operands, fits_default) ? std::optional(DType::Bool) : std::nullopt;
  }
  if (op.typing == Typing::Scale) {
    const DType exponent = operands[1].dtype();
    if (is_inexact(exponent) || exponent == DType::U64 || operands[0].weak) return std::nullopt;
    // The exponent travels as a float, and float16 would not hold it.
    const DType dtype = smallest_float_for(operands[0].dtype());
    return dtype == DType::F16 ? std::nullopt : std::optional(dtype);
  }
  // For a narrower operand, the loop that NumPy picks depends on the order in which the lender has listed them.
  const auto is_narrow = [](const Operand& operand) { return !operand.weak && size_of(operand.dtype()) < 4; };
  if (op.typing == Typing::Lent && std::ranges::any_of(operands, is_narrow)) return std::nullopt;
  const DType common = promote(operands);
  if (op.typing == Typing::Double) return promote(common, DType::F64);
  if (op.typing == Typing::Quotient && !is_inexact(common)) return DType::F64;
  if ((op.kinds & (kBool | kInteger)) == 0) return first_float_loop(operands, common);
  if (common == DType::Bool && (op.kinds & kBool) == 0 && op.typing != Typing::NoBool) return DType::I8;
  return common;
}

bool accepts(const OpInfo& op, std::span<const Operand> operands, DType requested) {
  if (op.result != Result::Same || op.typing == Typing::Scale || op.typing == Typing::Double ||
      op.typing == Typing::Lent)
    return false;
  return std::ranges::all_of(operands, [&](const Operand& operand) {
    return operand.weak ? kind_of(operand.dtype()) <= kind_of(requested)
                        : can_cast_same_kind(operand.dtype(), requested);
  });
}

}  // namespace

DType promote(DType a, DType b) {
  if (a > b) std::swap(a, b);
  if (a == b || a == DType::Bool) return b;
  if (!is_inexact(b)) return promote_integers(a, b);
  const DType real = std::max(real_of(smallest_float_for(a)), real_of(b));
  if (kind_of(b) == kFloat) return real;
  return real == DType::F64 ? DType::C128 : DType::C64;
}

DType promote(std::span<const Operand> operands) {
  if (operands.size() <= 2 && !operands.front().weak && operands.front().dtype() == operands.back().dtype())
    return operands.front().dtype();
  // Inexact operands first: then int8, uint8 and float16 give float16, in any order.
  DType strong = DType::Bool;
  Kind weak = kBool;
  for (const Operand& operand : operands) {
    if (operand.weak) {
      weak = std::max(weak, kind_of(operand.dtype()));
    } else if (is_inexact(operand.dtype())) {
      strong = promote(strong, operand.dtype());
    }
  }
  for (const Operand& operand : operands) {
    if (!operand.weak && !is_inexact(operand.dtype())) strong = promote(strong, operand.dtype());
  }
  return with_weak(strong, weak);
}

bool can_cast_same_kind(DType from, DType to) {
  return kind_of(from) <= kind_of(to) && !(is_signed(from) && is_unsigned(to));
}

std::optional<DType> loop_dtype(Op op, std::span<const Operand> operands, std::optional<DType> requested) {
  const OpInfo& about = info(op);
  std::optional<DType> dtype = natural_dtype(about, operands);
  if (requested && (!dtype || *requested != result_dtype(op, *dtype))) {
    dtype = accepts(about, operands, *requested) ? requested : std::nullopt;
  }
  if (!dtype || (about.kinds & kind_of(*dtype)) == 0) return std::nullopt;
  if (about.typing == Typing::NoHalf && dtype == DType::F16) return std::nullopt;
  return dtype;
}

bool is_negative(const Scalar& integer) {
  return is_signed(integer.dtype) && eager::convert(integer, DType::I64).as<std::int64_t>() < 0;
}

bool fits(const Operand& operand, DType to) {
  if (!operand.weak || kind_of(operand.dtype()) != kInteger || kind_of(to) != kInteger) return true;
  const Scalar narrowed = eager::convert(operand.scalar, to);
  return eager::convert(narrowed, operand.dtype()) == operand.scalar &&
         is_negative(narrowed) == is_negative(operand.scalar);
}

Scalar constant_of(const Context& context, const Operand& operand, DType to) {
  if (operand.scalar.dtype == to) return operand.scalar;
  if (!fits(operand, to))
    throw InvalidArgument("an integer is out of bounds for " + std::string(name_of(to)));
  // A Python integer becomes a Python float first.
  const bool by_double = operand.weak && !is_inexact(operand.dtype()) && is_inexact(to);
  return eager::convert(by_double ? eager::convert(operand.scalar, DType::F64) : operand.scalar, to,
                        {context.faults, "cast"});
}

}  // namespace omnum::array
