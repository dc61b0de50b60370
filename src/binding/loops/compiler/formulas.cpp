// Elementwise work on arrays. What jit::Operations has is fused into one loop; the engine's own loops do the rest.
#include <algorithm>
#include <numbers>

#include "array/elementwise.h"
#include "backends/cpu/loops.h"
#include "binding/functions/numpy_loops.h"
#include "binding/functions/ufuncs.h"
#include "binding/loops/compiler/arrays.h"
#include "binding/loops/compiler/numbers.h"
#include "binding/loops/runtime/helpers.h"

namespace omnum::binding::loops {
namespace {

// Slices are short, so a vector has 32 bytes or 8 elements, and leaves a short tail.
int lanes_for(DType dtype) {
  if (kind_of(dtype) == kComplex) return 0;
  return size_of(dtype) == 8 ? 4 : 8;
}

Elements splat(Compiler& c, Elements one, int lanes) {
  for (Reg* const part : {&one.re, &one.truth}) {
    if (*part && lanes > 0) *part = c.code.builder.splat(*part, lanes);
  }
  return one;
}

Elements load_lanes(Compiler& c, const Variant& array, Point point, int lanes) {
  const DType dtype = array.dtype();
  const Reg first = address_of(c, array, point);
  const Reg& stride = array.stride(array.rank() - 1);
  if (lanes == 0 || literal(stride) == size_of(dtype)) return load_elements(c, dtype, first, lanes);
  Reg vector;
  if (literal(stride) == -size_of(dtype)) {
    std::vector<cpu::jit::Pick> picks;
    for (int lane = lanes; lane-- > 0;) picks.push_back({0, lane});
    vector = c.code.builder.permute(
        {{c.code.load(RegType::of(dtype, lanes), first, (1 - lanes) * size_of(dtype))}}, picks);
  } else {
    std::vector<Reg> each(lanes);
    for (int lane = 0; lane < lanes; ++lane)
      each[lane] = c.code.load(RegType::of(dtype, 0), c.code.add(first, c.code.multiply(stride, lane)));
    vector = c.code.builder.from_lanes(each);
  }
  return dtype == DType::Bool ? c.code.operations.from_bytes(vector) : Elements{vector};
}

Variant as_formula(Compiler& c, const Variant& array) {
  if (array.is(Form::Formula)) return array;
  Reg is_in_c_order = bit(true);
  Reg outer;
  for (std::size_t axis = 0; array.rank() > 1 && axis < array.rank(); ++axis) {
    if (literal(array.extent(axis)) == 1) continue;
    const Reg inner = c.code.magnitude(array.stride(axis));
    if (outer) is_in_c_order = c.code.both(is_in_c_order, c.code.compare("sge", outer, inner));
    outer = inner;
  }
  const auto at = [&c, array](Point point, int lanes) { return load_lanes(c, array, point, lanes); };
  return formula(array.dtype(), shape_of(array), array.regs[kIsNdarray],
                 {at, lanes_for(array.dtype()), is_in_c_order});
}

// The operands are formulas of one shape.
Variant fuse(Compiler& c, Op op, DType from, DType to, std::vector<Variant> operands, const Reg& is_ndarray) {
  Formula result{{}, lanes_for(to), bit(true)};
  for (const Variant& each : operands) {
    result.lanes = std::min(result.lanes, each.formula->lanes);
    result.is_in_c_order = c.code.both(result.is_in_c_order, each.formula->is_in_c_order);
  }
  const Shape shape = shape_of(operands[0]);
  result.at = [&c, op, from, to, operands = std::move(operands)](Point point, int lanes) {
    std::vector<Elements> values(operands.size());
    std::ranges::transform(operands, values.begin(),
                           [&](const Variant& each) { return each.formula->at(point, lanes); });
    return c.code.operations.apply(op, from, to, values);
  };
  c.operations += 10;
  return formula(to, shape, is_ndarray, std::move(result));
}

std::optional<Scalar> literal_of(const Variant& number) {
  if (!number.is(Form::Number) || !is_literal(number.re()) || kind_of(number.dtype()) == kComplex)
    return std::nullopt;
  return is_inexact(number.dtype()) ? Scalar::of(real_literal(number.re()).value_or(0))
                                    : Scalar::of(literal(number.re()).value_or(0));
}

// Puts a number where a helper can read it.
Reg in_scratch(Compiler& c, const Variant& number, Word position) {
  const Reg address = c.code.add(Emitter::scratch(), 16 * position);
  store_elements(c, number.dtype(), address, elements_of(c, number));
  return address;
}

void call_loop(Compiler& c, Op op, DType dtype, bool has_one_exponent, const Reg& out, const Reg& a,
               const Reg& b, const Reg& count) {
  require(cpu::loops().elementwise(op, dtype, 0) != nullptr,
          format("{} of {}", info(op).name, name_of(dtype)));
  const Reg type = word(static_cast<Word>(dtype));
  has_one_exponent ? c.code.call(helpers::raise, Emitter::run(), type, out, a, b, count)
                   : c.code.call(helpers::map, word(static_cast<Word>(op)), type, out, a, b, count);
}

// Reduces an operation to the one that the eager path comes down to. It may change the operands.
Op primitive_for(Compiler& c, Op op, DType dtype, std::vector<Variant>& operands, const Reg& by_numpy) {
  if (op == Op::Fabs) return Op::Absolute;
  if (is_derived(op)) {
    require(op >= Op::Deg2rad && dtype == DType::F64, info(op).name);
    operands.push_back(
        python_float(real(op <= Op::Radians ? std::numbers::pi / 180 : 180 / std::numbers::pi)));
    return Op::Multiply;
  }
  require(is_inexact(dtype) || (op != Op::Floor && op != Op::Ceil && op != Op::Trunc),
          "the rounding of integers");
  require(op != Op::Reciprocal || kind_of(dtype) == kFloat, "the reciprocal of integers or complex numbers");
  if (op != Op::Power) return op;
  require(operands[0].dtype() != DType::Bool, "a power of booleans");
  const std::optional<Scalar> exponent = literal_of(operands[1]);
  if (const Op shortcut = exponent ? array::power_shortcut(dtype, *exponent, true) : op;
      info(shortcut).arity == 1) {
    operands.pop_back();
    return shortcut;
  }
  if (is_inexact(dtype)) guard_ours(c, by_numpy, "a power");
  if (!operands[1].is(Form::Number)) {
    require(is_inexact(dtype), "a power with an array of integers");
    // One exponent that is broadcast has shortcuts of its own.
    c.code.guard(c.code.compare("ne", element_count(c, shape_of(operands[1])), 1),
                 "a power with an array of one element");
  } else if (!is_inexact(dtype)) {
    c.code.guard(c.code.compare("sge", truncated(c, operands[1]), 0), "a negative power of integers");
  }
  return op;
}

Variant by_numpys_loop(Compiler& c, Op op, DType dtype, const Variant& operand, const Reg& is_ndarray) {
  const cpu::BorrowedLoop& loop = c.knowledge.borrowed_loops.emplace_back(
      inner_loop(nb::module_::import_("numpy").attr(info(op).name), dtype));
  const auto run = [&](const Reg& out, const Reg& in, const Reg& count) {
    c.code.call(helpers::map_by_numpy, Emitter::run(), c.code.constant(&loop), word(size_of(dtype)), out, in,
                count);
  };
  if (operand.is(Form::Number)) {
    run(Emitter::scratch(), in_scratch(c, promoted(c, operand, dtype), 4), word(1));
    return number_from(c, dtype, load_elements(c, dtype, Emitter::scratch()));
  }
  // NumPy has other code for elements that lie backwards.
  if (operand.is(Form::Array))
    c.code.guard(c.code.compare("sgt", operand.stride(operand.rank() - 1), 0),
                 "a function of a reversed array");
  const Variant in = computed(c, cast_elements(c, operand, dtype)).only();
  const Variant out = new_array(c, dtype, shape_of(in), is_ndarray);
  run(out.regs[kData], in.regs[kData], element_count(c, shape_of(in)));
  return out;
}

Value apply_in_kind(Compiler& c, Op op, std::vector<Variant> operands, Caller caller) {
  Reg is_ndarray = bit(caller == Caller::Operator);
  for (const Variant& each : operands) {
    if (each.has_elements()) is_ndarray = c.code.both(is_ndarray, each.regs[kIsNdarray]);
  }
  const Reg by_numpy = is_by_numpy(c, is_ndarray);
  const bool is_complex_square = op == Op::Power && kind_of(operands[0].dtype()) == kComplex &&
                                 operands[0].has_elements() && caller == Caller::Operator &&
                                 operands[1].is(Form::Number) && literal(operands[1].re()) == 2;
  if (is_complex_square) return apply_in_kind(c, Op::Square, {operands[0]}, caller);
  const DType dtype = loop_dtype_of(op, operands);
  if (info(op).typing == Typing::Compare)
    require(!is_inexact(dtype) || is_inexact(operands[0].dtype()) || is_inexact(operands[1].dtype()),
            "a comparison of uint64 with a signed integer");
  require(info(op).typing != Typing::Scale && (op != Op::Positive || dtype != DType::Bool), info(op).name);
  op = primitive_for(c, op, dtype, operands, by_numpy);
  if (kind_of(dtype) == kComplex && op != Op::Add && op != Op::Subtract && op != Op::Negative)
    guard_ours(c, by_numpy, "complex arithmetic");
  if (is_transcendental(op) && is_inexact(dtype) && literal(by_numpy) == 1 && operands.size() == 1)
    return by_numpys_loop(c, op, dtype, operands[0], is_ndarray);
  if (is_transcendental(op) && is_inexact(dtype)) guard_ours(c, by_numpy, info(op).name);
  const DType result = result_dtype(op, dtype);
  const Shape shape = broadcast_shape(operands);
  const bool is_inline = can_compile(c.code.target, op, dtype, result);
  const bool has_one_exponent = op == Op::Power && operands[1].is(Form::Number);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const DType wanted = operand_dtype(op, dtype, i);
    Variant& each = operands[i];
    each = each.is(Form::Number) ? promoted(c, each, wanted) : cast_elements(c, each, wanted);
    if (!shape.empty() && !(has_one_exponent && i == 1)) each = broadcast(c, each, shape);
  }
  if (shape.empty()) {
    std::vector<Elements> values(operands.size());
    std::ranges::transform(operands, values.begin(),
                           [&](const Variant& each) { return elements_of(c, each); });
    c.operations += 20;
    return number_from(
        c, result,
        is_inline ? c.code.operations.apply(op, dtype, result, values) : map_numbers(c, op, operands));
  }
  if (is_inline) return fuse(c, op, dtype, result, std::move(operands), is_ndarray);
  std::array addresses{word(0), word(0)};
  for (std::size_t i = 0; i < operands.size(); ++i)
    addresses[i] = operands[i].is(Form::Number) ? Reg() : computed(c, operands[i]).only().regs[kData];
  if (has_one_exponent) addresses[1] = in_scratch(c, operands[1], 0);
  const Variant out = new_array(c, result, shape, is_ndarray);
  call_loop(c, op, dtype, has_one_exponent, out.regs[kData], addresses[0], addresses[1],
            element_count(c, shape));
  return out;
}

}  // namespace

