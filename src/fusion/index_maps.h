// Following an access through an operation, to the access of the operation's input. It is pure geometry.
#pragma once

#include <optional>
#include <variant>

#include "graph/operation.h"

namespace omnum::fusion {

// Where to cut a loop, so that each side reads a single piece of an array.
struct Cut {
  std::size_t axis;
  std::int64_t position;
};

// A loop of `extents` reads a dense result through `access`.
struct Read {
  const Access& access;
  const Dims& extents;
};

// `input` leads from the indices of `dense` to an input's elements. These give the access from the loop's indices to
// those elements, or nothing if it would not be affine, as after a `ravel`.
std::optional<Access> follow(const Read& read, const Layout& dense, const Access& input);
std::optional<Access> follow_roll(const Read& read, const Layout& dense, const Dims& shifts,
                                  const Access& input);
// `input` covers only `box`, within which the loop must stay.
std::optional<Access> follow_box(const Read& read, const Layout& dense, const Box& box, const Access& input);

enum class Side : std::uint8_t { Inside, Outside, Unknown };

// Tells whether the loop stays inside the box or outside it, or else where to cut it to come nearer to that.
std::variant<Side, Cut> side_of(const Read& read, const Layout& dense, const Box& box);

// The index in `dense` of one element.
Dims index_of_element(std::int64_t element, const Layout& dense);

// A view's elements, as a box in a dense array that spans the buffer.
struct Frame {
  Layout dense;
  Box box;
  // Strides along the view's axes, as strides along the frame's.
  Access access_in_box(const Layout& view, const Access& along_view) const;
};
// Nothing if they make no box, as when the view runs backwards.
std::optional<Frame> frame_of(const Layout& view, std::int64_t buffer_elements);

}  // namespace omnum::fusion
