#include "fusion/index_maps.h"

#include <algorithm>
#include <cstdlib>

namespace omnum::fusion {
namespace {

// Two rolls along each of three axes make 27 affine pieces.
constexpr std::size_t kMaxPieces = 64;

// What following one affine piece of a read comes to.
using Outcome = std::variant<std::monostate, Access, Cut>;
using Indices = std::vector<Layout>;

// If the input's strides are the result's own times a factor, they survive any reshape of the result.
std::optional<std::int64_t> common_factor(const Layout& dense, const Access& input) {
  std::optional<std::int64_t> factor;
  for (std::size_t axis = 0; axis < dense.rank(); ++axis) {
    if (dense.shape[axis] == 1) continue;
    if (!factor) factor = input.strides[axis] / dense.strides[axis];
    if (input.strides[axis] != *factor * dense.strides[axis]) return std::nullopt;
  }
  return factor.value_or(0);
}

Access at_indices(const Indices& indices, std::size_t rank, const Access& input) {
  Access access{input.offset, Dims(rank)};
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    access.offset += indices[axis].offset * input.strides[axis];
    for (std::size_t k = 0; k < rank; ++k)
      access.strides[k] += indices[axis].strides[k] * input.strides[axis];
  }
  return access;
}

// Where an index that starts in `range` leaves it, if it follows a single axis of the loop.
std::optional<Cut> cut_on_leaving(const Layout& index, Range range) {
  const auto moves = [](std::int64_t stride) { return stride != 0; };
  if (std::ranges::count_if(index.strides, moves) != 1) return std::nullopt;
  const auto axis =
      static_cast<std::size_t>(std::ranges::find_if(index.strides, moves) - index.strides.begin());
  const std::int64_t stride = index.strides[axis];
  const std::int64_t room = stride > 0 ? range.end - 1 - index.offset : index.offset - range.begin;
  return Cut{axis, room / std::abs(stride) + 1};
}

// Of the three ranges into which `inside` splits an axis, the one that holds `index`.
Range stretch_at(std::int64_t index, Range inside) {
  if (index < inside.begin) return {0, inside.begin};
  return index < inside.end ? inside : Range{inside.end, INT64_MAX};
}

bool stays_in(const Layout& index, Range range) {
  const Range wanted = reach(index);
  return wanted.begin >= range.begin && wanted.end <= range.end;
}

// One wrapped access that is each of `followed` on its piece of the grid, if there is one.
std::optional<Access> join(const std::vector<AffinePiece>& pieces, const std::vector<Access>& followed) {
  const std::size_t rank = pieces[0].start.size();
  Access whole{followed[0].offset, Dims(rank)};
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (pieces[i].layout.shape[axis] > 1) whole.strides[axis] = followed[i].strides[axis];
    }
  }
  for (std::size_t i = 1; i < pieces.size(); ++i) {
    const Dims& start = pieces[i].start;
    const auto is_moved = [](std::int64_t index) { return index != 0; };
    if (std::ranges::count_if(start, is_moved) != 1) continue;
    const auto axis = static_cast<std::size_t>(std::ranges::find_if(start, is_moved) - start.begin());
    if (whole.strides[axis] == 0 && start[axis] == 1) whole.strides[axis] = followed[i].offset - whole.offset;
    if (const std::int64_t by = followed[i].offset - element_at(whole, start); by != 0) {
      if (whole.strides[axis] == 0) return std::nullopt;
      whole.wraps.push_back({axis, start[axis], by});
    }
  }
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const Dims& shape = pieces[i].layout.shape;
    if (!same_elements({element_at(whole, pieces[i].start), shape, whole.strides},
                       {followed[i].offset, shape, followed[i].strides}))
      return std::nullopt;
  }
  return whole;
}

// Follows each affine piece of the read. A cut of a piece becomes a wrap of the result.
template <class Follow> std::optional<Access> follow_pieces(const Read& read, const Follow& follow_piece) {
  for (Access grid = read.access;;) {
    const std::vector<AffinePiece> pieces = affine_pieces(grid, read.extents);
    if (pieces.size() > kMaxPieces) return std::nullopt;
    std::vector<Access> followed;
    for (const AffinePiece& piece : pieces) {
      Outcome outcome = follow_piece(piece.layout);
      if (const Cut* const cut = std::get_if<Cut>(&outcome)) {
        grid.wraps.push_back({cut->axis, piece.start[cut->axis] + cut->position, 0});
        break;
      }
      Access* const access = std::get_if<Access>(&outcome);
      if (access == nullptr) return std::nullopt;
      followed.push_back(std::move(*access));
    }
    if (followed.size() == pieces.size()) return pieces.size() == 1 ? followed[0] : join(pieces, followed);
  }
}

