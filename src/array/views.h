// Other ways to see the same elements. Only a reshape may have to copy them.
#pragma once

#include <optional>
#include <span>

#include "array/array.h"
#include "array/geometry.h"

namespace omnum::array {

// One entry of an index. A basic index has none that is Advanced.
struct Subscript {
  enum Kind : std::uint8_t { Integer, Slice, NewAxis, Ellipsis, Advanced };

  Kind kind = Slice;
  // As in Python, with an omitted bound as the furthest int64 that way. An integer is `start`.
  std::int64_t start = 0;
  std::int64_t stop = INT64_MAX;
  std::int64_t step = 1;
};

Layout subscript(const Layout& layout, std::span<const Subscript> index);

Layout transposed(const Layout& layout);
Layout permuted(const Layout& layout, const Dims& axes);
Layout with_new_axis(Layout layout, std::size_t position);
Layout without_axis(Layout layout, std::size_t axis);

// In C order; one extent may be -1. Nothing if no strides give that shape.
std::optional<Layout> reshaped(const Layout& layout, Dims shape);
Array reshape(const Context& context, const Array& array, const Dims& shape);
// Contiguous, and so a view only of what was.
Array ravel(const Context& context, const Array& array);

// Part 0 or 1 of a complex array.
Array complex_part(const Array& array, int part);

// The first element.
Scalar item(const Array& array);

}  // namespace omnum::array
