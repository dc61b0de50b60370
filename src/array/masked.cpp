#include "array/masked.h"

#include <algorithm>
#include <array>

#include "array/elementwise.h"
#include "array/gather.h"
#include "array/promotion.h"
#include "array/scatter.h"
#include "eager/scalars.h"
#include "runtime/policy.h"

namespace omnum::array {
namespace {

void check_shapes(std::span<const Operand> operands, const Array& target, const Array& mask) {
  if (!target.writeable) throw InvalidArgument("the target is read-only");
  Dims shape = target.shape();
  broadcast_with(shape, mask.shape());
  for (const Operand& operand : operands) {
    if (operand.array != nullptr) broadcast_with(shape, operand.array->shape());
  }
  if (mask.dtype != DType::Bool || shape != target.shape())
    throw InvalidArgument("`where` does not suit the target");
}

// The operand where the mask is true, and elsewhere a number on which `op` can't fault.
Array defused(const Context& context, Op op, const Operand& operand, const Array& mask) {
  const Scalar harmless = eager::convert(Scalar::of(op != Op::Arctanh), operand.dtype());
  return where(context, mask, operand, harmless);
}

void merge(const Context& context, const Array& target, const Operand& values, const Array& mask) {
  apply_into(context, Op::Where, target.dtype, {{mask, values, target}}, target);
}

// Computes only the elements that the mask picks, as NumPy does. False, with nothing done, if a pass over all is quicker.
bool apply_to_few(const Context& context, Op op, DType dtype, std::span<const Operand> operands,
                  const Array& target, const Array& mask) {
  // In additions: to find, fetch and store a picked element; and to pass over any.
  constexpr std::int64_t kPickCost = 64;
  constexpr std::int64_t kPassCost = 2;
  const std::int64_t cost = info(op).cost;
  if (policy::is_small(target.size()) || target.size() < 2 || dispatch::likely_gpu(context) != nullptr)
    return false;
  // To count a pending mask ends the fusion around it, which costs more than a cheap operation does.
  const auto is_stored = [](const Operand& each) {
    return each.array == nullptr || is_on_host(*each.array->buffer);
  };
  if (cost < kPickCost / 4 && !is_stored(mask) &&
      !(is_stored(target) && std::ranges::all_of(operands, is_stored)))
    return false;
  const auto spread = [&](const Array& array) {
    return array.viewed_as(
        {array.layout.offset, target.shape(), broadcast_strides(array.layout, target.shape())});
  };
  const Picked picked(context, spread(mask));
  if (picked.count() * (cost + kPickCost) >= target.size() * (cost + kPassCost)) return false;
  const std::vector<Array> positions = picked.positions();
  const std::vector entries(positions.size(), Subscript{Subscript::Advanced});
  std::array<Array, kMaxArity> arrays;
  std::array<Operand, kMaxArity> few;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Array* const array = (few[i] = operands[i]).array;
    if (array == nullptr) continue;
    // A lone exponent chooses the loop.
    few[i] = arrays[i] = op == Op::Power && i == 1 && array->size() == 1
                             ? array->viewed_as({array->layout.offset})
                             : gather(context, spread(*array), {entries, positions});
  }
  if (picked.count() > 0)
    assign_at(context, target, {entries, positions},
              apply(context, op, dtype, std::span(few).first(operands.size())));
  return true;
}

}  // namespace

void apply_where(const Context& context, Op op, DType dtype, std::span<const Operand> operands,
                 const Array& target, const Array& mask) {
  check_shapes(operands, target, mask);
  const DType result = result_dtype(op, dtype);
  if (!can_cast_same_kind(result, target.dtype))
    throw InvalidArgument("the result can't be cast to the target's dtype");
  if (apply_to_few(context, op, dtype, operands, target, mask)) return;
  bool can_fail = can_fault(op, dtype) || op == Op::Power || cast_can_fault(result, target.dtype);
  for (const Operand& operand : operands)
    can_fail |= operand.array != nullptr && cast_can_fault(operand.dtype(), dtype);

  std::array<Array, kMaxArity> arrays;
  std::array<Operand, kMaxArity> safe;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    safe[i] = operands[i];
    // No power of 1 faults, and a lone exponent chooses the loop.
    const bool is_exponent = op == Op::Power && i == 1 && (is_inexact(dtype) || safe[i].array == nullptr);
    if (!can_fail || is_exponent) continue;
    if (safe[i].weak && !(op == Op::Ldexp && i == 1)) safe[i] = constant_of(context, safe[i], dtype);
    safe[i] = arrays[i] = defused(context, op, safe[i], mask);
  }
  const Array values = apply(context, op, dtype, std::span(safe).first(operands.size()));
  merge(context, target, as_dtype(context, values, target.dtype), mask);
}

void assign_where(const Context& context, const Array& target, const Operand& source, const Array& mask) {
  check_shapes({&source, 1}, target, mask);
  if (apply_to_few(context, Op::Cast, target.dtype, {&source, 1}, target, mask)) return;
  if (source.array == nullptr)
    return merge(context, target, constant_of(context, source, target.dtype), mask);
  const bool can_fail = cast_can_fault(source.dtype(), target.dtype);
  const Array values = can_fail ? defused(context, Op::Cast, source, mask) : *source.array;
  merge(context, target, as_dtype(context, values, target.dtype), mask);
}

}  // namespace omnum::array
