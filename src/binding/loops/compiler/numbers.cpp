#include "binding/loops/compiler/numbers.h"

#include <cmath>

#include "backends/cpu/loops.h"
#include "binding/loops/compiler/arrays.h"
#include "binding/loops/runtime/helpers.h"

namespace omnum::binding::loops {
namespace {

constexpr Word kExactInDouble = Word{1} << 53;
constexpr std::string_view kByZero = "a division by zero";

bool is_comparison(Op op) { return info(op).typing == Typing::Compare; }
bool is_bitwise(Op op) { return op == Op::BitwiseAnd || op == Op::BitwiseOr || op == Op::BitwiseXor; }

Variant by_operations(Compiler& c, Op op, std::span<const Variant> operands, const Reg& is_python) {
  const DType dtype = operands[0].dtype();
  require(can_compile(c.code.target, op, dtype, dtype),
          format("{} of {}", info(op).name, operands[0].description()));
  const std::array elements{elements_of(c, operands.front()), elements_of(c, operands.back())};
  return number_from(c, result_dtype(op, dtype),
                     c.code.operations.apply(op, dtype, result_dtype(op, dtype), elements), is_python);
}

Reg compare_integers(Compiler& c, Op op, const Reg& a, const Reg& b) {
  constexpr std::array<std::string_view, 6> kPredicates{"eq", "ne", "slt", "sle", "sgt", "sge"};
  return c.code.compare(kPredicates[static_cast<int>(op) - static_cast<int>(Op::Equal)], a, b);
}

// Rounded down, with a remainder that has the divisor's sign.
Reg divide_integers(Compiler& c, Op op, const Reg& a, const Reg& b) {
  Emitter& code = c.code;
  // Hazard: integers are not divided by 0, nor by -1, which can overflow.
  code.guard(code.negate(code.is_within(b, -1, 0)), kByZero);
  const Bounds divisor = code.bounds(b);
  const Bounds of_remainder{divisor.least >= 0 ? 0 : INT64_MIN, std::max<Word>(divisor.most, 1) - 1};
  if (code.bounds(a).least >= 0 && divisor.least >= 0) {
    return op == Op::Remainder ? code.bounded(code.builder.binary("urem", a, b), of_remainder)
                               : code.bounded(code.builder.binary("udiv", a, b), {0, code.bounds(a).most});
  }
  const Reg remainder = code.builder.binary("srem", a, b);
  const Reg has_other_sign = code.compare("slt", code.builder.binary("xor", remainder, b), 0);
  const Reg is_over = code.both(code.compare("ne", remainder, 0), has_other_sign);
  if (op == Op::FloorDivide) return code.subtract(code.builder.binary("sdiv", a, b), code.widen(is_over));
  return code.bounded(code.select(is_over, code.add(remainder, b), remainder), of_remainder);
}

Reg raise_integer(Compiler& c, const Reg& base, const Reg& exponent) {
  Emitter& code = c.code;
  if (const Word count = literal(exponent).value_or(0); count >= 1 && count <= 4) {
    Reg result = base;
    for (Word i = 1; i < count; ++i) result = code.checked("mul", result, base);
    return result;
  }
  code.guard(code.compare("sge", exponent, 0), "a negative power of an integer");
  code.guard_nonzero(code.call(helpers::integer_power, base, exponent, Emitter::scratch()),
                     "an integer that overflows");
  return code.load(kWord, Emitter::scratch());
}

Variant on_integers(Compiler& c, Op op, const Variant& a, const Variant& b, const Reg& is_python) {
  Emitter& code = c.code;
  const DType dtype = a.dtype();
  if (is_bitwise(op)) return by_operations(c, op, {{a, b}}, is_python);
  if (op == Op::LeftShift || op == Op::RightShift) {
    code.guard(code.is_within(b.re(), 0, 8 * size_of(dtype) - 1), "a shift that is negative or too far");
    const Variant result = by_operations(c, op, {{a, b}}, is_python);
    if (op == Op::RightShift || literal(is_python) == 0) return result;
    const Reg is_whole = code.compare("eq", code.builder.binary("ashr", result.re(), b.re()), a.re());
    code.guard(code.either(is_whole, code.negate(is_python)), "an integer that overflows");
    return result;
  }
  const Reg x = truncated(c, a);
  const Reg y = truncated(c, b);
  Reg result;
  switch (op) {
    case Op::Add: result = code.checked("add", x, y); break;
    case Op::Subtract: result = code.checked("sub", x, y); break;
    case Op::Multiply: result = code.checked("mul", x, y); break;
    case Op::Power: result = raise_integer(c, x, y); break;
    default: result = divide_integers(c, op, x, y);
  }
  return number(dtype, is_python, guard_in_range(c, result, dtype));
}

// It is the C library's `pow`, whose square is not always the product's. glibc's errs by under 0.53 ULP, so it is where the
// product is not near a tie.
Reg raise_real(Compiler& c, const Reg& base, const Reg& exponent) {
  Emitter& code = c.code;
  const auto by_library = [&] {
    const Reg result =
        base.type.bits == 64
            ? code.call(static_cast<double (*)(double, double) noexcept>(::pow), base, exponent)
            : code.call(+[](float x, float y) noexcept { return std::pow(x, y); }, base, exponent);
    // Hazard: Python's power of a negative number may be complex, and its overflow is an error.
    guard_finite(c, result, "a power that is not a finite real number");
    return result;
  };
#ifdef __GLIBC__
  if (base.type.bits == 64 && real_literal(exponent) == 2) {
    const Reg square = on_reals(c, Op::Multiply, base, base);
    const Reg error = code.builder.intrinsic("fma", {base, base, on_reals(c, Op::Negative, square)});
    const Reg nudged = code.builder.intrinsic("fma", {error, real(1.07), square});
    const Reg is_moderate = code.is_within(code.builder.convert("bitcast", square, kWord),
                                           std::bit_cast<Word>(1e-100), std::bit_cast<Word>(1e100));
    Reg is_sure = is_moderate;
    // Hazard: `x ** 2` is not `x * x`.
    is_sure = code.both(is_sure, on_reals(c, Op::Equal, nudged, square));
    return code.unless_rarely(square, code.negate(is_sure), by_library);
  }
#endif
  return by_library();
}

Variant on_floats(Compiler& c, Op op, const Variant& a, const Variant& b, const Reg& is_python) {
  if (op == Op::Power) return number(a.dtype(), is_python, raise_real(c, a.re(), b.re()));
  const bool divides = op == Op::Divide || op == Op::FloorDivide || op == Op::Remainder;
  if (divides && literal(is_python) != 0 && real_literal(b.re()).value_or(0) == 0) {
    // Hazard: Python's division by zero is an error, whatever `errstate` says.
    c.code.guard(is_nonzero(c, b), kByZero);
  }
  if (op == Op::FloorDivide || op == Op::Remainder)
    return number_from(c, a.dtype(), map_numbers(c, op, {{a, b}}), is_python);
  return by_operations(c, op, {{a, b}}, is_python);
}

// Neither Python's scalars nor NumPy's fuse these products, as arrays do.
Variant complex_product(Compiler& c, const Variant& a, const Variant& b, const Reg& is_python) {
  const auto times = [&](const Reg& x, const Reg& y) { return on_reals(c, Op::Multiply, x, y); };
  const std::array products{times(a.re(), b.re()), times(a.im(), b.im()), times(a.re(), b.im()),
                            times(a.im(), b.re())};
  const Reg re = on_reals(c, Op::Subtract, products[0], products[1]);
  return number(a.dtype(), is_python, re, on_reals(c, Op::Add, products[2], products[3]));
}

Variant complex_quotient(Compiler& c, const Variant& a, const Variant& b, const Reg& is_python) {
  Emitter& code = c.code;
  require(a.dtype() == DType::C128, "a division of complex64 numbers");
  code.guard(is_nonzero(c, b), kByZero);
  code.call(helpers::divide_complex, a.re(), a.im(), b.re(), b.im(), code.widen(is_python),
            Emitter::scratch());
  const Reg re = code.load(kDouble, Emitter::scratch());
  return number(a.dtype(), is_python, re, code.load(kDouble, Emitter::scratch(), sizeof(double)));
}

Variant complex_square(Compiler& c, const Variant& z, const Reg& is_python) {
  Variant result = complex_product(c, z, z, is_python);
  // Python multiplies by 1 as well, and NumPy treats 0 by itself. Both show only in the sign of a zero.
  const Variant by_one = complex_product(
      c, number(z.dtype(), is_python, cpu::jit::real(z.re().type, 1), cpu::jit::real(z.re().type, 0)), result,
      is_python);
  const Reg has_size = is_nonzero(c, z);
  for (const std::size_t i : {1, 2})
    result.regs[i] = c.code.select(is_python, by_one.regs[i],
                                   c.code.select(has_size, result.regs[i], cpu::jit::real(z.re().type, 0)));
  return result;
}

// By NumPy itself, for operands on which it can't warn.
Variant numpys_complex_power(Compiler& c, const Variant& base, const Variant& exponent) {
  constexpr std::string_view kOther = "such a power of one of NumPy's complex numbers";
  require(base.dtype() == DType::C128 && exponent.dtype() == DType::I64, kOther);
  const Reg size =
      on_reals(c, Op::Maximum, on_reals(c, Op::Absolute, base.re()), on_reals(c, Op::Absolute, base.im()));
  const Reg is_moderate =
      c.code.both(on_reals(c, Op::Less, size, real(1e15)), on_reals(c, Op::Greater, size, real(1e-15)));
  c.code.guard(c.code.both(is_moderate, c.code.is_within(exponent.re(), -9, 9)), kOther);
  const Reg power = c.code.constant(c.knowledge.keep(nb::getattr(nb::module_::import_("operator"), "pow")));
  return call_pure(c, power, {{base, exponent}}, {}, DType::C128, false);
}

// From Python 3.14 on, a real operand is not made complex first.
std::optional<Variant> with_real_operand(Compiler& c, Op op, const Variant& a, const Variant& b,
                                         std::span<const Variant> as_complex) {
  const bool is_first_real = kind_of(a.dtype()) != kComplex;
  if (is_first_real ? op == Op::Divide : kind_of(b.dtype()) == kComplex) return std::nullopt;
  if (PY_VERSION_HEX < 0x030E0000) return std::nullopt;
  const Variant& x = as_complex[0];
  const Variant& y = as_complex[1];
  if (op == Op::Divide) c.code.guard(is_nonzero(c, y), kByZero);
  const Reg re = on_reals(c, op, x.re(), y.re());
  Reg im = is_first_real ? y.im() : x.im();
  if (op == Op::Subtract && is_first_real) im = on_reals(c, Op::Negative, im);
  if (op == Op::Multiply || op == Op::Divide) im = on_reals(c, op, im, is_first_real ? x.re() : y.re());
  return number(DType::C128, bit(true), re, im);
}

Value on_complex(Compiler& c, Op op, const Variant& a, const Variant& b, DType dtype, const Reg& is_python) {
  if (is_comparison(op))
    return by_operations(c, op, {{promoted(c, a, dtype), promoted(c, b, dtype)}}, is_python);
  const std::array operands{promoted(c, a, dtype), promoted(c, b, dtype)};
  const auto finite = [&](const Variant& result) {
    // Each library has its own rules for infinities.
    for (const Reg& part : {result.re(), result.im()})
      guard_finite(c, part, "a complex number that is not finite");
    return result;
  };
  if (op == Op::Power && kind_of(b.dtype()) != kComplex &&
      (literal(b.re()) == 2 || real_literal(b.re()) == 2))
    return finite(complex_square(c, operands[0], is_python));
  const auto compute = [&](bool by_python) -> Value {
    if (op == Op::Power ||
        (PY_VERSION_HEX >= 0x030E0000 && by_python && op == Op::Divide && kind_of(a.dtype()) != kComplex)) {
      if (!by_python) return numpys_complex_power(c, a, b);
      const auto pythons = [&](Variant each) { return each.regs[0] = bit(true), Value(each); };
      return call_pure(c,
                       nb::object(nb::module_::import_("operator").attr(op == Op::Power ? "pow" : "truediv")),
                       {{pythons(a), pythons(b)}}, dtype);
    }
    if (const std::optional<Variant> result =
            by_python ? with_real_operand(c, op, a, b, operands) : std::nullopt)
      return *result;
    if (op == Op::Multiply) return finite(complex_product(c, operands[0], operands[1], is_python));
    if (op == Op::Divide) return finite(complex_quotient(c, operands[0], operands[1], is_python));
    return by_operations(c, op, operands, is_python);
  };
  if (PY_VERSION_HEX < 0x030E0000 && op != Op::Power) return compute(false);
  return c.choose(is_python, [&] { return compute(true); }, [&] { return compute(false); });
}

void guard_exact_in_double(Compiler& c, const Variant& number) {
  if (kind_of(number.dtype()) != kInteger) return;
  // Hazard: Python compares and divides integers without rounding them first.
  c.code.guard(c.code.is_within(truncated(c, number), -kExactInDouble, kExactInDouble), "a huge integer");
}

Value operate_in_kind(Compiler& c, Op op, Variant a, Variant b) {
  Reg is_python = c.code.both(a.is_python(), b.is_python());
  // A float64 is a Python float, which Python's complex numbers take by themselves.
  if (a.dtype() == DType::C128 && b.dtype() == DType::F64) is_python = a.is_python();
  if (a.dtype() == DType::Bool && b.dtype() == DType::Bool && literal(is_python) == 1 && !is_bitwise(op)) {
    a = promoted(c, a, DType::I64);
    b = promoted(c, b, DType::I64);
  }
  if (!is_inexact(a.dtype()) && !is_inexact(b.dtype())) {
    if (is_comparison(op) && (a.dtype() != DType::U64 || b.dtype() != DType::U64)) {
      const Reg x = truncated(c, a);
      return number(DType::Bool, is_python, compare_integers(c, op, x, truncated(c, b)));
    }
    if (op == Op::Power && literal(is_python) == 1 && literal(b.re()).value_or(0) < 0)
      b = promoted(c, b, DType::F64);
  }
  const DType dtype = loop_dtype_of(op, {{a, b}});
  if (literal(is_python) != 0 &&
      (is_comparison(op) || (op == Op::Divide && !is_inexact(a.dtype()) && !is_inexact(b.dtype())))) {
    guard_exact_in_double(c, a);
    guard_exact_in_double(c, b);
  }
  if (kind_of(dtype) == kComplex) return on_complex(c, op, a, b, dtype, is_python);
  const std::array operands{promoted(c, a, dtype), promoted(c, b, dtype)};
  if (is_comparison(op) || dtype == DType::Bool) return by_operations(c, op, operands, is_python);
  return (is_inexact(dtype) ? on_floats : on_integers)(c, op, operands[0], operands[1], is_python);
}

Value operate_in_kind(Compiler& c, Op op, const Variant& a) {
  if (a.dtype() == DType::Bool && literal(a.is_python()) == 1) {
    require(op != Op::Invert, "~ of a bool");
    return operate_in_kind(c, op, promoted(c, a, DType::I64));
  }
  const DType dtype = loop_dtype_of(op, {&a, 1});
  if (kind_of(dtype) == kComplex && op == Op::Absolute) {
    const Reg length =
        dtype == DType::C128
            ? c.code.call(static_cast<double (*)(double, double) noexcept>(::hypot), a.re(), a.im())
            : c.code.call(+[](float x, float y) noexcept { return std::hypot(x, y); }, a.re(), a.im());
    guard_finite(c, length, "a complex number that is not finite");
    return number(real_of(dtype), a.is_python(), length);
  }
  if (kind_of(dtype) != kInteger || op == Op::Invert || op == Op::Positive ||
      (op == Op::Absolute && is_unsigned(dtype)))
    return by_operations(c, op, {&a, 1}, a.is_python());
  const Reg negated = c.code.checked("sub", word(0), truncated(c, a));
  return number(dtype, a.is_python(),
                guard_in_range(c, op == Op::Negative ? negated : c.code.most(a.re(), negated), dtype));
}

}  // namespace

Value operate(Compiler& c, Op op, const Variant& a, const Variant& b) {
  return with_known_origins(
      c, {a, b}, [&](std::span<const Variant> both) { return operate_in_kind(c, op, both[0], both[1]); });
}

Value operate(Compiler& c, Op op, const Variant& a) {
  return with_known_origins(c, {a},
                            [&](std::span<const Variant> one) { return operate_in_kind(c, op, one[0]); });
}

Reg is_nonzero(Compiler& c, const Variant& number) {
  if (number.dtype() == DType::Bool) return number.re();
  if (!is_inexact(number.dtype())) return c.code.compare("ne", number.re(), 0);
  return c.code.operations.apply(Op::Cast, number.dtype(), DType::Bool, {{elements_of(c, number)}}).truth;
}

}  // namespace omnum::binding::loops
