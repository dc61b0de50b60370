// Reductions and products. Their bits depend on the order of their sums, so the eager path's own routines compute them.
#include <algorithm>

#include "array/promotion.h"
#include "binding/functions/numpy_loops.h"
#include "binding/loops/compiler/arrays.h"
#include "binding/loops/compiler/numbers.h"
#include "binding/loops/runtime/helpers.h"
#include "dispatch/shortcuts.h"
#include "ir/routine.h"

namespace omnum::binding::loops {
namespace {

// NumPy reduces so many elements in one call of its loop.
constexpr Word kNumpysBuffer = 8192;

// Which axes an argument names.
std::vector<bool> axes_in(Compiler& c, const Value& axis, std::size_t rank) {
  if (!axis || axis.is_none()) return std::vector(rank, true);
  std::vector<bool> is_named(rank);
  for (const Value& each : axis.as(Form::Tuple) != nullptr ? axis.only().items : std::vector{axis}) {
    const Reg given = as_index(c, each);
    const Word number = c.code.bounds(given).likely.value_or(kLongestAxis);
    const auto position = static_cast<std::size_t>(number < 0 ? number + static_cast<Word>(rank) : number);
    require(position < rank && !is_named[position], "an axis that varies, or is out of range");
    c.code.guard(c.code.compare("eq", given, number), "an axis that varies");
    is_named[position] = true;
  }
  return is_named;
}

// The same elements, with the reduced axes last.
Variant reduced_last(const Variant& source, const std::vector<bool>& is_reduced) {
  std::vector<std::size_t> order;
  Shape shape;
  for (const bool wanted : {false, true}) {
    for (std::size_t axis = 0; axis < source.rank(); ++axis) {
      if (is_reduced[axis] != wanted) continue;
      order.push_back(axis);
      shape.push_back(source.extent(axis));
    }
  }
  Formula moved = *source.formula;
  if (order.back() != source.rank() - 1) moved.lanes = 0;
  moved.at = [at = moved.at, order](Point point, int lanes) {
    std::vector<Reg> own(point.size());
    for (std::size_t i = 0; i < order.size(); ++i) own[order[i]] = point[i];
    return at(own, lanes);
  };
  return formula(source.dtype(), shape, source.regs[kIsNdarray], std::move(moved));
}

Variant sum_by_numpy(Compiler& c, const Variant& elements) {
  const DType dtype = elements.dtype();
  require(elements.rank() == 1, "a sum over several axes that is left to NumPy");
  c.code.guard(c.code.compare("slt", elements.extent(0), kNumpysBuffer), "a long sum that is left to NumPy");
  const cpu::BorrowedLoop& add =
      c.knowledge.borrowed_loops.emplace_back(inner_loop(nb::module_::import_("numpy").attr("add"), dtype));
  const Reg data = dense(c, elements).regs[kData];
  c.code.call(helpers::sum_by_numpy, Emitter::run(), c.code.constant(&add), word(size_of(dtype)),
              Emitter::scratch(), data, elements.extent(0));
  return number_from(c, dtype, load_elements(c, dtype, Emitter::scratch()));
}

Variant reduce_as_we_do(Compiler& c, Reduction reduction, const Variant& elements, DType dtype,
                        const std::vector<bool>& is_reduced, const Reg& is_ndarray) {
  Emitter& code = c.code;
  const Variant source = cast_elements(c, elements, dtype);
  const DType result = gives_position(reduction) ? DType::I64 : dtype;
  Shape kept;
  Shape along;
  for (std::size_t axis = 0; axis < source.rank(); ++axis)
    (is_reduced[axis] ? along : kept).push_back(source.extent(axis));
  require(!along.empty() && (!gives_position(reduction) || kept.empty() || along.size() == 1),
          "a reduction over these axes");
  if (is_inexact(dtype) || !kept.empty())
    code.guard(source.formula->is_in_c_order, "a reduction of an array that is not in C order");
  const Reg length = small_count(c, along);
  if (reduction != Reduction::Sum) code.guard_nonzero(length, "a reduction of no elements");
  c.operations += 30;
  const Word known = literal(length).value_or(0);
  if (kept.empty() && known > 0 && known <= kMostUnrolled && !gives_position(reduction) &&
      can_compile(code.target, combining_op(reduction), dtype, dtype) && (kind_of(dtype) != kComplex)) {
    std::vector<Elements> row;
    for_each_point(c, along, 0,
                   [&](Point point, int /*lanes*/) { row.push_back(source.formula->at(point, 0)); });
    return number_from(c, dtype, code.operations.reduce(reduction, dtype, row));
  }
  const bool are_last = std::is_sorted(is_reduced.begin(), is_reduced.end());
  const Reg data = (are_last && elements.dtype() == dtype ? dense(c, elements)
                                                          : copy_of(c, reduced_last(source, is_reduced)))
                       .regs[kData];
  if (!are_last && is_inexact(dtype) && (reduction == Reduction::Min || reduction == Reduction::Max)) {
    const Reg count = code.multiply(element_count(c, kept), length);
    const Reg has = code.call(helpers::has_negative_zero, word(static_cast<Word>(dtype)), data, count);
    // Hazard: which of two zeros is the extreme depends on the order of comparing, which the copy has changed.
    code.guard(code.compare("eq", has, word(0)), "an extreme of columns that hold -0.0");
  }
  const std::optional<Variant> out =
      kept.empty() ? std::nullopt : std::optional(new_array(c, result, kept, is_ndarray));
  code.call(helpers::reduce, word(static_cast<Word>(reduction)), word(static_cast<Word>(dtype)),
            out ? out->regs[kData] : Emitter::scratch(), data, element_count(c, kept), length);
  return out ? *out : number_from(c, result, load_elements(c, result, Emitter::scratch()));
}

struct Factor {
  Reg data, row_stride, col_stride;  // in elements
};

// As dispatch/shortcuts.cpp gives it to the BLAS.
Factor factor_of(Compiler& c, const Variant& operand, DType dtype, bool is_left, bool is_mixed,
                 const Reg& by_numpy) {
  Emitter& code = c.code;
  const Variant array =
      computed(c, operand.dtype() == dtype ? operand : cast_elements(c, operand, dtype)).only();
  const auto in_elements = [&](const Reg& stride) {
    return is_literal(stride) ? word(literal(stride).value_or(0) / size_of(dtype))
                              : code.builder.binary("sdiv exact", stride, word(size_of(dtype)));
  };
  Reg data = array.regs[kData];
  Reg step = in_elements(array.stride(array.rank() - 1));
  if (array.rank() == 2) {
    const Reg row_stride = in_elements(array.stride(0));
    const auto is_dense_along = [&](const Reg& inner, const Reg& outer, const Reg& extent) {
      return code.both(code.compare("eq", inner, 1), code.compare("sge", outer, extent));
    };
    const Reg is_line =
        code.both(code.either(code.compare("eq", array.extent(0), 1), code.compare("eq", array.extent(1), 1)),
                  code.both(code.compare("sgt", step, 0), code.compare("sgt", row_stride, 0)));
    code.guard(code.either(is_line, code.either(is_dense_along(step, row_stride, array.extent(1)),
                                                is_dense_along(row_stride, step, array.extent(0)))),
               "a product with a matrix that is dense in neither direction");
    return {data, row_stride, step};
  }
  if (literal(step).value_or(0) < 0) {
    guard_ours(c, by_numpy, "a reversed product");
    const Reg is_long =
        code.either(bit(is_mixed), code.compare("sgt", array.extent(0), dispatch::shortcuts::kFewToWalk));
    data = code.select(is_long, copy_of(c, array).regs[kData], data);
    step = code.select(is_long, word(1), step);
  } else {
    code.guard(code.compare("sgt", step, 0), "a product with a vector that is reversed");
  }
  return is_left ? Factor{data, code.multiply(array.extent(0), step), step} : Factor{data, step, word(1)};
}

}  // namespace

Variant reduce(Compiler& c, Reduction reduction, const Variant& elements, DType dtype, const Value& axis,
               Caller caller) {
  const std::vector<bool> is_reduced = axes_in(c, axis, elements.rank());
  const Reg is_ndarray = caller == Caller::Operator ? elements.regs[kIsNdarray] : bit(false);
  const auto ours = [&] { return reduce_as_we_do(c, reduction, elements, dtype, is_reduced, is_ndarray); };
  if (!is_inexact(dtype) || (reduction != Reduction::Sum && reduction != Reduction::Product)) return ours();
  const auto numpys = [&] {
    require(reduction == Reduction::Sum && elements.dtype() == dtype, "a reduction that is left to NumPy");
    return sum_by_numpy(c, elements);
  };
  return c.choose(is_by_numpy(c, is_ndarray), numpys, ours).only();
}

Variant multiply(Compiler& c, const Variant& a, const Variant& b, Caller caller) {
  Emitter& code = c.code;
  require(a.has_elements() && b.has_elements() && a.rank() <= 2 && b.rank() <= 2,
          "a product of other than vectors and matrices");
  const DType dtype = array::promote(a.dtype(), b.dtype());
  require(dtype != DType::Bool, "a product of booleans");
  const Reg is_ndarray =
      caller == Caller::Operator ? code.both(a.regs[kIsNdarray], b.regs[kIsNdarray]) : bit(false);
  const Reg m = a.rank() == 2 ? a.extent(0) : word(1);
  const Reg n = b.rank() == 2 ? b.extent(1) : word(1);
  const Reg& k = b.extent(0);
  // Hazard: a product of vectors of different lengths is the interpreter's to refuse.
  code.guard(code.compare("eq", a.extent(a.rank() - 1), k), "shapes that do not agree");
  if (a.rank() + b.rank() == 4)
    code.guard(code.either(code.compare("ne", k, 1),
                           code.compare("sle", element_count(c, {m, n}), dispatch::shortcuts::kFewToWalk)),
               "a product of a column and a row");
  small_count(c, {k});
  const Reg products = element_count(c, {m, k, n});
  constexpr std::string_view kLarge = "a large product";
  require(code.bounds(products).likely.value_or(0) < kProductSpeed * c.mode.large, kLarge);
  code.guard(code.compare("slt", products, kProductSpeed * c.mode.large), kLarge);
  c.add_work(code.add(code.builder.binary("udiv", products, word(kProductSpeed)), 30));
  const Factor left = factor_of(c, a, dtype, true, a.dtype() != b.dtype(), is_by_numpy(c, is_ndarray));
  const Factor right = factor_of(c, b, dtype, false, a.dtype() != b.dtype(), is_by_numpy(c, is_ndarray));
  Shape shape;
  if (a.rank() == 2) shape.push_back(m);
  if (b.rank() == 2) shape.push_back(n);
  const std::optional<Variant> out =
      shape.empty() ? std::nullopt : std::optional(new_array(c, dtype, shape, is_ndarray));
  const Reg sizes = code.add(Emitter::scratch(), 16);
  for (Word offset = 0;
       const Reg& each : {m, k, n, left.row_stride, left.col_stride, right.row_stride, right.col_stride})
    code.store(each, sizes, std::exchange(offset, offset + 8));
  code.call(helpers::multiply, word(static_cast<Word>(dtype)), out ? out->regs[kData] : Emitter::scratch(),
            left.data, right.data, sizes);
  return out ? *out : number_from(c, dtype, load_elements(c, dtype, Emitter::scratch()));
}

}  // namespace omnum::binding::loops
