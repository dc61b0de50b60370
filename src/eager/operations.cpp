#include "eager/operations.h"

#include <cstring>
#include <utility>

#include "runtime/host_allocator.h"

namespace omnum::eager {
namespace {

// Up to here, transposing a small source into rows takes less time than planning a kernel.
constexpr std::int64_t kWorthTransposing = 2048;
// From so many results on, a loop across them beats a loop for each.
constexpr std::int64_t kWideEnough = 8;

// The source's elements with one contiguous row for each result, and the rows in the results' order.
Layout in_rows(const Layout& source, Axes axes, const Layout& result) {
  Layout rows{source.offset, source.shape, Dims(source.rank())};
  std::int64_t length = 1;
  const Dims order = axes_by_stride(source);
  for (std::size_t i = order.size(); i-- > 0;) {
    if (has_axis(axes, order[i]))
      rows.strides[order[i]] = std::exchange(length, length * source.shape[order[i]]);
  }
  for (std::size_t axis = 0, kept = 0; axis < source.rank(); ++axis) {
    if (!has_axis(axes, axis)) rows.strides[axis] = result.strides[kept++] * length;
  }
  return rows;
}

// The transpose of those rows.
Layout in_columns(Layout rows, Axes axes, std::int64_t results) {
  const std::int64_t length = rows.size() / results;
  for (std::size_t axis = 0; axis < rows.rank(); ++axis)
    rows.strides[axis] = has_axis(axes, axis) ? rows.strides[axis] * results : rows.strides[axis] / length;
  return rows;
}

cpu::HostArray moved(cpu::HostArray array, std::size_t axis, std::int64_t steps) {
  array.data += steps * (*array.strides)[axis] * size_of(array.dtype);
  return array;
}

void roll_from(std::size_t axis, const cpu::HostArray& in, const cpu::HostArray& out, Dims shape,
               const Dims& shifts) {
  while (axis < shape.size() && shifts[axis] == 0) ++axis;
  if (axis == shape.size()) return copy_into(in, out, {}, shape, {});
  const std::int64_t kept = shape[axis] -= shifts[axis];
  roll_from(axis + 1, in, moved(out, axis, shifts[axis]), shape, shifts);
  shape[axis] = shifts[axis];
  roll_from(axis + 1, moved(in, axis, kept), out, shape, shifts);
}

}  // namespace

bool reduce(const ReduceCall& call, const std::function<cpu::HostArray()>& allocate) {
  auto [reduction, dtype, in, source, axes, result, fp_warning_mask] = call;
  if (dtype == DType::F16) return false;
  const Layout rows = in_rows(source, axes, result);
  const std::int64_t size = rows.size();
  const std::int64_t results = result.size();
  const bool is_packed = same_elements(rows, source);
  if (!is_packed && results >= kWideEnough && in.dtype == dtype &&
      same_elements(in_columns(rows, axes, results), source)) {
    cpu::reduce_columns_eagerly(reduction, in, allocate(), size / results, results, fp_warning_mask);
    return true;
  }
  MemoryPtr packed;
  if (!is_packed || !cpu::can_reduce_eagerly(reduction, in.dtype, dtype)) {
    if (size > kWorthTransposing && !has_axis(axes, axes_by_stride(source).back())) return false;
    packed = allocate_host(size * size_of(dtype));
    const cpu::HostArray copy{packed->address(), dtype, &rows.strides};
    cpu::apply_eagerly(Op::Cast, dtype, {&in, 1}, copy, rows.shape, fp_warning_mask);
    in = copy;
  }
  cpu::reduce_eagerly(reduction, in, allocate(), results, size / results, fp_warning_mask);
  return true;
}

void roll(const cpu::HostArray& in, const cpu::HostArray& out, const Dims& shape, const Dims& shifts) {
  roll_from(0, in, out, shape, shifts);
}

void copy_into(const cpu::HostArray& in, cpu::HostArray out, const Dims& start, const Dims& shape,
               const FpWarningMask& fp_warning_mask) {
  for (std::size_t axis = 0; axis < start.size(); ++axis) out = moved(out, axis, start[axis]);
  // Most pieces are one run of bytes on both sides.
  std::int64_t run = in.dtype == out.dtype ? 1 : 0;
  for (std::size_t axis = shape.size(); axis-- > 0 && run > 0;)
    run = shape[axis] == 1 || ((*in.strides)[axis] == run && (*out.strides)[axis] == run) ? run * shape[axis]
                                                                                          : 0;
  if (run == 0) return cpu::apply_eagerly(Op::Cast, out.dtype, {&in, 1}, out, shape, fp_warning_mask);
  std::memcpy(out.data, in.data, run * size_of(out.dtype));
}

}  // namespace omnum::eager
