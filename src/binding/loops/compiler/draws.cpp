// Draws from the generators of runtime/streams.h.
#include "binding/loops/compiler/arrays.h"
#include "binding/loops/compiler/language.h"
#include "binding/loops/compiler/numbers.h"
#include "binding/object/scalars.h"

namespace omnum::binding::loops {
namespace {

// NumPy takes about as long to draw one number as Python does for so many operations.
constexpr Word kWorkOfDraw = 15;
constexpr std::string_view kBadParameter = "a parameter that its distribution does not take";

DType integers_of(const Draw& draw) { return draw.api == Api::Legacy ? kLong : DType::I64; }

// One number, which is Python's or NumPy's, or else an array of them. An integer is drawn as a word.
Value sample(Compiler& c, const Value& size, DType dtype, bool gives_pythons,
             const std::function<Reg()>& next) {
  if (!size || size.is_none())
    return number(dtype == DType::I32 ? DType::I64 : dtype, bit(gives_pythons), next());
  const Variant array = new_array(c, dtype, extents_in(c, size), bit(false));
  for_each_point(c, shape_of(array), 0, [&](Point point, int /*lanes*/) {
    const Reg drawn =
        dtype == DType::I32 ? c.code.builder.convert("trunc", next(), RegType{.bits = 32}) : next();
    c.code.store(drawn, address_of(c, array, point));
  });
  return array;
}

Reg checked_parameter(Compiler& c, const Draw::Parameter& parameter, const Value& given) {
  if (!given && parameter.preset) return real(*parameter.preset);
  using enum Draw::Domain;
  const Draw::Domain domain = parameter.domain;
  const Reg value = as_double(c, domain == Count ? python_int(as_index(c, given)) : given);
  const auto guard = [&](Op relation, const Reg& x, double bound) {
    c.code.guard(on_reals(c, relation, x, real(bound)), kBadParameter);
  };
  guard(Op::Less, on_reals(c, Op::Absolute, value), domain >= Rate ? 1e15 : 1e300);
  // Hazard: a parameter beyond its domain is the interpreter's to refuse.
  if (domain != Finite) guard(domain >= Share ? Op::GreaterEqual : Op::Greater, value, 0);
  if (domain == Fraction || domain == Share) guard(Op::LessEqual, value, 1);
  return value;
}

Value by_sampler(Compiler& c, const Draw& draw, const Reg& stream, const Arguments& arguments,
                 bool gives_ours) {
  const std::vector<Draw::Parameter>& parameters = draw.parameters;
  std::vector<Value> given;
  if (draw.name == "rand" || draw.name == "randn") {
    require(arguments.named.empty(), kBadParameter);
    given = {arguments.positional.empty() ? Value() : tuple(arguments.positional)};
  } else if (parameters.empty()) {
    given = draw.api == Api::Python ? (arguments.bind({}), std::vector<Value>(1)) : arguments.bind({"size"});
  } else {
    given = parameters.size() == 1 ? arguments.bind({parameters[0].name, "size"})
                                   : arguments.bind({parameters[0].name, parameters[1].name, "size"});
  }
  require(gives_ours || !given.back(), "an array from one of NumPy's own generators");
  std::vector<Reg> operands{stream};
  for (std::size_t i = 0; i < parameters.size(); ++i)
    operands.push_back(checked_parameter(c, parameters[i], given[i]));
  // NumPy refuses a rate whose results might not fit.
  if (draw.gives_integer && integers_of(draw) == DType::I32)
    c.code.guard(on_reals(c, Op::Less, operands[1], real(2e9)), kBadParameter);
  if (draw.name == "uniform" && draw.api == Api::Generator)
    c.code.guard(on_reals(c, Op::Less, operands[1], operands[2]), kBadParameter);
  return sample(c, given.back(), draw.gives_integer ? integers_of(draw) : DType::F64, true,
                [&] { return c.code.call(draw.gives_integer ? kWord : kDouble, draw.sampler, operands); });
}

// From `low` to just under `high`. Wider ranges take two words for a try.
std::function<Reg()> integers(Compiler& c, const Draw& draw, const Reg& stream, const Reg& low,
                              const Reg& high) {
  Emitter& code = c.code;
  const Reg most = code.checked("sub", code.checked("sub", high, low), word(1));
  // Hazard: an empty range is the interpreter's to refuse.
  code.guard(code.is_within(most, 0, INT32_MAX), "a range of integers that is empty or wide");
  if (integers_of(draw) == DType::I32) {
    guard_in_range(c, low, DType::I32);
    guard_in_range(c, code.add(low, most), DType::I32);
  }
  return [&code, stream, low, most, is_legacy = word(draw.api == Api::Legacy ? 1 : 0)] {
    return code.add(code.bounded(code.call(draw_integer, stream, most, is_legacy), {0, INT32_MAX}), low);
  };
}

// On numbers alone, NumPy's methods run no Python and keep the GIL.
Value by_method(Compiler& c, const Draw& draw, const Reg& method, const Arguments& arguments) {
  std::vector<Value> numbers = arguments.positional;
  nb::list keywords;
  for (const auto& [name, value] : arguments.named) {
    require(name != "size" && name != "out", format("an array from `{}`", draw.name));
    keywords.append(nb::handle(c.knowledge.intern(name.c_str())));
    numbers.push_back(value);
  }
  require(numbers.size() <= draw.parameters.size(), format("an array from `{}`", draw.name));
  for (Value& each : numbers) {
    each = c.narrow(
        each, [](const Variant& x) { return x.is(Form::Number) && kind_of(x.dtype()) != kComplex; },
        kBadParameter);
  }
  c.operations += 2 * kWorkOfDraw;
  return call_pure(c, method, numbers, !keywords.empty() ? nb::object(nb::tuple(keywords)) : nb::object(),
                   draw.gives_integer ? DType::I64 : DType::F64);
}

Value choice(Compiler& c, const Draw& draw, const Reg& stream, const Arguments& arguments) {
  const std::vector<Value> given = arguments.bind({"a", "size", "replace", "p"});
  require(!given[1] && !given[2], "a `choice` of several");
  const bool is_count = given[0].may_be(Form::Number);
  const Value items =
      is_count || given[0].only().has_elements() ? computed(c, given[0]) : array_from(c, given[0].only());
  require(is_count || items.only().rank() == 1, "a `choice` of rows");
  const Reg count = is_count ? as_index(c, items) : items.only().extent(0);
  Reg index;
  if (given[3]) {
    const Reg unit = c.code.call(draw_unit, stream);
    index = as_index(c, call_library(c, "weighted_choice",
                                     {arguments.site, {python_int(count), given[3], python_float(unit)}}));
  } else {
    index = integers(c, draw, stream, word(0), count)();
  }
  return is_count ? python_int(index) : row_of(c, items.only(), index);
}

}  // namespace

Value draw(Compiler& c, const Variant& method, const Arguments& given) {
  const Draw& draw = draws()[(method.key - kDraws) / 2];
  const bool gives_ours = method.key % 2 == 1;
  const Reg& stream = method.regs[0];
  Arguments arguments = given;
  arguments.callee = draw.name;
  ++c.effects;
  c.operations += kWorkOfDraw;
  if (draw.sampler != nullptr) return by_sampler(c, draw, stream, arguments, gives_ours);
  if (draw.name == "choice") return choice(c, draw, stream, arguments);
  if (draw.name == "getrandbits") {
    const Reg count = as_index(c, arguments.one());
    c.code.guard(c.code.is_within(count, 0, 63), "more than 63 random bits");
    return python_int(c.code.bounded(c.code.call(draw_bits, stream, count), {0, INT64_MAX}));
  }
  if (draw.name != "randint" && draw.name != "integers") return by_method(c, draw, method.regs[1], arguments);
  const std::vector<Value> bounds = arguments.bind({"low", "high", "size"});
  require(gives_ours || !bounds[2], "an array from one of NumPy's own generators");
  const Reg first = as_index(c, bounds[0]);
  const bool has_both = bounds[1] && !bounds[1].is_none();
  c.operations += 4 * kWorkOfDraw;
  return sample(
      c, bounds[2], integers_of(draw), draw.api == Api::Legacy,
      integers(c, draw, stream, has_both ? first : word(0), has_both ? as_index(c, bounds[1]) : first));
}

}  // namespace omnum::binding::loops
