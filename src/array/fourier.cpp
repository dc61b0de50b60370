#include "array/fourier.h"

#include <algorithm>
#include <utility>

#include "array/elementwise.h"
#include "array/views.h"
#include "runtime/policy.h"

namespace omnum::array {
namespace {

// As `empty_like` has it, outermost first.
Dims memory_order(const Layout& layout) {
  const bool is_c = is_c_contiguous(layout);
  if (!is_c && !is_f_contiguous(layout)) return axes_by_stride(layout);
  Dims order;
  for (std::size_t i = 0; i < layout.rank(); ++i)
    order.push_back(static_cast<std::int64_t>(is_c ? i : layout.rank() - 1 - i));
  return order;
}

class Transformer {
 public:
  Transformer(const Context& context, const Array& array, const FourierRequest& request)
      : context_(context),
        request_(request),
        order_(memory_order(array.layout)),
        scale_(request.scale),
        stored_(real_of(array.dtype) == DType::F32 ? DType::F32 : DType::F64),
        precision_(request.widens ? DType::F64 : stored_) {
    if (!dispatch::transforms_widen()) stored_ = precision_;
  }

  Array run(Array array) {
    const DType real = real_of(array.dtype) == DType::F32 ? DType::F32 : DType::F64;
    Dims axes = request_.axes;
    std::reverse(axes.begin(), axes.end());
    if (request_.kind == Transform::ToReal) {
      array = along_each(array, Transform::Complex, {axes.begin() + 1, axes.end()});
      return as_dtype(context_, along_each(array, Transform::ToReal, {axes[0]}), real);
    }
    const bool is_symmetric = request_.kind == Transform::Complex && kind_of(array.dtype) != kComplex &&
                              policy::is_large(array.size()) && length_of(axes[0]) > 2;
    array = along_each(array, is_symmetric ? Transform::FromReal : request_.kind, axes);
    return as_dtype(context_, is_symmetric ? with_mirror_image(array, axes) : array, complex_of(real));
  }

 private:
  std::ptrdiff_t depth_of(std::int64_t axis) const {
    return std::ranges::find(order_, axis) - order_.begin();
  }
  std::int64_t length_of(std::int64_t axis) const {
    return request_.lengths[std::ranges::find(request_.axes, axis) - request_.axes.begin()];
  }

  Transform::Step step_along(const Dims& shape, std::int64_t axis) const {
    Transform::Step step{.length = length_of(axis)};
    for (const std::int64_t other : order_) {
      if (other != axis) (depth_of(other) < depth_of(axis) ? step.outer : step.inner) *= shape[other];
    }
    return step;
  }

  // The first step has that kind. One routine takes all the axes that follow it and keep their lengths.
  Array along_each(Array array, Transform::Kind kind, const Dims& axes) {
    for (std::size_t next = 0; next < axes.size(); kind = Transform::Complex) {
      const std::int64_t first = axes[next++];
      Transform transform{kind,
                          request_.is_inverse,
                          precision_,
                          std::exchange(scale_, 1),
                          {step_along(array.shape(), first)}};
      Dims shape = array.shape();
      shape[first] = transform.kept();
      check_shape(shape);
      for (; next < axes.size() && length_of(axes[next]) == shape[axes[next]]; ++next)
        transform.steps.push_back(step_along(shape, axes[next]));
      const Transform::Step& step = transform.steps[0];
      array = scaled_for_library(array, transform);
      const Array lines = reshape(context_, array.viewed_as(permuted(array.layout, order_)),
                                  {step.outer, array.shape()[first], step.inner});
      array = dispatch::run(context_, {transform}, {lines},
                            kind == Transform::ToReal ? stored_ : complex_of(stored_),
                            dense_layout(shape, order_), request_.name);
    }
    return array;
  }

  // A vendor's library does not scale, so that would take a pass more. As elementwise work on the input, it fuses with
  // whatever makes that.
  Array scaled_for_library(const Array& array, Transform& transform) const {
    if (transform.scale == 1 || kind_of(array.dtype) != kComplex || !policy::is_large(array.size()))
      return array;
    const Device* const gpu = dispatch::likely_gpu(context_);
    if (gpu == nullptr || !gpu->capabilities.has_pointers) return array;
    Context quiet = context_;
    quiet.faults = 0;
    return apply(quiet, Op::Multiply, {array, {Scalar::of(std::exchange(transform.scale, 1)), true}});
  }

  // At the opposite frequencies, a real array's spectrum has the conjugates. They fuse with whatever reads them.
  Array with_mirror_image(const Array& half, const Dims& axes) const {
    const std::int64_t halved = axes[0];
    Dims shape = half.shape();
    Dims start(shape.size());
    start[halved] = std::exchange(shape[halved], length_of(halved));
    Layout reversed = half.layout;
    reversed.offset += reversed.strides[halved];
    reversed.shape[halved] = shape[halved] - start[halved];
    Dims shifts(shape.size());
    for (const std::int64_t axis : axes) {
      reversed.offset += (reversed.shape[axis] - 1) * reversed.strides[axis];
      reversed.strides[axis] = -reversed.strides[axis];
      shifts[axis] = axis != halved && shape[axis] > 1 ? 1 : 0;
    }
    Array image = half.viewed_as(reversed);
    if (axes.size() > 1)
      image = dispatch::roll(context_, image, shifts, dense_layout(reversed.shape, order_));
    const std::array<dispatch::Piece, 2> pieces{
        {{half, Dims(shape.size())}, {apply(context_, Op::Conjugate, {image}), start}}};
    return dispatch::assemble(context_, half.dtype, pieces, dense_layout(shape, order_));
  }

  const Context& context_;
  const FourierRequest& request_;
  Dims order_;
  double scale_;  // until a routine has taken it
  DType stored_, precision_;
};

}  // namespace

Array fourier_transform(const Context& context, const Array& array, const FourierRequest& request) {
  if (array.dtype == DType::F16) throw Unsupported("NumPy scales a transform of float16 in float16");
  if (array.size() == 0 || (request.kind == Transform::FromReal && kind_of(array.dtype) == kComplex))
    throw InvalidArgument("the array has no such transform");
  return Transformer(context, array, request).run(array);
}

}  // namespace omnum::array
