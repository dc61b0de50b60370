#include "array/selection.h"

#include <algorithm>

#include "array/elementwise.h"
#include "ir/error.h"

namespace omnum::array {
namespace {

std::size_t axes_used(const Array& array) { return array.dtype == DType::Bool ? array.rank() : 1; }

Layout part_of(const Layout& layout, std::size_t first, std::size_t count) {
  Layout part;
  for (std::size_t axis = first; axis < first + count; ++axis) {
    part.shape.push_back(layout.shape[axis]);
    part.strides.push_back(layout.strides[axis]);
  }
  return part;
}

void add_mask(const Context& context, Selection& selection, const Array& mask, const Layout& part) {
  const Picked picked(context, mask);
  const auto range = [](std::int64_t extent) { return Range{0, std::max<std::int64_t>(extent, 1)}; };
  if (const std::optional<Layout> flat = reshaped(part, {part.size()}))
    return add_steps(context, selection, {picked.flat_positions(), range(part.size())}, flat->strides[0]);
  const std::vector<Array> positions = picked.positions();
  for (std::size_t axis = 0; axis < part.rank(); ++axis)
    add_steps(context, selection, {positions[axis], range(part.shape[axis])}, part.strides[axis]);
}

}  // namespace

Sliced slice(const Layout& layout, const Index& index) {
  std::size_t used = 0;
  for (const Array& array : index.arrays) used += axes_used(array);
  for (const Subscript& entry : index.entries)
    used += entry.kind == Subscript::Integer || entry.kind == Subscript::Slice ? 1 : 0;
  if (used >= kMaxRank) throw Unsupported("NumPy has a limit of its own here");
  if (used > layout.rank()) throw InvalidArgument("too many indices for shape " + to_string(layout.shape));

  // Beside arrays, integers count as arrays. If they are not all neighbours, their axes come first.
  SmallVector<Subscript, 4> basic;
  Sliced sliced;
  std::size_t axis = 0;
  int groups = 0;
  bool was_advanced = false;
  for (const Subscript& entry : index.entries) {
    const bool is_advanced = entry.kind == Subscript::Advanced || entry.kind == Subscript::Integer;
    if (!std::exchange(was_advanced, is_advanced) && is_advanced) sliced.place = ++groups == 1 ? axis : 0;
    if (entry.kind == Subscript::Advanced) {
      const std::size_t count = axes_used(index.arrays[sliced.first_axes.size()]);
      sliced.first_axes.push_back(static_cast<std::int64_t>(std::exchange(axis, axis + count)));
      for (std::size_t i = 0; i < count; ++i) basic.push_back({});
    } else {
      basic.push_back(entry);
      if (entry.kind != Subscript::Integer)
        axis += entry.kind == Subscript::Ellipsis ? layout.rank() - used : 1;
    }
  }
  sliced.layout = subscript(layout, {basic.data(), basic.size()});
  for (std::size_t i = 0; const Array& array : index.arrays) {
    const std::size_t first = sliced.first_axes[i++];
    if (array.dtype != DType::Bool) continue;
    if (array.rank() == 0) throw Unsupported("a mask has no axes");
    if (part_of(sliced.layout, first, array.rank()).shape != array.shape())
      throw InvalidArgument("a mask of shape " + to_string(array.shape()) + " does not fit " +
                            to_string(layout.shape));
  }
  return sliced;
}

Dims Selection::shape() const {
  Dims all = merged(offsets.shape(), rest.shape);
  check_shape(all);
  return all;
}

Dims Selection::merged(const Dims& of_offsets, Dims of_rest) const {
  for (std::size_t i = 0; i < of_offsets.size(); ++i) of_rest.insert(place + i, of_offsets[i]);
  return of_rest;
}

void add_steps(const Context& context, Selection& selection, const Positions& positions,
               std::int64_t stride) {
  const auto [least, greatest] =
      std::minmax({positions.range.begin * stride, (positions.range.end - 1) * stride});
  Array steps =
      stride == 1 ? positions.array : apply(context, Op::Multiply, {positions.array, whole(stride)});
  if (!selection.offsets.buffer) {
    selection.offsets = std::move(steps);
    selection.offset_range = {least, greatest + 1};
    return;
  }
  selection.offsets = apply(context, Op::Add, {selection.offsets, steps});
  selection.offset_range = {selection.offset_range.begin + least, selection.offset_range.end + greatest};
}

Selection select(const Context& context, const Sliced& sliced, std::span<const Array> arrays) {
  Selection selection{.rest = sliced.layout, .place = sliced.place};
  const Context inner = as_part_of(context, std::ranges::max(arrays, {}, &Array::size).size());
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const Layout part = part_of(sliced.layout, sliced.first_axes[i], axes_used(arrays[i]));
    if (arrays[i].dtype == DType::Bool) {
      add_mask(context, selection, arrays[i], part);
    } else {
      add_steps(inner, selection, checked_positions(inner, arrays[i], part.shape[0]), part.strides[0]);
    }
  }
  for (std::size_t i = arrays.size(); i-- > 0;) {
    for (std::size_t left = axes_used(arrays[i]); left > 0; --left)
      selection.rest = without_axis(std::move(selection.rest), sliced.first_axes[i]);
  }
  return selection;
}

Selection select_along(const Context& context, const Layout& layout, std::size_t axis,
                       const Positions& positions) {
  Selection selection{.rest = without_axis(layout, axis), .place = axis};
  add_steps(context, selection, positions, layout.strides[axis]);
  return selection;
}

}  // namespace omnum::array
