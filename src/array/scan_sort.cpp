#include "array/scan_sort.h"

#include "array/elementwise.h"
#include "array/reductions.h"
#include "graph/range_analysis.h"
#include "ir/error.h"

namespace omnum::array {
namespace {

// The array itself, if its elements lie as in the dense layout.
Array laid_out(const Context& context, const Array& array, DType dtype, const Layout& layout) {
  if (array.dtype == dtype &&
      same_elements(array.layout, {array.layout.offset, layout.shape, layout.strides}))
    return array;
  const dispatch::Source only{&array, array.layout.strides, {}};
  return dispatch::compute(context, {Op::Cast, dtype, "cast"}, {&only, 1}, layout);
}

}  // namespace

Array scan(const Context& context, Reduction reduction, const Array& array, std::int64_t axis,
           std::optional<DType> dtype) {
  const std::size_t along = checked_axis(axis, array.rank());
  const DType result = dtype.value_or(reduction_dtype(reduction, array.dtype));
  if (result == DType::F16) throw Unsupported("each step of a float16 scan would be rounded");
  const Dims strides = broadcast_strides(array.layout, array.shape());
  const Layout layout = dense_layout(array.shape(), iteration_order(array.rank(), {{&strides}}));
  Scan what{reduction, 1, array.shape()[along], 1};
  if (array.size() > 0) {
    what.inner = what.length == 1 ? array.size() : layout.strides[along];
    what.outer = array.size() / what.length / what.inner;
  }
  return dispatch::run(context, {what}, {laid_out(context, array, result, layout)}, result, layout);
}

Array sort(const Context& context, const Array& array, std::int64_t axis, Sort how) {
  const std::size_t along = checked_axis(axis, array.rank());
  if (array.dtype == DType::F16) {
    how.places = {};
    const Array sorted = sort(context, as_dtype(context, array, DType::F32), axis, how);
    return how.gives_positions ? sorted : as_dtype(context, sorted, DType::F16);
  }
  Dims order;
  for (const std::int64_t other : axes_by_stride(array.layout)) {
    if (std::cmp_not_equal(other, along)) order.push_back(other);
  }
  order.push_back(static_cast<std::int64_t>(along));
  const Layout layout = dense_layout(array.shape(), order);
  how.length = array.shape()[along];
  how.rows = how.length == 0 ? 0 : array.size() / how.length;
  Array result = dispatch::run(context, {how}, {laid_out(context, array, array.dtype, layout)},
                               how.gives_positions ? DType::I64 : array.dtype, layout);
  if (how.gives_positions && how.length > 0) declare_range(result, {0, how.length - 1});
  return result;
}

}  // namespace omnum::array
