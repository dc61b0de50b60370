// Arithmetic on tensors.
#include <algorithm>
#include <bit>
#include <utility>

#include "array/elementwise.h"
#include "array/products.h"
#include "array/promotion.h"
#include "tensor/step.h"

namespace omnum::tensor {
namespace {

using array::Context;
using Operands = std::span<const Operand>;

Array strictly(const Context& context, Op op, Operands given) {
  // These two have an operand whose dtype is not the others'.
  const Operands alike = op == Op::Where ? given.last(2) : given.first(op == Op::Ldexp ? 1 : given.size());
  if (op == Op::Where && given[0].dtype() != DType::Bool)
    throw InvalidType("the condition of where must be bool");
  const DType dtype = common_dtype(alike);
  std::vector<Operand> operands(given.begin(), given.end());
  for (const Operand& operand : alike) {
    if (operand.array == nullptr) operands[&operand - given.data()] = number_as(operand, dtype);
  }
  if (op == Op::Where) return array::where(context, operands[0], operands[1], operands[2]);
  if (op == Op::Divide && kind_of(dtype) == kInteger) {
    const Array rest = array::apply(context, Op::Fmod, dtype, operands);
    return array::apply(context, Op::FloorDivide,
                        {array::apply(context, Op::Subtract, {operands[0], rest}), operands[1]});
  }
  const std::optional<DType> loop = array::loop_dtype(op, operands);
  if (!loop || (loop != dtype && info(op).typing != Typing::Truth &&
                (info(op).typing != Typing::Double || !is_inexact(dtype))))
    throw InvalidType(std::string(info(op).name) + " does not take " + std::string(name_of(dtype)) +
                      ". Convert it first, with astype.");
  return array::apply(context, op, *loop, operands);
}

Array strictly(const Context& context, Op op, std::initializer_list<Operand> operands) {
  return strictly(context, op, Operands(operands));
}

template <Op first, Op second> Array in_turn(const Context& context, Operands x) {
  return strictly(context, second, {strictly(context, first, x.first(2)), x[2]});
}

struct Composite {
  Operation operation;
  Array (*record)(const Context&, Operands);
};

constexpr Scalar kZero{{0}, DType::I64}, kOne{{1}, DType::I64};

constexpr Composite kComposites[] = {
    {{"relu", 1},
     [](const Context& context, Operands x) { return strictly(context, Op::Maximum, {x[0], kZero}); }},
    {{"sigmoid", 1},
     [](const Context& context, Operands x) {
       const Array falling = strictly(context, Op::Exp, {strictly(context, Op::Negative, x)});
       return strictly(context, Op::Divide, {kOne, strictly(context, Op::Add, {falling, kOne})});
     }},
    {{"fused_add_mul", 3}, in_turn<Op::Add, Op::Multiply>},
    {{"fused_sub_mul", 3}, in_turn<Op::Subtract, Op::Multiply>},
    {{"fused_mul_add", 3}, in_turn<Op::Multiply, Op::Add>},
    {{"fused_div_add", 3}, in_turn<Op::Divide, Op::Add>},
};

// The others have rules for their operands that only our own callers keep.
bool is_public(Op op) {
  return op != Op::Cast && op != Op::SmallPower && op != Op::Inverse &&
         (op < Op::PhiloxLow || is_derived(op));
}

}  // namespace

const std::vector<Operation>& operations() {
  static const std::vector<Operation> all = [] {
    std::vector<Operation> found;
    for (std::size_t i = 0; i < kOpCount; ++i) {
      if (is_public(static_cast<Op>(i))) found.push_back({kOps[i].name, kOps[i].arity});
    }
    for (const Composite& each : kComposites) found.push_back(each.operation);
    return found;
  }();
  return all;
}

Array apply(std::string_view name, Operands operands, UserStream* stream, const Array* target) {
  const auto found = std::ranges::find(operations(), name, &Operation::name);
  if (found == operations().end()) throw InvalidArgument("there is no operation '" + std::string(name) + "'");
  if (operands.size() != found->arity) {
    throw InvalidArgument(std::string(name) + " takes " + std::to_string(found->arity) + " operands, not " +
                          std::to_string(operands.size()));
  }
  const Step step(operands, stream);
  const auto* const composite =
      std::ranges::find(kComposites, name, [](const Composite& each) { return each.operation.name; });
  const std::optional<Op> op = op_named(name);
  Array result = op ? strictly(step.context, *op, operands) : composite->record(step.context, operands);
  if (target == nullptr) return step.launch(std::move(result));
  if (&device_of(*target) != step.context.device)
    throw device_mismatch(&device_of(*target), step.context.device);
  common_dtype({{*target, result}});
  array::assign(step.context, *target, std::exchange(result, {}));
  return step.launch(*target);
}

Array reduce(std::string_view name, const Array& tensor, array::Over over, UserStream* stream) {
  constexpr std::array<std::string_view, 6> kNames{"sum", "prod", "min", "max", "argmin", "argmax"};
  const Step step(device_of(tensor), stream);
  if (name == "any" || name == "all")
    return step.launch((name == "any" ? array::any : array::all)(step.context, tensor, over));
  if (name == "mean") {
    if (tensor.size() == 0) throw InvalidArgument("no elements have a mean");
    return step.launch(array::mean(step.context, tensor, over));
  }
  const auto* const found = std::ranges::find(kNames, name);
  if (found == kNames.end()) throw InvalidArgument("there is no reduction '" + std::string(name) + "'");
  const auto reduction = static_cast<Reduction>(found - kNames.begin());
  if (!gives_position(reduction)) return step.launch(array::reduce(step.context, reduction, tensor, over));
  if (std::popcount(over.axes) != 1 && over.axes != all_axes(tensor.rank()))
    throw InvalidArgument(std::string(name) + " takes one axis, or all");
  return step.launch(array::search(step.context, reduction, tensor, over));
}

Array matmul(const Array& a, const Array& b, UserStream* stream) {
  const std::array<Operand, 2> both{a, b};
  const Step step(both, stream);
  common_dtype(both);
  return step.launch(array::matmul(step.context, a, b));
}

}  // namespace omnum::tensor
