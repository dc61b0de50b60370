#include "array/creation.h"

#include "array/elementwise.h"
#include "dispatch/shortcuts.h"
#include "eager/scalars.h"

namespace omnum::array {

Array full(const Context& context, const Layout& layout, const Scalar& value) {
  if (std::optional<Array> result = dispatch::shortcuts::full(context, layout, value))
    return std::move(*result);
  const dispatch::Source source{nullptr, {}, value};
  return dispatch::compute(context, {Op::Cast, value.dtype, "cast"}, {&source, 1}, layout);
}

Array progression(const Context& context, const Scalar& first, const Scalar& step, std::int64_t count) {
  Context quiet = context;
  quiet.faults = 0;
  Array result = as_dtype(quiet, dispatch::indices(quiet, count), first.dtype);
  if (step != eager::convert(Scalar::of(true), step.dtype))
    result = apply(quiet, Op::Multiply, {result, step});
  if (is_inexact(first.dtype) || !first.all_bits_zero()) result = apply(quiet, Op::Add, {result, first});
  return result;
}

}  // namespace omnum::array