std::variant<Side, Cut> side_of_piece(const Layout& piece, const Layout& dense, const Box& box) {
  const std::optional<Indices> indices = indices_into(piece, dense);
  if (!indices) return Side::Unknown;
  std::variant<Side, Cut> side = Side::Inside;
  for (std::size_t axis = indices->size(); axis-- > 0;) {
    const Layout& index = (*indices)[axis];
    const Range inside{box.start[axis], box.start[axis] + box.shape[axis]};
    if (!reach(index).intersects(inside)) return Side::Outside;
    if (stays_in(index, inside)) continue;
    const std::optional<Cut> cut = cut_on_leaving(index, stretch_at(index.offset, inside));
    side = cut ? std::variant<Side, Cut>(*cut) : Side::Unknown;
  }
  return side;
}

}  // namespace

std::optional<Access> follow(const Read& read, const Layout& dense, const Access& input) {
  if (const std::optional<std::int64_t> factor = common_factor(dense, input)) {
    Access access = read.access;
    access.offset = input.offset + access.offset * *factor;
    for (std::int64_t& stride : access.strides) stride *= *factor;
    for (Wrap& wrap : access.wraps) wrap.by *= *factor;
    if (*factor == 0) access.wraps.clear();
    return access;
  }
  return follow_pieces(read, [&](const Layout& piece) -> Outcome {
    const std::optional<Indices> indices = indices_into(piece, dense);
    return indices ? Outcome(at_indices(*indices, piece.rank(), input)) : Outcome();
  });
}

std::optional<Access> follow_roll(const Read& read, const Layout& dense, const Dims& shifts,
                                  const Access& input) {
  return follow_pieces(read, [&](const Layout& piece) -> Outcome {
    std::optional<Indices> indices = indices_into(piece, dense);
    if (!indices) return {};
    for (std::size_t axis = 0; axis < dense.rank(); ++axis) {
      Layout& index = (*indices)[axis];
      const Range stretch = stretch_at(index.offset, {shifts[axis], dense.shape[axis]});
      if (!stays_in(index, stretch)) {
        const std::optional<Cut> cut = cut_on_leaving(index, stretch);
        return cut ? Outcome(*cut) : Outcome();
      }
      index.offset += index.offset < shifts[axis] ? dense.shape[axis] - shifts[axis] : -shifts[axis];
    }
    return at_indices(*indices, piece.rank(), input);
  });
}

std::optional<Access> follow_box(const Read& read, const Layout& dense, const Box& box, const Access& input) {
  Access from_origin = input;
  for (std::size_t axis = 0; axis < dense.rank(); ++axis)
    from_origin.offset -= box.start[axis] * input.strides[axis];
  return follow(read, dense, from_origin);
}

std::variant<Side, Cut> side_of(const Read& read, const Layout& dense, const Box& box) {
  const std::vector<AffinePiece> pieces = affine_pieces(read.access, read.extents);
  if (pieces.size() == 1) return side_of_piece(pieces[0].layout, dense, box);
  for (const Side side : {Side::Inside, Side::Outside}) {
    const auto is_there = [&](const AffinePiece& piece) {
      const std::variant<Side, Cut> found = side_of_piece(piece.layout, dense, box);
      return std::holds_alternative<Side>(found) && std::get<Side>(found) == side;
    };
    if (std::ranges::all_of(pieces, is_there)) return side;
  }
  return Side::Unknown;
}

Dims index_of_element(std::int64_t element, const Layout& dense) {
  Dims index(dense.rank());
  for (std::size_t axis = 0; axis < dense.rank(); ++axis) {
    if (dense.shape[axis] > 1) index[axis] = element / dense.strides[axis] % dense.shape[axis];
  }
  return index;
}

Access Frame::access_in_box(const Layout& view, const Access& along_view) const {
  Access access{along_view.offset, Dims(dense.rank())};
  for (std::size_t axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] == 1) continue;
    access.strides[std::ranges::find(dense.strides, view.strides[axis]) - dense.strides.begin()] =
        along_view.strides[axis];
  }
  return access;
}

std::optional<Frame> frame_of(const Layout& view, std::int64_t buffer_elements) {
  Frame frame;
  Dims& strides = frame.dense.strides;
  const auto add_axis = [&](std::int64_t extent, std::int64_t stride) {
    if (stride <= 0 || (!strides.empty() && strides.back() % stride != 0)) return false;
    frame.dense.shape.push_back(strides.empty() ? divide_up(buffer_elements, stride)
                                                : strides.back() / stride);
    strides.push_back(stride);
    frame.box.shape.push_back(extent);
    return true;
  };
  for (const std::int64_t axis : axes_by_stride(view)) {
    if (view.shape[axis] > 1 && !add_axis(view.shape[axis], view.strides[axis])) return std::nullopt;
  }
  if (strides.empty() || strides.back() != 1) add_axis(1, 1);
  frame.box.start = index_of_element(view.offset, frame.dense);
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (frame.box.start[axis] + frame.box.shape[axis] > frame.dense.shape[axis]) return std::nullopt;
  }
  return frame;
}

}  // namespace omnum::fusion
