// Where the elements of an array lie in its buffer, and the geometry of that.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/small_vector.h"

namespace omnum {

using Dims = SmallVector<std::int64_t, 4>;

// A set of axes. NumPy has at most 64.
using Axes = std::uint64_t;
inline constexpr std::size_t kMaxRank = 64;
constexpr Axes axis_bit(std::size_t axis) { return Axes{1} << axis % kMaxRank; }
constexpr bool has_axis(Axes axes, std::size_t axis) { return (axes & axis_bit(axis)) != 0; }
constexpr Axes all_axes(std::size_t rank) { return rank >= kMaxRank ? ~Axes{0} : axis_bit(rank) - 1; }

inline std::int64_t product(const Dims& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return count;
}

using Wide = unsigned __int128;

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

// Half open.
struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  bool intersects(const Range& other) const { return begin < other.end && other.begin < end; }
  bool operator==(const Range&) const = default;
};

// The offset and the strides count elements.
struct Layout {
  std::int64_t offset = 0;
  Dims shape;
  Dims strides;

  std::size_t rank() const { return shape.size(); }
  std::int64_t size() const { return product(shape); }
  bool operator==(const Layout&) const = default;
};

std::string to_string(const Dims& shape);

// A layout without gaps. `order` lists the axes from the outermost in memory to the innermost.
Layout dense_layout(const Dims& shape, const Dims& order);
Layout c_layout(const Dims& shape);
Layout f_layout(const Dims& shape);

bool is_c_contiguous(const Layout& layout);
bool is_f_contiguous(const Layout& layout);

// The axes by falling absolute stride; equal ones keep their order.
Dims axes_by_stride(const Layout& layout);

// From the lowest element to past the highest.
Range reach(const Layout& layout);

// True if each axis steps over all that the smaller ones span, so that no element is named twice.
bool is_nested(const Layout& layout);

// True if the layout names each of the elements 0 to `count` once.
bool covers(const Layout& layout, std::int64_t count);

// True if equal indices name equal elements.
bool same_elements(const Layout& a, const Layout& b);

// False only if no element is in both.
bool may_overlap(const Layout& a, const Layout& b);

// The elements 0 to `count` that a nested layout leaves out.
std::vector<Layout> complement(const Layout& layout, std::int64_t count);

// Reads `view`, whose elements are those of `dense`, as indices: for each axis of `dense`, that axis's
// index as a layout over `view.shape`. Nothing if some index would not be affine, as after a `ravel`.
std::optional<std::vector<Layout>> indices_into(const Layout& view, const Layout& dense);

}  // namespace omnum
