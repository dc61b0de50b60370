#include "array/geometry.h"

#include <algorithm>
#include <cstdlib>

namespace omnum::array {
namespace {

// What some operands say about two axes.
class Votes {
 public:
  void add(bool for_swapping) {
    any_ = true;
    against_ |= !for_swapping;
  }
  bool any() const { return any_; }
  bool unanimous() const { return !against_; }

 private:
  bool any_ = false;
  bool against_ = false;
};

// An insertion sort in which an axis passes those that nobody compares it with, and a dispute keeps the order.
template <class Poll> void insert_by_votes(Dims& order, std::int64_t axis, const Poll& poll) {
  std::size_t position = order.size();
  for (std::size_t i = order.size(); i-- > 0;) {
    const Votes votes = poll(order[i]);
    if (!votes.unanimous()) break;
    if (votes.any()) position = i;
  }
  order.insert(position, axis);
}

[[noreturn]] void refuse(const Dims& from, const Dims& to) {
  throw InvalidArgument("shape " + to_string(from) + " does not broadcast to " + to_string(to));
}

}  // namespace

void check_shape(const Dims& shape) {
  std::int64_t bytes = size_of(DType::C128);
  for (const std::int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes)) {
      throw InvalidArgument("no array can have shape " + to_string(shape));
    }
  }
  if (shape.size() > kMaxRank) throw InvalidArgument("an array has at most 64 axes");
}

void broadcast_with(Dims& shape, const Dims& other) {
  if (shape.empty()) shape = other;
  if (shape == other) return;
  while (shape.size() < other.size()) shape.insert(0, 1);
  const std::size_t skipped = shape.size() - other.size();
  for (std::size_t axis = 0; axis < other.size(); ++axis) {
    std::int64_t& extent = shape[skipped + axis];
    if (extent == 1) extent = other[axis];
    if (other[axis] != 1 && other[axis] != extent) refuse(other, shape);
  }
  check_shape(shape);
}

Dims broadcast_strides(const Layout& layout, const Dims& shape) {
  if (layout.rank() > shape.size()) refuse(layout.shape, shape);
  Dims strides(shape.size());
  const std::size_t skipped = shape.size() - layout.rank();
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] == 1) continue;
    if (layout.shape[axis] != shape[skipped + axis]) refuse(layout.shape, shape);
    strides[skipped + axis] = layout.strides[axis];
  }
  return strides;
}

Dims iteration_order(std::size_t rank, std::span<const Dims* const> strides) {
  Dims order;
  for (auto axis = static_cast<std::int64_t>(rank); axis-- > 0;) {
    insert_by_votes(order, axis, [&](std::int64_t inner) {
      Votes votes;
      for (const Dims* each : strides) {
        if ((*each)[axis] != 0 && (*each)[inner] != 0)
          votes.add(std::abs((*each)[inner]) > std::abs((*each)[axis]));
      }
      return votes;
    });
  }
  std::ranges::reverse(order);
  return order;
}

Layout layout_like(const Layout& model, Order order) {
  if (order == Order::C || (order != Order::F && is_c_contiguous(model))) return c_layout(model.shape);
  if (order == Order::F || is_f_contiguous(model)) return f_layout(model.shape);
  return order == Order::Any ? c_layout(model.shape) : dense_layout(model.shape, axes_by_stride(model));
}

Layout joined_layout(const Dims& shape, std::span<const Array> parts) {
  Dims order;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    insert_by_votes(order, static_cast<std::int64_t>(axis), [&](std::int64_t outer) {
      Votes votes;
      for (const Array& part : parts) {
        const Dims& strides = part.layout.strides;
        if (part.shape()[axis] != 1 && part.shape()[outer] != 1)
          votes.add(std::abs(strides[axis]) > std::abs(strides[outer]));
      }
      return votes;
    });
  }
  return dense_layout(shape, order);
}

}  // namespace omnum::array