Variant formula(DType dtype, const Shape& shape, const Reg& is_ndarray, Formula elements) {
  const Reg unused = undefined(kWord);
  Variant result = view_of({Form::Array, array_key(dtype, 0), {is_ndarray, unused}}, unused, shape,
                           Shape(shape.size(), unused));
  result.form = Form::Formula;
  result.formula = std::make_shared<const Formula>(std::move(elements));
  return result;
}

Shape broadcast_shape(std::span<const Variant> operands) {
  Shape shape;
  for (const Variant& each : operands) {
    if (each.rank() > shape.size()) shape.insert(shape.begin(), each.rank() - shape.size(), word(1));
    for (std::size_t axis = 0; axis < each.rank(); ++axis) {
      Reg& extent = shape[shape.size() - each.rank() + axis];
      if (literal(each.extent(axis)) != 1 && (literal(extent) == 1 || is_literal(each.extent(axis))))
        extent = each.extent(axis);
    }
  }
  return shape;
}

Variant broadcast(Compiler& c, const Variant& operand, const Shape& shape) {
  if (operand.is(Form::Number)) {
    const auto at = [&c, one = elements_of(c, operand)](Point /*point*/, int lanes) {
      return splat(c, one, lanes);
    };
    return formula(operand.dtype(), shape, bit(false), {at, lanes_for(operand.dtype()), bit(true)});
  }
  constexpr std::string_view kOtherShapes = "shapes that do not agree";
  require(operand.rank() <= shape.size(), kOtherShapes);
  const std::size_t added = shape.size() - operand.rank();
  std::vector<bool> is_repeated(operand.rank());
  for (std::size_t axis = 0; axis < operand.rank(); ++axis) {
    is_repeated[axis] = literal(operand.extent(axis)) == 1 && literal(shape[added + axis]) != 1;
    // Hazard: arrays of different lengths are the interpreter's to broadcast or to refuse.
    if (!is_repeated[axis])
      c.code.guard(c.code.compare("eq", operand.extent(axis), shape[added + axis]), kOtherShapes);
  }
  // What is repeated is computed once.
  const bool repeats = added > 0 || std::ranges::count(is_repeated, true) > 0;
  const Variant source = as_formula(c, repeats ? computed(c, operand).only() : operand);
  Formula result = *source.formula;
  if (repeats) {
    result.at = [&c, at = result.at, added, is_repeated](Point point, int lanes) {
      std::vector<Reg> own(point.begin() + static_cast<std::ptrdiff_t>(added), point.end());
      for (std::size_t axis = 0; axis < own.size(); ++axis)
        own[axis] = is_repeated[axis] ? word(0) : own[axis];
      return is_repeated.back() ? splat(c, at(own, 0), lanes) : at(own, lanes);
    };
  }
  return formula(source.dtype(), shape, source.regs[kIsNdarray], std::move(result));
}

