#include "array/joining.h"

#include <vector>

#include "array/geometry.h"
#include "array/promotion.h"
#include "array/views.h"

namespace omnum::array {

Array concatenate(const Context& context, std::span<const Array> parts, std::int64_t given_axis) {
  if (parts.empty()) throw InvalidArgument("there is nothing to join");
  const std::size_t axis = checked_axis(given_axis, parts[0].rank());
  Dims shape = parts[0].shape();
  Dims start(shape.size());
  std::vector<dispatch::Piece> pieces;
  pieces.reserve(parts.size());
  for (const Array& part : parts) {
    if (part.rank() == shape.size()) shape[axis] = part.shape()[axis];
    if (part.shape() != shape) {
      throw InvalidArgument("shapes " + to_string(parts[0].shape()) + " and " + to_string(part.shape()) +
                            " can't be joined");
    }
    pieces.push_back({part, start});
    shape[axis] = start[axis] += part.shape()[axis];
    check_shape(shape);
  }
  const std::vector<Operand> operands(parts.begin(), parts.end());
  return dispatch::assemble(context, promote(operands), pieces, joined_layout(shape, parts));
}

Array stack(const Context& context, std::span<const Array> parts, std::int64_t axis) {
  std::vector<Array> raised;
  raised.reserve(parts.size());
  for (const Array& part : parts) {
    if (part.shape() != parts[0].shape()) throw InvalidArgument("only arrays of one shape can be stacked");
    raised.push_back(part.viewed_as(with_new_axis(part.layout, checked_axis(axis, part.rank() + 1))));
  }
  return concatenate(context, raised, axis);
}

Array from_rows(const Context& context, std::span<const Array* const> rows) {
  Dims shape = rows[0]->shape();
  shape.insert(0, std::ssize(rows));
  check_shape(shape);
  std::vector<dispatch::Piece> pieces(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    pieces[i].view = {rows[i]->buffer, with_new_axis(rows[i]->layout, 0), rows[i]->dtype};
    pieces[i].start.resize(shape.size());
    pieces[i].start[0] = static_cast<std::int64_t>(i);
  }
  return dispatch::assemble(context, rows[0]->dtype, pieces, c_layout(shape));
}

Array roll(const Context& context, const Array& array, const Dims& shifts) {
  Dims within(array.rank());
  for (std::size_t axis = 0; axis < array.rank() && array.size() > 0; ++axis) {
    const std::int64_t extent = array.shape()[axis];
    within[axis] = (shifts[axis] % extent + extent) % extent;
  }
  return dispatch::roll(context, array, within, layout_like(array.layout, Order::Keep));
}

}  // namespace omnum::array
