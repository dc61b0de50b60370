// An index with arrays in it, resolved against the array that it selects from.
#pragma once

#include <vector>

#include "array/positions.h"
#include "array/views.h"

namespace omnum::array {

// Each entry of kind Advanced stands for the next array: integers, or a mask.
struct Index {
  std::span<const Subscript> entries;
  std::span<const Array> arrays;

  bool is_one_mask() const { return arrays.size() == 1 && arrays[0].dtype == DType::Bool; }
};

// What is left when the index's integers and slices have been applied.
struct Sliced {
  Layout layout;
  Dims first_axes;        // for each array, the first axis of `layout` that it indexes
  std::size_t place = 0;  // of the arrays' axes in the result
};
Sliced slice(const Layout& layout, const Index& index);

// The result has the axes of `rest`, with those of `offsets` put in at `place`. An element lies its offset
// past that of `rest`.
struct Selection {
  Array offsets;
  Range offset_range;  // It holds each offset.
  Layout rest;
  std::size_t place = 0;

  Dims shape() const;
  // Strides for the result's shape, from those for each part of it.
  Dims merged(const Dims& of_offsets, Dims of_rest) const;
};

// Throws InvalidArgument for a position that is out of range.
Selection select(const Context& context, const Sliced& sliced, std::span<const Array> arrays);
Selection select_along(const Context& context, const Layout& layout, std::size_t axis,
                       const Positions& positions);

// Moves each offset by its position times the stride.
void add_steps(const Context& context, Selection& selection, const Positions& positions, std::int64_t stride);

}  // namespace omnum::array
