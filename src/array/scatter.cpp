#include "array/scatter.h"

#include "array/creation.h"
#include "array/elementwise.h"
#include "array/gather.h"
#include "array/promotion.h"
#include "dispatch/overlap.h"
#include "eager/scalars.h"
#include "ir/error.h"
#include "runtime/policy.h"

namespace omnum::array {
namespace {

// Under this share of a mask, writing the elements one by one beats a pass over them all.
constexpr std::int64_t kSparse = 16;

void check_target(const Array& target) {
  if (!target.writeable) throw InvalidArgument("the target is read-only");
  if (!is_nested(target.layout)) throw Unsupported("the target may name an element twice");
}

Array apart_from(const Context& context, const Array& array, const Array& target) {
  return dispatch::may_share_memory(array, target) ? copy(context, array, array.dtype, Order::C) : array;
}

// The values for the selection's shape, with the offsets' axes first.
Array by_offset(const Array& values, const Selection& selection) {
  const Dims shape = selection.shape();
  Dims axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_offsets = axis >= selection.place && axis < selection.place + selection.offsets.rank();
    axes.insert(is_offsets ? axis - selection.place : axis, static_cast<std::int64_t>(axis));
  }
  return values.viewed_as(
      permuted({values.layout.offset, shape, broadcast_strides(values.layout, shape)}, axes));
}

// Leaves `rest` with one axis, by moving its outer ones into the offsets until the others merge.
void reduce_to_rows(const Context& context, Selection& selection) {
  const Context inner = as_part_of(context, product(selection.shape()));
  Layout& rest = selection.rest;
  while (true) {
    if (std::optional<Layout> row = reshaped(rest, {rest.size()})) {
      rest = std::move(*row);
      return;
    }
    selection.offsets.layout = with_new_axis(selection.offsets.layout, selection.offsets.rank());
    add_steps(inner, selection, {dispatch::indices(inner, rest.shape[0]), {0, rest.shape[0]}},
              rest.strides[0]);
    rest = without_axis(rest, 0);
  }
}

// The values have a dtype that the routine takes.
void scatter(const Context& context, const Array& target, Selection selection, const Operand& values,
             Scatter what) {
  const Array by_row =
      values.array != nullptr ? by_offset(apart_from(context, *values.array, target), selection) : Array();
  if (product(selection.shape()) == 0) return;
  reduce_to_rows(context, selection);
  what.rows = selection.offsets.size();
  what.cols = selection.rest.size();
  std::vector<View> operands;
  operands.reserve(3);
  operands.push_back(ravel(context, apart_from(context, selection.offsets, target)));
  if (values.array != nullptr) {
    operands.push_back(reshape(context, by_row, {what.rows, what.cols}));
  } else {
    what.constant = values.scalar;
  }
  operands.push_back(target.viewed_as(selection.rest));
  dispatch::scatter(context, what, operands, selection.offset_range);
}

// True if the mask is better used as a condition, which fuses, than as positions.
bool selects_densely(const Context& context, const Array& target, const Array& mask) {
  // Elements that others can reach are left alone unless they are picked.
  if (target.buffer->is_shared()) return false;
  const bool is_ready = policy::is_large(target.size()) && dispatch::leaves_on_cpu(context) &&
                        is_on_host(*mask.buffer) && is_on_host(*target.buffer);
  return !is_ready || !is_c_contiguous(mask.layout) || Picked(context, mask).count() * kSparse >= mask.size();
}

// True if an operation in `loop`, cast to the target's dtype, is that operation in the target's dtype.
bool can_narrow(Op op, DType target, DType loop, const Operand& values) {
  if (kind_of(loop) != kind_of(target)) return false;
  const bool is_sum = op == Op::Add || op == Op::Subtract;
  if (!is_inexact(target)) return is_sum || (values.array == nullptr && fits({values.scalar, true}, target));
  // The sum of two float32 is the same whether or not it is first rounded to float64.
  return !is_sum ||
         (values.array == nullptr && eager::convert(eager::convert(values.scalar, target), loop).bits ==
                                         eager::convert(values.scalar, loop).bits);
}

// The values are taken in `dtype`.
void combine(const Context& context, Op op, const Array& target, const Index& index, const Operand& values,
             DType dtype) {
  Array array;
  Operand same = values;
  if (values.array == nullptr && op != Op::Subtract && dtype == target.dtype) {
    same.scalar = eager::convert(values.scalar, dtype);
  } else {
    array = values.array != nullptr ? as_dtype(context, *values.array, dtype)
                                    : full(context, {}, eager::convert(values.scalar, dtype));
    if (op == Op::Subtract) array = apply(context, Op::Negative, {array});
    same = array;
  }
  Scatter what{.combination = Reduction::Sum, .is_unique = index.is_one_mask()};
  if (op == Op::Minimum || op == Op::Maximum)
    what.combination = op == Op::Minimum ? Reduction::Min : Reduction::Max;
  Selection selection = select(context, slice(target.layout, index), index.arrays);
  if (kind_of(target.dtype) != kComplex) return scatter(context, target, std::move(selection), same, what);

  // No device adds 16 bytes at once, so the parts are one more axis.
  if (same.array == nullptr) array = full(context, {}, same.scalar);
  const auto in_parts = [](const Array& complex) {
    Array parts = complex_part(complex, 0);
    parts.layout.shape.push_back(2);
    parts.layout.strides.push_back(1);
    return parts;
  };
  const Array parts = in_parts(target.viewed_as(selection.rest));
  selection.rest = parts.layout;
  selection.offsets = apply(context, Op::Multiply, {selection.offsets, whole(2)});
  selection.offset_range = {2 * selection.offset_range.begin, 2 * selection.offset_range.end - 1};
  scatter(context, parts, std::move(selection), in_parts(array), what);
}

}  // namespace

