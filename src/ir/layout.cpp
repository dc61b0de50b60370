#include "ir/layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace omnum {
namespace {

// The same elements by positive strides, outermost first, without the axes that don't move.
Layout ascending(const Layout& layout) {
  Layout result{reach(layout).begin, {}, {}};
  for (const std::int64_t axis : axes_by_stride(layout)) {
    if (layout.shape[axis] == 1 || layout.strides[axis] == 0) continue;
    result.shape.push_back(layout.shape[axis]);
    result.strides.push_back(std::abs(layout.strides[axis]));
  }
  return result;
}

// Where within one `period` the elements lie, if they never straddle a multiple of it from `origin`.
std::optional<Range> phase(const Layout& ascending, std::int64_t origin, std::int64_t period) {
  const std::int64_t first = ((ascending.offset - origin) % period + period) % period;
  std::int64_t last = first;
  for (std::size_t axis = 0; axis < ascending.rank(); ++axis) {
    last += ascending.strides[axis] % period * (ascending.shape[axis] - 1);
  }
  if (last >= period) return std::nullopt;
  return Range{first, last + 1};
}

bool contiguous_along(const Layout& layout, bool last_is_fastest) {
  if (layout.size() == 0) return true;
  std::int64_t expected = 1;
  for (std::size_t i = 0; i < layout.rank(); ++i) {
    const std::size_t axis = last_is_fastest ? layout.rank() - 1 - i : i;
    if (layout.shape[axis] != 1 && layout.strides[axis] != expected) return false;
    expected *= layout.shape[axis];
  }
  return true;
}

Dims identity_order(std::size_t rank) {
  Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

}  // namespace

std::string to_string(const Dims& shape) {
  std::string text = "(";
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    text += (axis > 0 ? ", " : "") + std::to_string(shape[axis]);
  }
  return text + (shape.size() == 1 ? ",)" : ")");
}

Layout dense_layout(const Dims& shape, const Dims& order) {
  Layout layout{0, shape, Dims(shape.size())};
  std::int64_t stride = product(shape) == 0 ? 0 : 1;  // NumPy gives a new empty array zero strides.
  for (std::size_t i = order.size(); i-- > 0;) {
    layout.strides[order[i]] = stride;
    stride *= shape[order[i]];
  }
  return layout;
}

Layout c_layout(const Dims& shape) { return dense_layout(shape, identity_order(shape.size())); }

Layout f_layout(const Dims& shape) {
  Dims order = identity_order(shape.size());
  std::reverse(order.begin(), order.end());
  return dense_layout(shape, order);
}

bool is_c_contiguous(const Layout& layout) { return contiguous_along(layout, true); }
bool is_f_contiguous(const Layout& layout) { return contiguous_along(layout, false); }

Dims axes_by_stride(const Layout& layout) {
  Dims order = identity_order(layout.rank());
  const auto stride = [&](std::size_t i) { return std::abs(layout.strides[order[i]]); };
  for (std::size_t i = 1; i < order.size(); ++i) {
    for (std::size_t j = i; j > 0 && stride(j - 1) < stride(j); --j) std::swap(order[j - 1], order[j]);
  }
  return order;
}

Range reach(const Layout& layout) {
  Range range{layout.offset, layout.offset + 1};
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] == 0) return {layout.offset, layout.offset};
    const std::int64_t span = layout.strides[axis] * (layout.shape[axis] - 1);
    (span < 0 ? range.begin : range.end) += span;
  }
  return range;
}

bool is_nested(const Layout& layout) {
  if (layout.rank() == 1) return layout.strides[0] != 0 || layout.shape[0] <= 1;
  if (layout.size() == 0) return true;
  const Dims order = axes_by_stride(layout);
  std::int64_t span = 1;
  for (std::size_t i = order.size(); i-- > 0;) {
    const std::int64_t extent = layout.shape[order[i]];
    const std::int64_t stride = std::abs(layout.strides[order[i]]);
    if (extent > 1 && stride < span) return false;
    span += stride * (extent - 1);
  }
  return true;
}

bool covers(const Layout& layout, std::int64_t count) {
  if (layout.size() != count) return false;
  const Range range = reach(layout);
  return range.begin == 0 && range.end == count && is_nested(layout);
}

bool same_elements(const Layout& a, const Layout& b) {
  if (a.offset != b.offset || a.shape != b.shape) return false;
  for (std::size_t axis = 0; axis < a.rank(); ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

bool may_overlap(const Layout& a, const Layout& b) {
  if (a.size() == 0 || b.size() == 0 || !reach(a).intersects(reach(b))) return false;
  // Columns of a matrix, and odd against even elements, interleave: modulo some stride they are apart.
  const Layout first = ascending(a);
  const Layout second = ascending(b);
  return std::ranges::none_of(first.strides, [&](std::int64_t period) {
    const auto here = phase(first, first.offset, period);
    const auto there = phase(second, first.offset, period);
    return here && there && !here->intersects(*there);
  });
}

std::vector<Layout> complement(const Layout& layout, std::int64_t count) {
  const Layout sorted = ascending(layout);
  std::vector<Layout> gaps;
  const auto add = [&](Layout starts, std::int64_t length) {
    if (length == 0) return;
    starts.shape.push_back(length);
    starts.strides.push_back(1);
    gaps.push_back(std::move(starts));
  };
  std::int64_t span = 1;
  for (std::size_t axis = sorted.rank(); axis-- > 0;) {
    // Along this axis, a gap follows each block but the last.
    Layout starts = sorted;
    starts.offset += span;
    starts.shape.resize(axis + 1);
    starts.strides.resize(axis + 1);
    --starts.shape[axis];
    add(starts, sorted.strides[axis] - span);
    span += sorted.strides[axis] * (sorted.shape[axis] - 1);
  }
  add({0, {}, {}}, sorted.offset);
  add({sorted.offset + span, {}, {}}, count - sorted.offset - span);
  return gaps;
}

std::optional<std::vector<Layout>> indices_into(const Layout& view, const Layout& dense) {
  std::vector<Layout> indices(dense.rank(), Layout{0, view.shape, Dims(view.rank())});
  for (std::size_t axis = 0; axis < dense.rank(); ++axis) {
    if (dense.shape[axis] == 1) continue;
    const auto digit = [&](std::int64_t element) {
      return element / dense.strides[axis] % dense.shape[axis];
    };
    Layout& index = indices[axis];
    index.offset = digit(view.offset);
    for (std::size_t k = 0; k < view.rank(); ++k) {
      if (view.shape[k] > 1) index.strides[k] = digit(view.offset + view.strides[k]) - index.offset;
    }
    // The first step along each axis stands for all, unless an index leaves its range and would carry.
    const Range range = reach(index);
    if (range.begin < 0 || range.end > dense.shape[axis]) return std::nullopt;
  }
  return indices;
}

}  // namespace omnum
