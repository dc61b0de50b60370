#include "array/views.h"

#include <algorithm>

#include "array/elementwise.h"

namespace omnum::array {
namespace {

void add_axis(Layout& layout, std::int64_t extent, std::int64_t stride) {
  layout.shape.push_back(extent);
  layout.strides.push_back(stride);
}

void add_slice(Layout& layout, const Subscript& slice, std::int64_t extent, std::int64_t stride) {
  if (slice.step == 0) throw InvalidArgument("a slice's step can't be zero");
  const std::int64_t backwards = slice.step < 0 ? 1 : 0;
  const auto bound = [&](std::int64_t i) {
    return std::clamp(i < 0 ? i + extent : i, -backwards, extent - backwards);
  };
  const std::int64_t start = bound(slice.start);
  const std::int64_t span = backwards != 0 ? start - bound(slice.stop) : bound(slice.stop) - start;
  if (span <= 0) return add_axis(layout, 0, stride);
  const std::int64_t step = std::clamp(slice.step, -extent, extent);
  layout.offset += start * stride;
  add_axis(layout, step == 1 ? span : (span - 1) / std::abs(step) + 1, step * stride);
}

void resolve_unknown_extent(Dims& shape, std::int64_t size) {
  auto* const unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) *unknown = 1;
  check_shape(shape);
  const std::int64_t known = product(shape);
  if (unknown != shape.end() && known != 0) *unknown = size / known;
  if (product(shape) != size || (unknown != shape.end() && known == 0)) {
    throw InvalidArgument(std::to_string(size) + " elements can't have shape " + to_string(shape));
  }
}

}  // namespace

Layout subscript(const Layout& layout, std::span<const Subscript> index) {
  const auto count = [&](Subscript::Kind kind) {
    return static_cast<std::size_t>(std::ranges::count(index, kind, &Subscript::kind));
  };
  const std::size_t used = count(Subscript::Integer) + count(Subscript::Slice);
  if (used > layout.rank() || count(Subscript::Ellipsis) > 1) {
    throw InvalidArgument("too many indices for shape " + to_string(layout.shape));
  }
  Layout result{layout.offset, {}, {}};
  std::size_t axis = 0;
  const auto keep_until = [&](std::size_t end) {
    for (; axis < end; ++axis) add_axis(result, layout.shape[axis], layout.strides[axis]);
  };
  for (const Subscript& entry : index) {
    if (entry.kind == Subscript::NewAxis) {
      add_axis(result, 1, 0);
    } else if (entry.kind == Subscript::Ellipsis) {
      keep_until(axis + layout.rank() - used);
    } else if (entry.kind == Subscript::Slice) {
      add_slice(result, entry, layout.shape[axis], layout.strides[axis]);
      ++axis;
    } else {
      const std::int64_t extent = layout.shape[axis];
      if (entry.start < -extent || entry.start >= extent) {
        throw InvalidArgument("index " + std::to_string(entry.start) + " is out of bounds for size " +
                              std::to_string(extent));
      }
      result.offset += (entry.start < 0 ? entry.start + extent : entry.start) * layout.strides[axis++];
    }
  }
  keep_until(layout.rank());
  if (result.rank() > kMaxRank) check_shape(result.shape);
  return result;
}

Layout transposed(const Layout& layout) {
  Layout result = layout;
  std::ranges::reverse(result.shape);
  std::ranges::reverse(result.strides);
  return result;
}

Layout permuted(const Layout& layout, const Dims& axes) {
  Layout result{layout.offset, {}, {}};
  Axes seen = 0;
  for (const std::int64_t given : axes) {
    const std::size_t axis = checked_axis(given, layout.rank());
    seen |= axis_bit(axis);
    add_axis(result, layout.shape[axis], layout.strides[axis]);
  }
  if (axes.size() != layout.rank() || seen != all_axes(layout.rank())) {
    throw InvalidArgument(to_string(axes) + " is no order of " + std::to_string(layout.rank()) + " axes");
  }
  return result;
}

Layout with_new_axis(Layout layout, std::size_t position) {
  layout.strides.insert(position,
                        position < layout.rank() ? layout.strides[position] * layout.shape[position] : 1);
  layout.shape.insert(position, 1);
  return layout;
}

Layout without_axis(Layout layout, std::size_t axis) {
  layout.shape.erase(axis);
  layout.strides.erase(axis);
  return layout;
}

std::optional<Layout> reshaped(const Layout& layout, Dims shape) {
  resolve_unknown_extent(shape, layout.size());
  if (shape == layout.shape) return layout;
  Layout result{layout.offset, shape, Dims(shape.size())};
  // From the inside out, the new axes use up runs of evenly spaced elements.
  std::size_t old = layout.size() == 0 ? 0 : layout.rank();
  std::int64_t left = 1;
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t extent = std::max<std::int64_t>(shape[axis], 1);
    while (left % extent != 0 && old > 0) {
      if (layout.shape[--old] == 1) continue;
      if (left == 1) stride = layout.strides[old];
      if (layout.strides[old] != stride * left) return std::nullopt;
      left *= layout.shape[old];
    }
    result.strides[axis] = stride;
    stride *= extent;
    left /= extent;
  }
  return result;
}

Array reshape(const Context& context, const Array& array, const Dims& shape) {
  if (std::optional<Layout> layout = reshaped(array.layout, shape))
    return array.viewed_as(std::move(*layout));
  return reshape(context, copy(context, array, array.dtype, Order::C), shape);
}

Array ravel(const Context& context, const Array& array) {
  if (!is_c_contiguous(array.layout)) return ravel(context, copy(context, array, array.dtype, Order::C));
  return array.viewed_as({array.layout.offset, {array.size()}, {1}});
}

Array complex_part(const Array& array, int part) {
  Array result = array;
  result.dtype = real_of(array.dtype);
  result.layout.offset = 2 * array.layout.offset + part;
  for (std::int64_t& stride : result.layout.strides) stride *= 2;
  return result;
}

Scalar item(const Array& array) {
  return execute::read_element(*array.buffer, array.dtype, array.layout.offset);
}

}  // namespace omnum::array