void assign_at(const Context& context, const Array& target, const Index& index, const Operand& values) {
  check_target(target);
  const Sliced sliced = slice(target.layout, index);
  Array array = values.array != nullptr ? as_dtype(context, *values.array, target.dtype) : Array();
  const Operand constant = array.buffer ? Scalar() : constant_of(context, values, target.dtype);
  if (index.is_one_mask()) {
    Array mask = index.arrays[0];
    if (index.entries.size() == 1 && mask.rank() == target.rank() && array.rank() > 1)
      throw InvalidArgument("a full mask takes at most one axis of values");
    if (index.entries.size() == 1 && array.buffer &&
        dispatch::assign_where_picked(context, target, mask, array))
      return;
    const std::size_t after = sliced.layout.rank() - sliced.first_axes[0] - mask.rank();
    if (array.rank() <= after && selects_densely(context, target, mask)) {
      for (std::size_t i = 0; i < after; ++i) mask.layout = with_new_axis(mask.layout, mask.rank());
      const Array part = target.viewed_as(sliced.layout);
      return apply_into(context, Op::Where, target.dtype, {{mask, array.buffer ? array : constant, part}},
                        part);
    }
  }
  Selection selection = select(context, sliced, index.arrays);
  if (selection.offsets.rank() == 0) throw Unsupported("no array in the index has an axis");
  while (array.rank() > selection.shape().size() && array.shape()[0] == 1)
    array.layout = without_axis(array.layout, 0);
  scatter(context, target, std::move(selection), array.buffer ? array : constant,
          {.is_unique = index.is_one_mask()});
}

void combine_at(const Context& context, Op op, const Array& target, const Index& index,
                const Operand& values) {
  check_target(target);
  const DType dtype = target.dtype;
  const DType loop = promote(dtype, values.dtype());
  const bool is_sum = op == Op::Add || op == Op::Subtract;
  if (dtype == DType::F16 || (kind_of(dtype) == kComplex && !is_sum) ||
      (dtype == DType::Bool && op == Op::Subtract))
    throw Unsupported("there is no such combination for this dtype");
  if (loop == dtype || can_narrow(op, dtype, loop, values))
    return combine(context, op, target, index, values, dtype);
  if (kind_of(loop) != kind_of(dtype) || !is_inexact(dtype)) throw Unsupported("each step would be cast");
  combine(context, op, target, index, values, loop);
}

Array bincount(const Context& context, const Array& integers, const Array* weights,
               std::int64_t least_length) {
  if (integers.rank() != 1 || least_length < 0 ||
      (weights != nullptr && weights->shape() != integers.shape()))
    throw InvalidArgument("bincount takes one axis of integers, as many weights, and a length");
  if (integers.size() == 0 || integers.dtype == DType::U64 ||
      (weights != nullptr && kind_of(weights->dtype) == kComplex))
    throw Unsupported("NumPy's versions differ on these");
  const Array positions = integers.dtype == DType::Bool ? as_dtype(context, integers, DType::I64) : integers;
  const std::int64_t length = extent_for(context, positions, least_length);
  check_shape({length});
  Array bins = full(as_part_of(context, integers.size()), c_layout({length}),
                    {{}, weights != nullptr ? DType::F64 : DType::I64});
  const Array amounts = weights != nullptr ? as_dtype(context, *weights, DType::F64) : Array();
  scatter(context, bins,
          select_along(context, bins.layout, 0, {as_dtype(context, positions, DType::I64), {0, length}}),
          weights != nullptr ? Operand(amounts) : Scalar::of(std::int64_t{1}),
          {.combination = Reduction::Sum});
  return bins;
}

}  // namespace omnum::array
