// A number's dtype, and conversions between dtypes.
#include <algorithm>

#include "array/promotion.h"
#include "binding/loops/compiler/memory.h"
#include "binding/loops/compiler/numbers.h"
#include "binding/loops/runtime/helpers.h"

namespace omnum::binding::loops {
namespace {

constexpr Word kExactInDouble = Word{1} << 53;

// The dtypes that Python's numbers promote to. Among them, it is all one whose a number is.
bool is_default(DType dtype) {
  return dtype == DType::Bool || dtype == DType::I64 || dtype == DType::F64 || dtype == DType::C128;
}

// A uint64 is held as a word, so one of 2**63 or more counts as negative.
Bounds bounds_of(DType integer) {
  if (size_of(integer) == 8) return {is_signed(integer) ? INT64_MIN : 0, INT64_MAX};
  const Word count = Word{1} << (8 * size_of(integer));
  return is_signed(integer) ? Bounds{-count / 2, count / 2 - 1} : Bounds{0, count - 1};
}

Variant cast(Compiler& c, const Variant& from, DType to) {
  if (from.dtype() == to) return from;
  if (const std::optional<Word> constant = literal(from.re());
      constant && to == DType::F64 && from.dtype() != DType::U64)
    return number(to, from.is_python(), real(static_cast<double>(*constant)));
  if (kind_of(to) == kInteger && !is_inexact(from.dtype()))
    return number(to, from.is_python(), from.dtype() == DType::Bool ? c.code.widen(from.re()) : from.re());
  const Elements result = c.code.operations.apply(Op::Cast, from.dtype(), to, {{elements_of(c, from)}});
  return number_from(c, to, result, from.is_python());
}

void guard_fits(Compiler& c, const Reg& integer, DType from, DType to) {
  if (from == to) return;
  const Bounds bounds = bounds_of(to);
  // Hazard: an integer that its new dtype can't hold is an error.
  c.code.guard(c.code.is_within(integer, from == DType::U64 ? 0 : bounds.least, bounds.most),
               "an integer that its dtype can't hold");
}

}  // namespace

DType loop_dtype_of(Op op, std::span<const Variant> operands) {
  std::vector<array::Operand> types;
  for (const Variant& each : operands) {
    const bool is_weak =
        each.is(Form::Number) && literal(each.is_python()) == 1 && each.dtype() != DType::Bool;
    types.emplace_back(Scalar{{}, each.dtype()}, is_weak);
  }
  const std::optional<DType> dtype =
      op == Op::Where ? array::promote(std::span(types).last(2)) : array::loop_dtype(op, types);
  if (!dtype || dtype == DType::F16) throw Stop(format("{} of {}", info(op).name, operands[0].description()));
  return *dtype;
}

Value with_known_origins(Compiler& c, std::vector<Variant> operands,
                         const std::function<Value(std::span<const Variant>)>& work) {
  const bool matters =
      std::ranges::any_of(operands, [](const Variant& each) { return !is_default(each.dtype()); }) ||
      std::ranges::all_of(operands, [](const Variant& each) { return each.dtype() == DType::Bool; });
  const auto open = std::ranges::find_if(
      operands, [](const Variant& each) { return each.is(Form::Number) && !is_literal(each.is_python()); });
  if (!matters || open == operands.end()) return work(operands);
  const auto assuming = [&](bool is_python) {
    return [&, is_python] {
      open->regs[0] = bit(is_python);
      return with_known_origins(c, operands, work);
    };
  };
  return c.choose(Reg(open->is_python()), assuming(true), assuming(false));
}

Variant promoted(Compiler& c, const Variant& number, DType dtype) {
  const bool is_weak_integer = number.dtype() == DType::I64 && literal(number.is_python()) == 1;
  if (is_weak_integer && kind_of(dtype) == kInteger) guard_fits(c, number.re(), DType::I64, dtype);
  // A Python integer becomes a Python float first.
  return cast(c, is_weak_integer && is_inexact(dtype) ? cast(c, number, DType::F64) : number, dtype);
}

Reg truncated(Compiler& c, const Variant& number) {
  require(number.is(Form::Number) && kind_of(number.dtype()) != kComplex,
          format("an integer from {}", number.description()));
  if (!is_inexact(number.dtype())) {
    if (number.dtype() == DType::U64) guard_fits(c, number.re(), DType::U64, DType::I64);
    return cast(c, number, DType::I64).re();
  }
  const Variant wide = cast(c, number, DType::F64);
  // Hazard: a huge float, or a NaN, is no integer of 64 bits.
  c.code.guard(on_reals(c, Op::Less, on_reals(c, Op::Absolute, wide.re()), real(0x1p62)),
               "a float that is no integer of 64 bits");
  return cast(c, wide, DType::I64).re();
}

Variant as_element(Compiler& c, const Variant& from, DType dtype) {
  require(from.is(Form::Number) && (kind_of(from.dtype()) != kComplex || kind_of(dtype) == kComplex),
          format("{} as an element of {}", from.description(), name_of(dtype)));
  if (kind_of(dtype) == kInteger && from.dtype() != dtype) {
    const Reg integer = truncated(c, from);
    guard_fits(c, integer, DType::I64, dtype);
    return number(dtype, bit(false), integer);
  }
  // It is then all one whether it is rounded once or twice.
  if (real_of(dtype) == DType::F32 && kind_of(from.dtype()) == kInteger)
    c.code.guard(c.code.is_within(truncated(c, from), -kExactInDouble, kExactInDouble), "a huge integer");
  Variant result = cast(c, from, dtype);
  result.regs[0] = bit(false);
  return result;
}

Reg as_double(Compiler& c, const Value& number) {
  return c
      .each(number, [&](const Variant& each) { return python_float(as_element(c, each, DType::F64).re()); })
      .only()
      .re();
}

Reg as_index(Compiler& c, const Value& number) {
  const Value integer = c.each(number, [&](const Variant& each) {
    if (!each.is(Form::Number) || kind_of(each.dtype()) != kInteger)
      throw Stop(format("{} as an index", each.description()));
    return python_int(truncated(c, each));
  });
  return integer.only().re();
}

void guard_finite(Compiler& c, const Reg& real, std::string_view why) {
  c.code.guard(on_reals(c, Op::IsFinite, real), why);
}

Elements elements_of(Compiler& c, const Variant& number) {
  const RegType type = RegType::of(number.dtype(), 0);
  if (number.dtype() == DType::Bool)
    return {.re = c.code.builder.convert("zext", number.re(), type), .truth = number.re()};
  if (type.bits < number.re().type.bits) return {c.code.builder.convert("trunc", number.re(), type)};
  return {number.re(), kind_of(number.dtype()) == kComplex ? number.im() : Reg()};
}

Variant number_from(Compiler& c, DType dtype, const Elements& elements, Reg is_python) {
  Reg re = dtype == DType::Bool ? elements.truth : elements.re;
  if (kind_of(dtype) == kInteger && size_of(dtype) < 8)
    re = c.code.bounded(c.code.builder.convert(is_signed(dtype) ? "sext" : "zext", re, kWord),
                        bounds_of(dtype));
  return number(dtype, is_default(dtype) ? std::move(is_python) : bit(false), re, elements.im);
}

Reg on_reals(Compiler& c, Op op, const Reg& a, const Reg& b) {
  const DType dtype = a.type.bits == 64 ? DType::F64 : DType::F32;
  const Elements result = c.code.operations.apply(op, dtype, result_dtype(op, dtype), {{{a}, {b ? b : a}}});
  return result.truth ? result.truth : result.re;
}

Variant call_pure(Compiler& c, nb::handle function, std::span<const Value> numbers, DType result) {
  return call_pure(c, c.code.constant(c.knowledge.keep(function)), numbers, {}, result);
}

Variant call_pure(Compiler& c, const Reg& function, std::span<const Value> numbers, nb::handle keywords,
                  DType result, bool is_pythons) {
  require(numbers.size() <= 4, "a call with many arguments");
  for (Word i = 0; i < std::ssize(numbers); ++i) {
    const Value number = c.narrow(
        numbers[i], [](const Variant& each) { return each.is(Form::Number); },
        "an argument that is no number");
    store_item(c, c.code.add(Emitter::scratch(), i * static_cast<Word>(sizeof(Item))), number);
  }
  const Reg names = keywords ? c.code.constant(c.knowledge.keep(keywords)) : word(0);
  c.code.guard_nonzero(c.code.call(helpers::call_pure, Emitter::run(), function, Emitter::scratch(),
                                   word(std::ssize(numbers)), names),
                       "an error");
  const Reg part = undefined(type_of_number(result));
  return load_item(c, Emitter::scratch(), number(result, bit(is_pythons), part, part), Exit::Doubt, "")
      .only();
}

Reg guard_in_range(Compiler& c, const Reg& integer, DType dtype) {
  guard_fits(c, integer, DType::I64, dtype);
  return integer;
}

}  // namespace omnum::binding::loops
