// The C interface's arrays and operations.
#include "array/geometry.h"
#include "array/views.h"
#include "capi/boundary.h"

using namespace omnum;
using namespace omnum::capi;
using std::int32_t;
using std::int64_t;

namespace {

tensor::Operand number_in(const om_array* array) {
  const tensor::Operand operand = operand_in(array);
  if (operand.array != nullptr) throw InvalidArgument("an array was given where a number is needed");
  return operand;
}

void check_bytes(const Dims& shape, DType dtype, const void* elements, std::size_t bytes) {
  array::check_shape(shape);
  const auto needed = static_cast<std::size_t>(product(shape) * size_of(dtype));
  if (bytes != needed)
    throw InvalidArgument("the array has " + std::to_string(needed) + " bytes, not " + std::to_string(bytes));
  if (elements == nullptr && bytes > 0) throw InvalidArgument("the address of the elements is null");
}

tensor::Array along(const om_array* array, int32_t axis, const array::Subscript& entry) {
  const tensor::Array& whole = tensor_in(array);
  std::vector<array::Subscript> index(array::checked_axis(axis, whole.rank()));
  index.push_back(entry);
  return whole.viewed_as(array::subscript(whole.layout, index));
}

}  // namespace

om_status om_number(om_dtype dtype, const void* value, om_array** out) {
  return giving(out, [&] {
    return new om_array{
        {}, {}, Scalar::load(dtype_in(dtype), &given(static_cast<const char*>(value), "the value"))};
  });
}

om_status om_array_empty(const char* device, om_dtype dtype, int32_t rank, const int64_t* shape,
                         om_array** out) {
  return giving_array(out, [&] {
    return tensor::empty(device_in(device), dtype_in(dtype), dims_in(rank, shape, "the shape"));
  });
}

om_status om_array_full(const char* device, om_dtype dtype, int32_t rank, const int64_t* shape,
                        const om_array* number, om_stream* stream, om_array** out) {
  return giving_array(out, [&] {
    return tensor::full(device_in(device), dtype_in(dtype), dims_in(rank, shape, "the shape"),
                        number_in(number), stream_in(stream));
  });
}

om_status om_array_arange(const char* device, om_dtype dtype, int64_t count, const om_array* first,
                          const om_array* step, om_stream* stream, om_array** out) {
  return giving_array(out, [&] {
    return tensor::arange(device_in(device), dtype_in(dtype), count, number_in(first), number_in(step),
                          stream_in(stream));
  });
}

om_status om_array_from_host(const char* device, om_dtype dtype, int32_t rank, const int64_t* shape,
                             const void* elements, size_t bytes, om_stream* stream, om_array** out) {
  return giving_array(out, [&] {
    const Dims dims = dims_in(rank, shape, "the shape");
    check_bytes(dims, dtype_in(dtype), elements, bytes);
    return tensor::from_host(device_in(device), dtype_in(dtype), dims, elements, stream_in(stream));
  });
}

om_status om_array_to_host(const om_array* array, void* elements, size_t bytes) {
  return guarded([&] {
    const tensor::Array& source = tensor_in(array);
    check_bytes(source.shape(), source.dtype, elements, bytes);
    tensor::to_host(source, elements);
  });
}

om_status om_array_retain(om_array* array) { return retain(array); }
void om_array_release(om_array* array) { release(array); }

om_status om_array_dtype(const om_array* array, om_dtype* dtype) {
  return giving(dtype, [&] { return static_cast<om_dtype>(operand_in(array).dtype()); });
}

om_status om_array_rank(const om_array* array, int32_t* rank) {
  return giving(rank, [&] { return static_cast<int32_t>(tensor_in(array).rank()); });
}

om_status om_array_size(const om_array* array, int64_t* elements) {
  return giving(elements, [&] { return tensor_in(array).size(); });
}

om_status om_array_shape(const om_array* array, const int64_t** shape) {
  return giving(shape, [&] { return tensor_in(array).shape().data(); });
}

