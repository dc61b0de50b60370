// Making, moving and writing tensors.
#include "tensor/tensor.h"

#include <cmath>
#include <cstring>

#include "array/creation.h"
#include "array/elementwise.h"
#include "array/promotion.h"
#include "array/views.h"
#include "backends/cpu/cpu_device.h"
#include "backends/cpu/eager.h"
#include "devices/registry.h"
#include "runtime/host_allocator.h"
#include "tensor/step.h"

namespace omnum::tensor {

Device& device_named(std::string_view name) {
  Device* const device = devices::find_device(name);
  if (device == nullptr) throw InvalidArgument("'auto' is no place: name a device");
  return *device;
}

Device& device_of(const Array& tensor) { return execute::home_of(*tensor.buffer); }

execute::StreamPtr stream_of(const Array& tensor) {
  const Lock lock;
  return tensor.buffer->stream();
}

Scalar number_as(const Operand& number, DType dtype) {
  Operand weak(number.scalar, true);
  if (kind_of(weak.dtype()) == kFloat && kind_of(dtype) == kInteger) {
    const auto value = cpu::convert(weak.scalar, DType::F64).as<double>();
    if (value == std::trunc(value) && std::abs(value) <= 0x1p53)
      weak.scalar = Scalar::of(static_cast<std::int64_t>(value));
  }
  const bool is_bit = kind_of(weak.dtype()) == kInteger && weak.scalar.bits[0] <= 1;
  if (kind_of(weak.dtype()) > kind_of(dtype) && !is_bit) {
    throw InvalidType(std::string("dtype mismatch: ") + std::string(name_of(dtype)) +
                      " can't hold this number. Convert the tensor first, with astype.");
  }
  return array::constant_of({}, weak, dtype);
}

Array empty(Device& device, DType dtype, const Dims& shape) {
  array::check_shape(shape);
  const Step step(device, nullptr);
  return step.launch(dispatch::allocate(step.context, dtype, c_layout(shape)));
}

Array full(Device& device, DType dtype, const Dims& shape, const Operand& value, UserStream* stream) {
  array::check_shape(shape);
  const Step step(device, stream);
  return step.launch(array::full(step.context, c_layout(shape), number_as(value, dtype)));
}

Array arange(Device& device, DType dtype, std::int64_t count, const Operand& first, const Operand& step,
             UserStream* stream) {
  array::check_shape({count});
  if (dtype == DType::Bool) throw InvalidType("there is no range of booleans");
  const Step on(device, stream);
  // An unsigned range may descend, by a step that wraps.
  const Scalar stride =
      is_unsigned(dtype) ? cpu::convert(number_as(step, DType::I64), dtype) : number_as(step, dtype);
  return on.launch(array::progression(on.context, number_as(first, dtype), stride, count));
}

Array from_host(Device& device, DType dtype, const Dims& shape, const void* elements, UserStream* stream) {
  array::check_shape(shape);
  const std::int64_t bytes = product(shape) * size_of(dtype);
  MemoryPtr memory = allocate_host(bytes);
  if (bytes > 0) std::memcpy(memory->address(), elements, bytes);
  return to(View{adopt(std::move(memory), bytes), c_layout(shape), dtype}, device, stream);
}

void to_host(const Array& tensor, void* elements) {
  if (tensor.size() == 0) return;
  const bool is_whole =
      is_c_contiguous(tensor.layout) && covers(tensor.layout, tensor.buffer->bytes() / size_of(tensor.dtype));
  const Array dense = is_whole ? tensor : copy(tensor, tensor.dtype, nullptr);
  const execute::Export on_host(dense.buffer, Intent::Read);
  std::memcpy(elements, on_host.address(), dense.size() * size_of(dense.dtype));
}

Array to(const Array& tensor, Device& device, UserStream* stream) {
  Device& from = device_of(tensor);
  if (&from == &device) return tensor;
  // A stream of either device will do.
  const bool is_of_source = stream != nullptr && stream->device() == &from;
  if (stream != nullptr) stream->check_serves(is_of_source ? from : device);
  if (tensor.size() == 0) return empty(device, tensor.dtype, tensor.shape());
  const bool is_whole =
      tensor.size() * size_of(tensor.dtype) == tensor.buffer->bytes() && covers(tensor.layout, tensor.size());
  const Array dense = is_whole ? tensor
                               : copy(tensor, tensor.dtype,
                                      stream != nullptr && stream->device() == &device ? nullptr : stream);
  Array result = View{execute::transfer(dense.buffer, device, stream), dense.layout, dense.dtype};
  execute::launch_as_tensor(*result.buffer, device, stream);
  return result;
}

Array copy(const Array& tensor, DType dtype, UserStream* stream) {
  const Step step(device_of(tensor), stream);
  return step.launch(array::copy(step.context, tensor, dtype, array::Order::C));
}

Array reshape(const Array& tensor, const Dims& shape, UserStream* stream) {
  if (std::optional<Layout> layout = array::reshaped(tensor.layout, shape))
    return tensor.viewed_as(std::move(*layout));
  return reshape(copy(tensor, tensor.dtype, stream), shape, stream);
}

void assign(const Array& target, const Operand& source, UserStream* stream) {
  const std::array<Operand, 2> both{target, source};
  const Step step(both, stream);
  const DType dtype = common_dtype(both);
  array::assign(step.context, target, source.array != nullptr ? source : Operand(number_as(source, dtype)));
  step.launch(target);
}

}  // namespace omnum::tensor
