#include "array/products.h"

#include <utility>

#include "array/creation.h"
#include "array/elementwise.h"
#include "array/promotion.h"
#include "array/views.h"
#include "dispatch/shortcuts.h"

namespace omnum::array {
namespace {

// Without a BLAS, a product with so few rows or columns is as quick as a copy of the other operand.
constexpr std::int64_t kThin = 4;
// A product of vectors so long is a sum, which fuses with its operands. It is that even if they are stored, so that its
// bits do not depend on what ran before. On shorter ones, which fit the L2 cache, a BLAS is quicker.
constexpr std::int64_t kLongVector = 1 << 16;

Layout stack_of(const Layout& matrices) {
  return without_axis(without_axis(matrices, matrices.rank() - 1), matrices.rank() - 2);
}

// A BLAS wants a matrix dense one way, and its lines apart and ascending the other.
bool suits_blas(const Layout& layout) {
  const std::size_t last = layout.rank() - 1;
  const auto dense_along = [&](std::size_t inner, std::size_t outer) {
    return layout.strides[inner] == 1 && layout.strides[outer] >= layout.shape[inner];
  };
  return dense_along(last, last - 1) || dense_along(last - 1, last);
}

Array prepare(const Context& context, const Array& matrices, DType dtype, std::int64_t uses) {
  const Dims& shape = matrices.shape();
  const bool is_vector = shape.back() == 1 || shape[shape.size() - 2] == 1;
  // A BLAS takes no vector backwards.
  const bool is_reversed =
      std::ranges::any_of(matrices.layout.strides, [](std::int64_t stride) { return stride < 0; });
  if (is_vector && is_reversed && is_inexact(dtype)) return copy(context, matrices, dtype, Order::C);
  if (is_vector || uses <= kThin || suits_blas(matrices.layout)) return as_dtype(context, matrices, dtype);
  return copy(context, matrices, dtype, Order::C);
}

void broadcast_stack(Layout& matrices, const Dims& stack) {
  Layout result{matrices.offset, stack, broadcast_strides(stack_of(matrices), stack)};
  for (std::size_t axis = matrices.rank() - 2; axis < matrices.rank(); ++axis) {
    result.shape.push_back(matrices.shape[axis]);
    result.strides.push_back(matrices.strides[axis]);
  }
  matrices = std::move(result);
}

Layout result_layout(const Layout& a, const Layout& b) {
  Dims shape = a.shape;
  shape.back() = b.shape.back();
  check_shape(shape);
  const std::size_t stacked = shape.size() - 2;
  Dims order = iteration_order(stacked, {{&a.strides, &b.strides}});
  for (const std::size_t axis : {stacked, stacked + 1}) order.push_back(static_cast<std::int64_t>(axis));
  return dense_layout(shape, order);
}

// True if the cast of these matrices would take longer than their product, in which each element is used so often.
bool is_dear_to_cast(const Array& matrices, DType arithmetic, std::int64_t uses) {
  return matrices.dtype != arithmetic && kind_of(arithmetic) == kFloat && uses <= kThin &&
         matrices.size() >= kLongVector;
}

bool suits_float16_library(const Context& context, std::int64_t m, std::int64_t k, std::int64_t n) {
  const Device* const gpu = dispatch::likely_gpu(context);
  return gpu != nullptr && gpu->capabilities.multiplies_float16 && std::min({m, k, n}) > kThin &&
         m * n > kLongVector / k;
}

// A product as a sum of terms, whose kernel casts each element as it loads it.
Array sum_of_terms(const Context& context, const Array& a, const Array& b, DType dtype, const Layout& layout,
                   const char* name) {
  const std::size_t summed = layout.rank() - 1;
  const Array terms = apply(
      context, Op::Multiply, dtype,
      {{a.viewed_as(with_new_axis(a.layout, summed + 1)), b.viewed_as(with_new_axis(b.layout, summed - 1))}});
  return dispatch::reduce(context, Reduction::Sum, dtype, terms, axis_bit(summed), layout, name);
}

// Columns times rows, as elementwise work, which fuses. A sum starts from +0, so no result is -0.
Array single_terms(const Context& context, const Array& a, const Array& b, const Layout& layout,
                   const char* name) {
  const std::array<dispatch::Source, 2> sources{{{&a, broadcast_strides(a.layout, layout.shape), {}},
                                                 {&b, broadcast_strides(b.layout, layout.shape), {}}}};
  const Array terms = dispatch::compute(context, {Op::Multiply, a.dtype, name}, sources, layout);
  return apply(context, Op::Add, a.dtype, {{terms, Scalar{{}, a.dtype}}});
}

Array multiply_stacks(const Context& context, const Array& left, const Array& right, const char* name) {
  if (left.shape().back() != right.shape()[right.rank() - 2]) {
    throw InvalidArgument(std::string(name) + " can't multiply " + to_string(left.shape()) + " by " +
                          to_string(right.shape()));
  }
  Dims stack = stack_of(left.layout).shape;
  broadcast_with(stack, stack_of(right.layout).shape);
  const DType dtype = promote(left.dtype, right.dtype);
  const std::int64_t rows = left.shape()[left.rank() - 2];
  const std::int64_t cols = right.shape().back();
  const bool stays_narrow =
      dtype == DType::F16 && suits_float16_library(context, rows, left.shape().back(), cols);
  const DType arithmetic = stays_narrow ? dtype : arithmetic_dtype(Op::Multiply, dtype);
  const bool is_summed = dtype == arithmetic && !stays_narrow && product(stack) == 1 &&
                         left.shape().back() > 1 && rows * cols > 0 &&
                         (is_dear_to_cast(left, dtype, cols) || is_dear_to_cast(right, dtype, rows));
  Array a = is_summed ? left : prepare(context, left, arithmetic, cols);
  Array b = is_summed ? right : prepare(context, right, arithmetic, rows);
  if (!stack.empty()) {
    broadcast_stack(a.layout, stack);
    broadcast_stack(b.layout, stack);
  }
  const Layout layout = result_layout(a.layout, b.layout);
  if (a.shape().back() == 0) return full(context, layout, {{}, dtype});
  if (a.shape().back() == 1 && kind_of(dtype) == kFloat)
    return as_dtype(context, single_terms(context, a, b, layout, name), dtype);
  if (is_summed) return sum_of_terms(context, a, b, dtype, layout, name);
  return as_dtype(context, dispatch::multiply(context, a, b, layout, name), dtype);
}

// Of long arrays of floats that have one shape. It fuses with the work that makes them.
Array sum_of_products(const Context& context, const Array& a, const Array& b, const char* name) {
  if (std::optional<Array> result = dispatch::shortcuts::sum_of_products(context, a, b))
    return std::move(*result);
  const std::array<dispatch::Source, 2> sources{{{&a, a.layout.strides, {}}, {&b, b.layout.strides, {}}}};
  const Array terms = dispatch::compute(context, {Op::Multiply, promote(a.dtype, b.dtype), name}, sources,
                                        c_layout(a.shape()));
  return dispatch::reduce(context, Reduction::Sum, terms.dtype, terms, all_axes(a.rank()), {}, name);
}

// A vector is a row on the left and a column on the right.
Array multiply_as_matrices(const Context& context, const Array& a, const Array& b, const char* name) {
  if (std::optional<Array> result = dispatch::shortcuts::multiply(context, a, b, name))
    return std::move(*result);
  Array result = multiply_stacks(context, a.rank() > 1 ? a : a.viewed_as(with_new_axis(a.layout, 0)),
                                 b.rank() > 1 ? b : b.viewed_as(with_new_axis(b.layout, 1)), name);
  if (a.rank() == 1) result.layout = without_axis(result.layout, result.rank() - 2);
  if (b.rank() == 1) result.layout = without_axis(result.layout, result.rank() - 1);
  return result;
}

Array multiply(const Context& context, const Array& a, const Array& b, const char* name) {
  if (a.rank() == 0 || b.rank() == 0) throw InvalidArgument(std::string(name) + " does not take scalars");
  if (a.rank() == 1 && a.shape() == b.shape() && a.size() >= kLongVector &&
      kind_of(promote(a.dtype, b.dtype)) == kFloat && promote(a.dtype, b.dtype) != DType::F16)
    return sum_of_products(context, a, b, name);
  return multiply_as_matrices(context, a, b, name);
}

}  // namespace

Array matmul(const Context& context, const Array& a, const Array& b) {
  return multiply(context, a, b, "matmul");
}

Array dot(const Context& context, const Array& a, const Array& b) {
  if (a.rank() == 0 || b.rank() == 0) return apply(context, Op::Multiply, {a, b});
  if (a.rank() <= 2 && b.rank() <= 2) return multiply(context, a, b, "dot");
  // Each row of `a` meets each column of each matrix of `b`.
  const std::size_t summed = b.rank() == 1 ? 0 : b.rank() - 2;
  const Dims rows = without_axis(a.layout, a.rank() - 1).shape;
  const Dims cols = without_axis(b.layout, summed).shape;
  Layout summed_first = without_axis(b.layout, summed);
  summed_first.shape.insert(0, b.shape()[summed]);
  summed_first.strides.insert(0, b.layout.strides[summed]);
  const Array flat =
      multiply(context, reshape(context, a, {product(rows), a.shape().back()}),
               reshape(context, b.viewed_as(summed_first), {b.shape()[summed], product(cols)}), "dot");
  Dims shape = rows;
  for (const std::int64_t extent : cols) shape.push_back(extent);
  return reshape(context, flat, shape);
}

Array sum_of_squares(const Context& context, const Array& array) {
  // A norm reads one array, so it fits the cache for longer than a product does.
  if (array.size() >= 4 * kLongVector) return sum_of_products(context, array, array, "dot");
  const Array flat = ravel(context, array);
  return multiply_as_matrices(context, flat, flat, "dot");
}

Array tensordot(const Context& context, const Array& a, const Dims& of_a, const Array& b, const Dims& of_b) {
  Dims shape;
  // As a matrix, with its summed axes last or first. Its other extents are added to the result's shape.
  const auto as_matrix = [&](const Array& array, const Dims& summed, bool are_first, Dims& extents) {
    Dims order;
    for (const std::int64_t axis : summed) {
      order.push_back(static_cast<std::int64_t>(checked_axis(axis, array.rank())));
      extents.push_back(array.shape()[order.back()]);
    }
    Dims kept;
    for (std::int64_t axis = 0; std::cmp_less(axis, array.rank()); ++axis) {
      if (std::ranges::count(order, axis) > 0) continue;
      order.insert(are_first ? order.size() : kept.size(), axis);
      kept.push_back(array.shape()[axis]);
      shape.push_back(kept.back());
    }
    return reshape(context, array.viewed_as(permuted(array.layout, order)),
                   are_first ? Dims{product(extents), product(kept)} : Dims{product(kept), product(extents)});
  };
  Dims in_a;
  Dims in_b;
  const Array left = as_matrix(a, of_a, false, in_a);
  const Array right = as_matrix(b, of_b, true, in_b);
  if (in_a != in_b)
    throw InvalidArgument("tensordot can't sum " + to_string(in_a) + " with " + to_string(in_b));
  return reshape(context, multiply(context, left, right, "dot"), shape);
}

Array outer(const Context& context, const Array& a, const Array& b) {
  return apply(context, Op::Multiply,
               {reshape(context, a, {a.size(), 1}), reshape(context, b, {1, b.size()})});
}

}  // namespace omnum::array
