#include "binding/functions/ufuncs.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "array/creation.h"
#include "array/elementwise.h"
#include "array/masked.h"
#include "array/promotion.h"
#include "backends/cpu/loops.h"
#include "binding/object/scalars.h"

namespace omnum::binding {
namespace {

// Beside floats, an integer of any size is just a float.
bool is_huge_beside_floats(nb::handle input, std::span<PyObject* const> inputs) {
  const auto is_float_array = [](PyObject* other) {
    return is_array(other) && is_inexact(object_of(other).array.dtype);
  };
  return PyLong_CheckExact(input.ptr()) && !scalar_operand(input) &&
         std::ranges::any_of(inputs, is_float_array);
}

bool rounds_integers_as_floats(Op op, DType dtype) {
  return (op == Op::Floor || op == Op::Ceil || op == Op::Trunc) && !is_inexact(dtype) &&
         !has_at_least(NumPy::V2_1);
}

// The operation that has the installed NumPy's meaning.
Op as_installed(Op op, DType dtype) {
  if (op == Op::Reciprocal && kind_of(dtype) == kComplex && has_at_least(NumPy::V2_6)) return Op::Inverse;
  return op == Op::Positive && dtype == DType::Bool && has_at_least(NumPy::V2_6) ? Op::Absolute : op;
}

// A ufunc also takes the class of a dtype.
std::optional<DType> loop_named(Reader& read, nb::handle dtype) {
  for (std::size_t i = 0; dtype && PyType_Check(dtype.ptr()) && i < kDTypeCount; ++i) {
    if (dtype.is(reinterpret_cast<PyObject*>(Py_TYPE(descr_of(static_cast<DType>(i))))))
      return static_cast<DType>(i);
  }
  return read.dtype(dtype);
}

}  // namespace

nb::object apply_ufunc(Reader& read, Op op, std::span<PyObject* const> inputs, nb::handle out,
                       std::optional<DType> dtype, const Array* mask) {
  std::array<array::Operand, kMaxArity> all;
  const std::span operands(all.data(), inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    // The usual operands are written in place, since a copy would stall on the stores that made it.
    if (is_array(inputs[i])) {
      operands[i].array = &array_of(inputs[i]);
    } else if (is_double(inputs[i])) {
      operands[i].scalar.bits[0] = std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(inputs[i]));
      operands[i].scalar.dtype = DType::F64;
      operands[i].weak = PyFloat_CheckExact(inputs[i]);
    } else if (is_huge_beside_floats(inputs[i], inputs)) {
      operands[i] = {pack(inputs[i], DType::F64), true};
    } else {
      operands[i] = read.ufunc_operand(inputs[i]);
    }
  }
  const Array* const target = out ? &read.target(out) : nullptr;
  const bool has_arrays = out || std::ranges::any_of(operands, &array::Operand::array);
  // Where the bits would be the same, NumPy is quicker on scalars alone.
  const auto is_complex = [](const array::Operand& operand) { return kind_of(operand.dtype()) == kComplex; };
  read.require(has_arrays || is_transcendental(op) || std::ranges::any_of(operands, is_complex));
  const Context* const context = read.context();
  if (context == nullptr) return {};
  op = as_installed(op, dtype.value_or(operands[0].dtype()));
  dtype = array::loop_dtype(op, operands, dtype);
  if (!dtype || rounds_integers_as_floats(op, *dtype)) return {};
  if (!has_arrays) {
    const bool is_ours = is_inexact(*dtype) && info(op).typing != Typing::Compare;
    return is_ours ? to_numpy(array::apply_to_scalars(*context, op, *dtype, operands)) : nb::object();
  }
  if (target == nullptr) return wrap_result(*context, array::apply(*context, op, *dtype, operands));
  mask != nullptr ? array::apply_where(*context, op, *dtype, operands, *target, *mask)
                  : array::apply_into(*context, op, *dtype, operands, *target);
  return nb::borrow(out);
}

nb::object call_on_number(Op op, nb::handle number) {
  const double operand = PyFloat_Check(number.ptr()) ? PyFloat_AS_DOUBLE(number.ptr())
                                                     : static_cast<double>(integer_of(number).value_or(0));
  double result = 0;
  cpu::loops().elementwise(op, DType::F64, 0)(&result, &operand, nullptr, nullptr, 1);
  if (operand == 0 || !std::isnormal(result) || current_context(true).strict) return {};
  return to_numpy(Scalar::of(result));
}

nb::object call_ufunc(Reader& read, Op op, const Call& call) {
  const std::size_t arity = info(op).arity;
  if (call.positional < arity) return {};
  const std::span inputs(call.values, arity);
  if (call.size() == arity) return apply_ufunc(read, op, inputs, {});
  const Parameters given(read, {call.values + arity, call.positional - arity, call.names},
                         {"out", "*", "dtype", "where", "casting", "order", "subok"});
  nb::handle out = given[0];
  if (out && call.positional == arity && PyTuple_CheckExact(out.ptr()) && items_of(out).size() == 1)
    out = items_of(out)[0];
  // `out=...` asks for an array where the result would be a scalar.
  const bool wants_array =
      out.is(Py_Ellipsis) && call.positional == arity && given[0].is(out) && has_at_least(NumPy::V2_3);
  if (wants_array) out = {};
  const Array* const mask = read.mask(given[2]);
  read.require(mask == nullptr || is_given(out), given[2]);
  read.require(!given[3] || equals(given[3], "same_kind") || equals(given[3], "unsafe"), given[3]);
  read.require(read.order(given[4], array::Order::Keep) == array::Order::Keep, given[4]);
  read.flag(given[5], true);
  nb::object result =
      apply_ufunc(read, op, inputs, is_given(out) ? out : nb::handle(), loop_named(read, given[1]), mask);
  if (wants_array && result && is_array(result)) object_of(result).is_stand_in = false;
  if (!wants_array || !result || is_array(result)) return result;
  return nb::borrow(read.array_object(checked(PyArray_FROM_O(result.ptr()))));
}

nb::object deliver(const Context& context, Array result, nb::handle out, const Array* target) {
  if (target == nullptr) return wrap_result(context, std::move(result));
  // With another dtype, NumPy would have computed in that.
  if (target->dtype != result.dtype || target->shape() != result.shape())
    throw Unsupported("`out` is not like the result");
  array::assign(context, *target, result);
  return nb::borrow(out);
}

nb::object deliver_cast(const Context& context, Array result, nb::handle out, const Array* target) {
  if (target != nullptr && array::can_cast_same_kind(result.dtype, target->dtype))
    result = array::as_dtype(context, result, target->dtype);
  return deliver(context, std::move(result), out, target);
}

}  // namespace omnum::binding
