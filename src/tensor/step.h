// What every operation on tensors does before and after its own work.
#pragma once

#include "execute/tensor_launch.h"
#include "tensor/tensor.h"

namespace omnum::tensor {

// Of the tensors among the operands, of which there must be one.
template <class Property> auto common(std::span<const Operand> operands, const Property& property,
                                      const auto& mismatch) {
  std::optional<decltype(property(*operands[0].array))> found;
  for (const Operand& operand : operands) {
    if (operand.array == nullptr) continue;
    const auto own = property(*operand.array);
    if (found && *found != own) throw mismatch(*found, own);
    found = own;
  }
  if (!found) throw InvalidArgument("one of the operands must be a tensor");
  return *found;
}

inline DType common_dtype(std::span<const Operand> operands) {
  return common(
      operands, [](const Array& tensor) { return tensor.dtype; },
      [](DType a, DType b) {
        return InvalidType("dtype mismatch: " + std::string(name_of(a)) + " and " + std::string(name_of(b)) +
                           ". Convert one, with astype.");
      });
}

inline InvalidArgument device_mismatch(const Device* a, const Device* b) {
  return InvalidArgument{"device mismatch: " + a->name() + " and " + b->name() +
                         ". Move one to the other's device."};
}

struct Step {
  Step(Device& device, UserStream* stream)
      : context{.device = &device, .force_deferred = true, .stream = stream} {
    if (stream != nullptr) stream->check_serves(device);
  }
  Step(std::span<const Operand> operands, UserStream* stream)
      : Step(*common(
                 operands, [](const Array& tensor) { return &device_of(tensor); }, device_mismatch),
             stream) {}

  // All that has been recorded for the result becomes one kernel, if it can.
  Array launch(Array result) const {
    execute::launch_as_tensor(*result.buffer, *context.device, context.stream);
    return result;
  }

  array::Context context;
};

}  // namespace omnum::tensor
