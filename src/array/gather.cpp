#include "array/gather.h"

#include "array/geometry.h"
#include "array/joining.h"
#include "dispatch/shortcuts.h"
#include "ir/error.h"

namespace omnum::array {
namespace {

// A mask that picks less than this share is quicker by its positions than by making the array dense.
constexpr std::int64_t kSparse = 8;

// The arrays' axes are outermost in memory, wherever they are in the shape. They are in C order unless
// each position selects a single element.
Layout numpy_layout(const Selection& selection, std::span<const Array> arrays) {
  const Dims shape = selection.shape();
  if (shape.size() < 2) return c_layout(shape);
  const Dims& picks = selection.offsets.shape();
  std::vector<Dims> strides;
  strides.reserve(arrays.size());
  SmallVector<const Dims*, 4> voters;
  for (const Array& array : arrays) {
    if (array.dtype != DType::Bool && selection.rest.size() == 1)
      voters.push_back(&strides.emplace_back(broadcast_strides(array.layout, picks)));
  }
  Dims order = iteration_order(picks.size(), {voters.data(), voters.size()});
  const auto place = static_cast<std::int64_t>(selection.place);
  for (std::int64_t& axis : order) axis += place;
  for (const std::int64_t axis : axes_by_stride(selection.rest))
    order.push_back(axis < place ? axis : axis + std::ssize(picks));
  return dense_layout(shape, order);
}

Array look_up(const Context& context, const Array& array, const Selection& selection, const Layout& layout) {
  const Layout& picks = selection.offsets.layout;
  const Layout& rest = selection.rest;
  return dispatch::look_up(
      context,
      selection.offsets.viewed_as(
          {picks.offset, layout.shape, selection.merged(picks.strides, Dims(rest.rank()))}),
      array.viewed_as({rest.offset, layout.shape, selection.merged(Dims(picks.rank()), rest.strides)}),
      selection.offset_range, layout);
}

}  // namespace

Array gather(const Context& context, const Array& array, const Index& index) {
  if (index.entries.size() == 1) {
    if (std::optional<Array> result = dispatch::shortcuts::gather(context, array, index.arrays[0]))
      return std::move(*result);
  }
  const Sliced sliced = slice(array.layout, index);
  if (index.is_one_mask() && index.arrays[0].rank() == sliced.layout.rank()) {
    const Picked picked(context, index.arrays[0]);
    const std::optional<Layout> flat = reshaped(sliced.layout, {sliced.layout.size()});
    if (is_c_contiguous(sliced.layout) || !flat || picked.count() * kSparse >= flat->size())
      return picked.elements_of(array.viewed_as(sliced.layout));
    return look_up(context, array,
                   select_along(context, *flat, 0, {picked.flat_positions(), {0, flat->size()}}),
                   c_layout({picked.count()}));
  }
  const Selection selection = select(context, sliced, index.arrays);
  // NumPy takes such arrays for integers.
  if (selection.offsets.rank() == 0) throw Unsupported("no array in the index has an axis");
  return look_up(context, array, selection, numpy_layout(selection, index.arrays));
}

Array take(const Context& context, const Array& array, const Array& integers, std::int64_t axis,
           Outside outside) {
  const std::size_t along = checked_axis(axis, array.rank());
  const Selection selection = select_along(
      context, array.layout, along, checked_positions(context, integers, array.shape()[along], outside));
  return look_up(context, array, selection, c_layout(selection.shape()));
}

std::vector<Array> nonzero(const Context& context, const Array& array) {
  if (array.rank() == 0) throw InvalidArgument("an array with no axes has no positions");
  std::vector<Array> all = Picked(context, array).positions();
  if (all.size() == 1) return all;
  const Array matrix = stack(context, all, 1);
  for (std::int64_t axis = 0; Array& column : all)
    column = matrix.viewed_as({axis++, column.shape(), {std::ssize(all)}});
  return all;
}

}  // namespace omnum::array