Variant cast_elements(Compiler& c, const Variant& elements, DType dtype) {
  Variant source = as_formula(c, elements);
  if (source.dtype() == dtype) return source;
  require(can_compile(c.code.target, Op::Cast, source.dtype(), dtype) &&
              (kind_of(source.dtype()) != kComplex || kind_of(dtype) == kComplex),
          format("a cast from {} to {}", name_of(source.dtype()), name_of(dtype)));
  return fuse(c, Op::Cast, source.dtype(), dtype, {source}, source.regs[kIsNdarray]);
}

Value apply(Compiler& c, Op op, std::vector<Variant> operands, Caller caller) {
  for (Variant& each : operands) {
    if (!each.is(Form::Number) && !each.has_elements()) {
      each = array_from(c, each);
      // A sequence does not make an operator's result one of our arrays.
      each.regs[kIsNdarray] = bit(true);
    }
  }
  return with_known_origins(c, std::move(operands), [&](std::span<const Variant> known) {
    return apply_in_kind(c, op, {known.begin(), known.end()}, caller);
  });
}

Elements map_numbers(Compiler& c, Op op, std::span<const Variant> numbers) {
  const DType dtype = numbers[0].dtype();
  const Reg a = in_scratch(c, numbers[0], 1);
  const Reg b = numbers.size() > 1 ? in_scratch(c, numbers[1], 2) : word(0);
  call_loop(c, op, dtype, op == Op::Power, Emitter::scratch(), a, b, word(1));
  return load_elements(c, result_dtype(op, dtype), Emitter::scratch());
}

void guard_ours(Compiler& c, const Reg& by_numpy, std::string_view work) {
  // Hazard: NumPy's loops round otherwise than ours.
  c.code.guard(c.code.negate(by_numpy), format("{} that is left to NumPy", work));
}

}  // namespace omnum::binding::loops