om_status om_array_strides(const om_array* array, const int64_t** strides) {
  return giving(strides, [&] { return tensor_in(array).layout.strides.data(); });
}

om_status om_array_device(const om_array* array, const char** device) {
  return giving(device, [&] { return tensor::device_of(tensor_in(array)).name().c_str(); });
}

om_status om_array_to(const om_array* array, const char* device, om_stream* stream, om_array** out) {
  return giving_array(out,
                      [&] { return tensor::to(tensor_in(array), device_in(device), stream_in(stream)); });
}

om_status om_array_copy(const om_array* array, om_dtype dtype, om_stream* stream, om_array** out) {
  return giving_array(out,
                      [&] { return tensor::copy(tensor_in(array), dtype_in(dtype), stream_in(stream)); });
}

om_status om_array_reshape(const om_array* array, int32_t rank, const int64_t* shape, om_stream* stream,
                           om_array** out) {
  return giving_array(out, [&] {
    return tensor::reshape(tensor_in(array), dims_in(rank, shape, "the shape"), stream_in(stream));
  });
}

om_status om_array_permute(const om_array* array, int32_t rank, const int64_t* axes, om_array** out) {
  return giving_array(out, [&] {
    const tensor::Array& whole = tensor_in(array);
    return whole.viewed_as(array::permuted(whole.layout, dims_in(rank, axes, "the order")));
  });
}

om_status om_array_slice(const om_array* array, int32_t axis, int64_t start, int64_t stop, int64_t step,
                         om_array** out) {
  return giving_array(out, [&] { return along(array, axis, {array::Subscript::Slice, start, stop, step}); });
}

om_status om_array_select(const om_array* array, int32_t axis, int64_t index, om_array** out) {
  return giving_array(out, [&] { return along(array, axis, {array::Subscript::Integer, index}); });
}

om_status om_array_assign(om_array* target, const om_array* source, om_stream* stream) {
  return guarded([&] { tensor::assign(tensor_in(target), operand_in(source), stream_in(stream)); });
}

om_status om_operation_count(int32_t* count) {
  return giving(count, [] { return static_cast<int32_t>(tensor::operations().size()); });
}

om_status om_operation(int32_t index, const char** name, int32_t* arity) {
  return giving(name, [&] {
    if (index < 0 || index >= std::ssize(tensor::operations()))
      throw InvalidArgument("there is no operation " + std::to_string(index));
    const tensor::Operation& operation = tensor::operations()[index];
    given(arity, "the place for the arity") = static_cast<int32_t>(operation.arity);
    return operation.name.data();  // NOLINT(bugprone-suspicious-stringview-data-usage): it views a literal.
  });
}

om_status om_apply(const char* operation, int32_t count, const om_array* const* operands, om_stream* stream,
                   om_array** out) {
  return giving_array(out, [&] {
    return tensor::apply(&given(operation, "the operation"), operands_in(count, operands), stream_in(stream));
  });
}

om_status om_apply_into(const char* operation, int32_t count, const om_array* const* operands,
                        om_stream* stream, om_array* target) {
  return guarded([&] {
    tensor::apply(&given(operation, "the operation"), operands_in(count, operands), stream_in(stream),
                  &tensor_in(target));
  });
}

om_status om_reduce(const char* reduction, const om_array* array, int32_t count, const int64_t* axes,
                    om_stream* stream, om_array** out) {
  return giving_array(out, [&] {
    const tensor::Array& source = tensor_in(array);
    Axes over = axes == nullptr ? all_axes(source.rank()) : 0;
    for (const int64_t axis : dims_in(count, axes, "the list of axes"))
      over |= axis_bit(array::checked_axis(axis, source.rank()));
    return tensor::reduce(&given(reduction, "the reduction"), source, {over}, stream_in(stream));
  });
}

om_status om_matmul(const om_array* a, const om_array* b, om_stream* stream, om_array** out) {
  return giving_array(out, [&] { return tensor::matmul(tensor_in(a), tensor_in(b), stream_in(stream)); });
}
