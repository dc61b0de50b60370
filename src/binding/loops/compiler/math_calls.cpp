// The modules `math` and `cmath`. Where Python calls the C library, so does the loop; for the rest it calls Python's function.
#include <algorithm>
#include <cmath>

#include "binding/loops/compiler/language.h"
#include "binding/loops/compiler/numbers.h"
#include "binding/loops/runtime/helpers.h"

namespace omnum::binding::loops {
namespace {

using Unary = double (*)(double) noexcept;
using Binary = double (*)(double, double) noexcept;

const std::map<std::string_view, Unary>& unary_functions() {
  static const std::map<std::string_view, Unary> all{
      {"exp", ::exp},     {"exp2", ::exp2},   {"expm1", ::expm1}, {"log", ::log},     {"log2", ::log2},
      {"log10", ::log10}, {"log1p", ::log1p}, {"sin", ::sin},     {"cos", ::cos},     {"tan", ::tan},
      {"asin", ::asin},   {"acos", ::acos},   {"atan", ::atan},   {"sinh", ::sinh},   {"cosh", ::cosh},
      {"tanh", ::tanh},   {"asinh", ::asinh}, {"acosh", ::acosh}, {"atanh", ::atanh}, {"erf", ::erf},
      {"erfc", ::erfc},   {"cbrt", ::cbrt}};
  return all;
}

// Python's own functions that have no effects, by the types of their results.
std::optional<DType> result_of_pure(std::string_view name) {
  static const std::map<std::string_view, DType> all{
      {"math.gamma", DType::F64},     {"math.lgamma", DType::F64}, {"math.log", DType::F64},
      {"math.hypot", DType::F64},     {"math.ldexp", DType::F64},  {"math.remainder", DType::F64},
      {"math.gcd", DType::I64},       {"math.lcm", DType::I64},    {"math.isqrt", DType::I64},
      {"math.factorial", DType::I64}, {"math.comb", DType::I64},   {"math.perm", DType::I64},
      {"math.isclose", DType::Bool},  {"cmath.phase", DType::F64}, {"cmath.exp", DType::C128},
      {"cmath.log", DType::C128},     {"cmath.sqrt", DType::C128}, {"cmath.sin", DType::C128},
      {"cmath.cos", DType::C128},     {"cmath.rect", DType::C128}};
  const auto found = all.find(name);
  return found != all.end() ? std::optional(found->second) : std::nullopt;
}

Value finite(Compiler& c, const Reg& result) {
  // Hazard: `math` raises where the C library gives an infinity or a NaN.
  guard_finite(c, result, "a result of `math` that is not finite");
  return python_float(result);
}

std::optional<Value> on_one(Compiler& c, std::string_view name, const Value& argument) {
  if (const auto found = unary_functions().find(name); found != unary_functions().end())
    return finite(c, c.code.call(found->second, as_double(c, argument)));
  if (name == "sqrt") return finite(c, on_reals(c, Op::Sqrt, as_double(c, argument)));
  if (name == "fabs") return python_float(on_reals(c, Op::Absolute, as_double(c, argument)));
  const std::optional<Op> op = op_named(name);
  if (op == Op::IsNan || op == Op::IsInf || op == Op::IsFinite)
    return python_bool(on_reals(c, *op, as_double(c, argument)));
  if (op != Op::Floor && op != Op::Ceil && op != Op::Trunc) return std::nullopt;
  return c.each(argument, [&](const Variant& x) {
    require(x.is(Form::Number), format("`math.{}` of {}", name, x.description()));
    if (x.dtype() == DType::F64) return python_int(truncated(c, python_float(on_reals(c, *op, x.re()))));
    c.code.guard(x.is_python(), format("`math.{}` of one of NumPy's numbers", name));
    return python_int(truncated(c, x));
  });
}

std::optional<Value> on_two(Compiler& c, std::string_view name, nb::handle function,
                            std::span<const Value> arguments) {
  if (name != "atan2" && name != "pow" && name != "fmod" && name != "copysign" && name != "hypot")
    return std::nullopt;
  const Reg x = as_double(c, arguments[0]);
  const Reg y = as_double(c, arguments[1]);
  if (name == "copysign") return python_float(on_reals(c, Op::Copysign, x, y));
  if (name == "hypot") {
    const Reg quick = c.code.call(helpers::hypotenuse, x, y);
    return python_float(c.code.unless_rarely(quick, on_reals(c, Op::IsNan, quick), [&] {
      return call_pure(c, function, {{python_float(x), python_float(y)}}, DType::F64).re();
    }));
  }
  if (name == "atan2") return finite(c, c.code.call(static_cast<Binary>(::atan2), x, y));
  return finite(c,
                c.code.call(name == "pow" ? static_cast<Binary>(::pow) : static_cast<Binary>(::fmod), x, y));
}

}  // namespace

std::optional<Value> call_math(Compiler& c, std::string_view name, nb::handle function,
                               const Arguments& arguments) {
  require(arguments.named.empty(), format("`{}` with keywords", name));
  const std::vector<Value>& given = arguments.positional;
  if (name.starts_with("math.")) {
    const std::string_view own = name.substr(name.find('.') + 1);
    if (auto result = given.size() == 1 ? on_one(c, own, given[0]) : std::nullopt) return result;
    if (auto result = given.size() == 2 ? on_two(c, own, function, given) : std::nullopt) return result;
    // The conversion of one of NumPy's complex numbers would warn.
    for (const Value& each : given)
      require(std::ranges::none_of(
                  each.variants(),
                  [](const Variant& x) { return x.is(Form::Number) && kind_of(x.dtype()) == kComplex; }),
              "`math` of a complex number");
  }
  const std::optional<DType> result = result_of_pure(name);
  return result ? std::optional<Value>(call_pure(c, function, given, *result)) : std::nullopt;
}

}  // namespace omnum::binding::loops
