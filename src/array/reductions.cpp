#include "array/reductions.h"

#include <bit>

#include "array/creation.h"
#include "array/elementwise.h"
#include "array/promotion.h"
#include "array/views.h"
#include "dispatch/shortcuts.h"
#include "eager/scalars.h"

namespace omnum::array {
namespace {

std::int64_t reduced_count(const Array& array, Axes axes) {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < array.rank(); ++axis)
    count *= has_axis(axes, axis) ? array.shape()[axis] : 1;
  return count;
}

Layout without_axes(Layout layout, Axes axes) {
  for (std::size_t axis = layout.rank(); axis-- > 0;) {
    if (has_axis(axes, axis)) layout = without_axis(std::move(layout), axis);
  }
  return layout;
}

Array with_kept_axes(Array result, Over over) {
  for (Axes left = over.keep_axes ? over.axes : 0; left != 0; left &= left - 1) {
    result.layout = with_new_axis(std::move(result.layout), std::countr_zero(left));
  }
  return result;
}

// The axes that are left keep their order in memory.
Layout result_layout(const Array& array, Axes axes) {
  if (axes == all_axes(array.rank())) return {};
  const Dims strides = broadcast_strides(array.layout, array.shape());
  Dims order;
  for (const std::int64_t axis : iteration_order(array.rank(), {{&strides}})) {
    if (!has_axis(axes, axis)) order.push_back(axis - std::popcount(axes & all_axes(axis)));
  }
  return dense_layout(without_axes(array.layout, axes).shape, order);
}

// NumPy divides in double precision and rounds again, which is one division wherever the count is exact.
Array divide_by_count(const Context& context, const Array& total, double count) {
  if (!(count > 0)) throw Unsupported("there is nothing to divide by");
  const bool is_exact = total.dtype == DType::F32 && static_cast<float>(count) == count;
  return as_dtype(context, apply(context, Op::Divide, {total, {Scalar::of(count), is_exact}}), total.dtype);
}

Array mean_in(const Context& context, const Array& array, Over over, DType dtype) {
  if (!is_inexact(dtype)) throw Unsupported("a mean in integers");
  const Array total = reduce(context, Reduction::Sum, array, over, dtype);
  return divide_by_count(context, total, static_cast<double>(reduced_count(array, over.axes)));
}

Array squared_length(const Context& context, const Array& array) {
  if (kind_of(array.dtype) != kComplex) return apply(context, Op::Square, {array});
  return apply(
      context, Op::Add,
      {squared_length(context, complex_part(array, 0)), squared_length(context, complex_part(array, 1))});
}

// `any` is decided by a true element, and `all` by a false one.
Array test(const Context& context, const Array& array, Over over, bool decisive) {
  if (over.axes == all_axes(array.rank())) {
    if (const std::optional<bool> found = dispatch::shortcuts::contains(context, array, decisive))
      return with_kept_axes(full(context, {}, Scalar::of(*found == decisive)), over);
  }
  if (array.size() == 0)
    return reduce(context, decisive ? Reduction::Sum : Reduction::Product, array, over, DType::Bool);
  return reduce(context, decisive ? Reduction::Max : Reduction::Min, array, over, DType::Bool);
}

}  // namespace

DType reduction_dtype(Reduction reduction, DType dtype) {
  if (is_inexact(dtype) || reduction == Reduction::Min || reduction == Reduction::Max) return dtype;
  return is_unsigned(dtype) ? DType::U64 : DType::I64;
}

Array reduce(const Context& context, Reduction reduction, const Array& array, Over over,
             std::optional<DType> dtype) {
  const DType result = dtype.value_or(reduction_dtype(reduction, array.dtype));
  const std::int64_t count = reduced_count(array, over.axes);
  const Layout layout = result_layout(array, over.axes);
  const bool is_sum = reduction == Reduction::Sum;
  if (count == 0 && !is_sum && reduction != Reduction::Product)
    throw InvalidArgument("no elements have a least or a greatest");
  if (array.size() == 0)
    return with_kept_axes(full(context, layout, eager::convert(Scalar::of(!is_sum), result)), over);
  if (result == DType::Bool && (reduction == Reduction::Min || reduction == Reduction::Max)) {
    if (std::optional<Array> found =
            dispatch::shortcuts::reduce_mask(context, reduction, array, over.axes, layout))
      return with_kept_axes(std::move(*found), over);
  }
  if (count > 1)
    return with_kept_axes(dispatch::reduce(context, reduction, result, array, over.axes, layout), over);
  // A sum starts from +0, so it is never -0.
  const std::array<dispatch::Source, 2> sources{
      {{&array, without_axes(array.layout, over.axes).strides, {}}, {nullptr, {}, {{}, result}}}};
  const Op op = is_sum ? Op::Add : Op::Cast;
  return with_kept_axes(
      dispatch::compute(context, {op, result, "reduce"}, std::span(sources).first(info(op).arity), layout),
      over);
}

Array search(const Context& context, Reduction reduction, const Array& array, Over over) {
  if (over.axes == all_axes(array.rank())) {
    if (std::optional<Array> result = dispatch::shortcuts::search(context, reduction, array))
      return with_kept_axes(std::move(*result), over);
  }
  if (std::popcount(over.axes) > 1)
    return with_kept_axes(search(context, reduction, reshape(context, array, {-1}), {1}), over);
  const std::int64_t count = reduced_count(array, over.axes);
  if (count == 0) throw InvalidArgument("no elements have a least or a greatest");
  const Layout layout = c_layout(without_axes(array.layout, over.axes).shape);
  if (count == 1 || layout.size() == 0) return with_kept_axes(full(context, layout, {{}, DType::I64}), over);
  if (std::optional<Array> found =
          dispatch::shortcuts::reduce_mask(context, reduction, array, over.axes, layout))
    return with_kept_axes(std::move(*found), over);
  return with_kept_axes(dispatch::reduce(context, reduction, array.dtype, array, over.axes, layout), over);
}

Array any(const Context& context, const Array& array, Over over) { return test(context, array, over, true); }

Array all(const Context& context, const Array& array, Over over) { return test(context, array, over, false); }

Array count_nonzero(const Context& context, const Array& array, Over over) {
  return reduce(context, Reduction::Sum, as_dtype(context, array, DType::Bool), over);
}

Array mean(const Context& context, const Array& array, Over over, std::optional<DType> dtype) {
  if (dtype) return mean_in(context, array, over, *dtype);
  if (array.dtype == DType::F16)
    return as_dtype(context, mean_in(context, array, over, DType::F32), DType::F16);
  return mean_in(context, array, over, is_inexact(array.dtype) ? array.dtype : DType::F64);
}

Array variance(const Context& context, const Array& array, Over over, double ddof,
               std::optional<DType> dtype) {
  const double freedom = static_cast<double>(reduced_count(array, over.axes)) - ddof;
  const Array centre = mean_in(context, array, {over.axes, true},
                               dtype.value_or(is_inexact(array.dtype) ? array.dtype : DType::F64));
  const Array squares = squared_length(context, apply(context, Op::Subtract, {array, centre}));
  return divide_by_count(context, reduce(context, Reduction::Sum, squares, over, dtype), freedom);
}

}  // namespace omnum::array
