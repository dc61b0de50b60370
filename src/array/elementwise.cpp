#include "array/elementwise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "array/promotion.h"
#include "array/reductions.h"
#include "array/signature.h"
#include "array/views.h"
#include "eager/scalars.h"

namespace omnum::array {
namespace {

using Operands = std::span<const Operand>;

Array compute(const Context& context, const dispatch::Formula& formula, Operands operands,
              std::optional<Order> order = {}) {
  const Signature signature(context, formula, operands, nullptr, order);
  Array result;
  result.layout = signature.result_layout();
  dispatch::compute(context, formula, signature.sources(), result, signature.loop());
  return result;
}

void compute_into(const Context& context, const dispatch::Formula& formula, Operands operands,
                  const Array& target) {
  if (!target.writeable) throw InvalidArgument("the target is read-only");
  const Signature signature(context, formula, operands, &target);
  dispatch::compute_into(context, formula, signature.sources(), target, signature.loop());
}

// What a comparison gives when its first operand is the smaller, or the larger.
bool outcome(Op comparison, bool first_is_smaller) {
  if (comparison == Op::Equal || comparison == Op::NotEqual) return comparison == Op::NotEqual;
  return (comparison == Op::Less || comparison == Op::LessEqual) == first_is_smaller;
}

// Integers compare by value, even where no integer dtype holds both. Nothing if `dtype` does.
std::optional<Array> compare_exactly(const Context& context, Op op, DType dtype, Operands operands) {
  if (kind_of(operands[0].dtype()) != kInteger || kind_of(operands[1].dtype()) != kInteger)
    return std::nullopt;
  for (std::size_t i = 0; i < 2; ++i) {
    if (!fits(operands[i], dtype)) {
      const Operand result = Scalar::of(outcome(op, is_negative(operands[i].scalar) == (i == 0)));
      return compute(context, {result.scalar.as<bool>() ? Op::LogicalOr : Op::LogicalAnd, DType::Bool, ""},
                     {{operands[1 - i], result}});
    }
    if (is_inexact(dtype) && is_signed(operands[i].dtype())) {
      const Array negative = apply(context, Op::Less, {operands[i], {Scalar::of(std::int64_t{0}), true}});
      const Array otherwise = compute(context, {op, DType::U64, ""}, operands);
      return where(context, negative, Scalar::of(outcome(op, i == 0)), otherwise);
    }
  }
  return std::nullopt;
}

// In the precision of the arithmetic, as NumPy works it out.
template <class T> Scalar angle_factor(bool to_radians) {
  const T factor = to_radians ? std::numbers::pi_v<T> / 180 : 180 / std::numbers::pi_v<T>;
  return Scalar::load(sizeof(T) == 4 ? DType::F32 : DType::F64, &factor);
}

// An operation that is several others. Nothing if it is one.
std::optional<Array> apply_in_steps(const Context& context, Op op, DType dtype, Operands operands) {
  if (info(op).typing == Typing::Compare) return compare_exactly(context, op, dtype, operands);
  if (!is_derived(op) || op == Op::FloatPower || op == Op::Fabs) return std::nullopt;
  const auto step = [&](Op each, DType loop, std::initializer_list<Operand> inputs) {
    return compute(context, {each, loop, info(op).name}, inputs);
  };
  const Array x = operands[0].array != nullptr ? as_dtype(context, *operands[0].array, dtype)
                                               : step(Op::Cast, dtype, {operands[0]});
  if (op == Op::Heaviside) {
    const Scalar zero{{}, dtype};
    const Array elsewhere = step(Op::Maximum, dtype, {step(Op::Sign, dtype, {x}), zero});
    return step(Op::Where, dtype, {step(Op::Equal, dtype, {x, zero}), operands[1], elsewhere});
  }
  const auto factor = dtype == DType::F64 ? angle_factor<double> : angle_factor<float>;
  const Array scaled =
      step(Op::Multiply, arithmetic_dtype(op, dtype), {x, factor(op == Op::Deg2rad || op == Op::Radians)});
  return scaled.dtype == dtype ? scaled : step(Op::Cast, dtype, {scaled});
}

void check_exponent(const Context& context, const Operand& exponent) {
  if (!is_signed(exponent.dtype())) return;
  const Scalar least =
      exponent.array == nullptr
          ? exponent.scalar
          : item(reduce(context, Reduction::Min, *exponent.array, {all_axes(exponent.array->rank())}));
  if (is_negative(least)) throw InvalidElement("Integers to negative integer powers are not allowed.");
}

// NumPy takes its shortcuts for a number, and for an array whose one element is broadcast.
std::optional<Scalar> lone_exponent(const Operand& base, const Operand& exponent) {
  if (exponent.array == nullptr) return exponent.scalar;
  const bool is_broadcast = base.array != nullptr && exponent.array->size() == 1 &&
                            exponent.array->rank() <= base.array->rank() &&
                            (exponent.array->rank() == 0 || base.array->size() > 1);
  return is_broadcast ? std::optional(item(*exponent.array)) : std::nullopt;
}

// The work that an operation comes down to. It may drop operands.
dispatch::Formula formula_for(const Context& context, Op op, DType dtype, Operands& operands) {
  dispatch::Formula formula{op, dtype, info(op == Op::Inverse ? Op::Reciprocal : op).name};
  if (op == Op::FloatPower || op == Op::Fabs) formula.op = op == Op::Fabs ? Op::Absolute : Op::Power;
  if (op != Op::Power) return formula;
  if (!is_inexact(dtype)) {
    // A narrower loop would wrap the exponent, perhaps to a negative one.
    if (!operands[1].weak && promote(operands[1].dtype(), dtype) != dtype)
      throw Unsupported("the exponent would be narrowed");
    if (!fits(operands[1], dtype)) throw InvalidArgument("the exponent is out of bounds");
    if (product(broadcast_shape(operands)) > 0) check_exponent(context, operands[1]);
  }
  if (const std::optional<Scalar> exponent = lone_exponent(operands[0], operands[1]))
    formula.op = power_shortcut(dtype, *exponent, operands[1].array == nullptr);
  operands = operands.first(info(formula.op).arity);
  return formula;
}

}  // namespace

Op power_shortcut(DType dtype, const Scalar& exponent, bool is_number) {
  const auto value = eager::convert(eager::convert(exponent, dtype), DType::F64).as<double>();
  if (value == 2) return Op::Square;
  if (value == 1) return Op::Positive;
  if (value == 0.5) return Op::Sqrt;
  if (!is_inexact(dtype)) return Op::Power;
  if (value == -1) return Op::Reciprocal;
  if (!is_number) return Op::Power;
  // Whole powers are made by squaring, and halves by one factor at a time.
  const double most = value == std::rint(value) ? 128 : 16;
  return value != 0 && std::abs(value) <= most && 2 * value == std::rint(2 * value) ? Op::SmallPower
                                                                                    : Op::Power;
}

Array apply(const Context& context, Op op, DType dtype, Operands operands) {
  if (std::optional<Array> result = apply_in_steps(context, op, dtype, operands)) return std::move(*result);
  const dispatch::Formula formula = formula_for(context, op, dtype, operands);
  return compute(context, formula, operands);
}

void apply_into(const Context& context, Op op, DType dtype, Operands operands, const Array& target) {
  if (!can_cast_same_kind(result_dtype(op, dtype), target.dtype)) {
    throw InvalidArgument(std::string(info(op).name) + " can't store its result as " +
                          std::string(name_of(target.dtype)));
  }
  if (const std::optional<Array> result = apply_in_steps(context, op, dtype, operands))
    return compute_into(context, {Op::Cast, target.dtype, "cast"}, {{*result}}, target);
  const dispatch::Formula formula = formula_for(context, op, dtype, operands);
  compute_into(context, formula, operands, target);
}

Scalar apply_to_scalars(const Context& context, Op op, DType dtype, Operands operands) {
  const dispatch::Formula formula = formula_for(context, op, dtype, operands);
  std::array<Scalar, kMaxArity> values;
  for (std::size_t i = 0; i < operands.size(); ++i) values[i] = constant_of(context, operands[i], dtype);
  return eager::apply_to_scalars(formula.op, dtype, {values.data(), operands.size()},
                                 {context.faults, formula.name});
}

Array apply(const Context& context, Op op, std::initializer_list<Operand> operands) {
  const std::optional<DType> dtype = loop_dtype(op, operands);
  if (!dtype) throw Unsupported(std::string(info(op).name) + " has no loop for these dtypes");
  return apply(context, op, *dtype, operands);
}

Array where(const Context& context, const Operand& condition, const Operand& if_true,
            const Operand& if_false) {
  const std::array operands{condition, if_true, if_false};
  return compute(context, {Op::Where, promote(Operands(operands).last(2)), "cast"}, operands);
}

Array clip(const Context& context, const Operand& value, const Operand& low, const Operand& high) {
  const std::array operands{value, low, high};
  const DType dtype = promote(operands);
  if (kind_of(dtype) == kComplex) throw Unsupported("clip has no loop for complex numbers");
  const Array raised = apply(context, Op::Maximum, dtype, Operands(operands).first(2));
  // All three operands choose the result's order.
  const Signature whole(context, {Op::Cast, dtype}, operands);
  const dispatch::Formula formula{Op::Minimum, dtype, "clip"};
  return dispatch::compute(context, formula, Signature(context, formula, {{raised, high}}).sources(),
                           whole.result_layout());
}

Array copy(const Context& context, const Array& source, DType dtype, Order order) {
  return compute(context, {Op::Cast, dtype, "cast"}, {{source}}, order);
}

Array as_dtype(const Context& context, const Array& source, DType dtype) {
  return source.dtype == dtype ? source : copy(context, source, dtype, Order::Keep);
}

void assign(const Context& context, const Array& target, const Operand& source) {
  if (source.array != nullptr && source.array->rank() > target.rank() && source.array->shape()[0] == 1) {
    Array trimmed = *source.array;
    trimmed.layout.shape.erase(0);
    trimmed.layout.strides.erase(0);
    return assign(context, target, trimmed);
  }
  compute_into(context, {Op::Cast, target.dtype, "cast"}, {&source, 1}, target);
}

}  // namespace omnum::array
