// Tensors: arrays that stay where they are put, whose dtypes never promote, and whose work is enqueued at the call.
// Python's omnum.tensor and the C interface are both faces of this.
//
// A null stream is the device's default one. Operands on two devices throw InvalidArgument, and of two dtypes InvalidType.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "array/array.h"
#include "array/reductions.h"
#include "execute/streams.h"

namespace omnum::tensor {

using array::Array;
using array::Operand;
using execute::UserStream;

// "auto" is no place. Throws as devices::find_device does.
Device& device_named(std::string_view name);
Device& device_of(const Array& tensor);
execute::StreamPtr stream_of(const Array& tensor);

Array empty(Device& device, DType dtype, const Dims& shape);
Array full(Device& device, DType dtype, const Dims& shape, const Operand& value, UserStream* stream);
// first + i * step.
Array arange(Device& device, DType dtype, std::int64_t count, const Operand& first, const Operand& step,
             UserStream* stream);
// The host's elements are in C's order, and have been read or written when these return.
Array from_host(Device& device, DType dtype, const Dims& shape, const void* elements, UserStream* stream);
void to_host(const Array& tensor, void* elements);

// The tensor itself if it is there already.
Array to(const Array& tensor, Device& device, UserStream* stream);
// Always a copy, in C's order. Any cast is allowed.
Array copy(const Array& tensor, DType dtype, UserStream* stream);
// A view if it can be.
Array reshape(const Array& tensor, const Dims& shape, UserStream* stream);
void assign(const Array& target, const Operand& source, UserStream* stream);

struct Operation {
  std::string_view name;
  std::size_t arity;
};
// Those of ops.def that NumPy has, under its names, and some that are a few of those in one kernel.
const std::vector<Operation>& operations();
// Shapes broadcast. Integers divide as in C, and by zero give zero. With a target, the result is written there.
Array apply(std::string_view name, std::span<const Operand> operands, UserStream* stream,
            const Array* target = nullptr);

// sum, prod, mean, min, max, argmin, argmax, any or all.
Array reduce(std::string_view name, const Array& tensor, array::Over over, UserStream* stream);
Array matmul(const Array& a, const Array& b, UserStream* stream);

// Throws InvalidType if a number's kind is not the dtype's, and InvalidArgument if it is out of range.
Scalar number_as(const Operand& number, DType dtype);

}  // namespace omnum::tensor
