// Python's built-in functions, and the methods of its lists, dicts and numbers. omnum/_loops/library.py has those that are
// made of others.
#include <algorithm>

#include "binding/loops/compiler/arrays.h"
#include "binding/loops/compiler/language.h"
#include "binding/loops/compiler/memory.h"
#include "binding/loops/compiler/numbers.h"
#include "binding/loops/runtime/helpers.h"
#include "binding/object/scalars.h"

namespace omnum::binding::loops {
namespace {

Value for_each_type(Compiler& c, const Arguments& arguments,
                    const std::function<Value(const Variant&)>& work) {
  return c.each(arguments.one(), work);
}

// The first of the least, or of the greatest.
Value extreme(Compiler& c, const Arguments& arguments, std::string_view relation) {
  require(arguments.named.empty() && !arguments.positional.empty(),
          format("`{}` with keywords", arguments.callee));
  const Variant* const display = arguments.positional[0].as(Form::Tuple);
  if (arguments.positional.size() == 1 && (display == nullptr || display->items.empty()))
    return call_library(c, arguments.callee, arguments);
  const std::vector<Value>& items = arguments.positional.size() == 1 ? display->items : arguments.positional;
  Value best = computed(c, items[0]);
  for (const Value& item : std::span(items).subspan(1)) {
    const Value rival = computed(c, item);
    best = select(c, truth_of(c, operate(c, arguments.site, relation, {{rival, best}})), rival, best);
  }
  return best;
}

Value range(Compiler& c, const Arguments& arguments) {
  std::vector<Value> parts = arguments.bind({"", "", ""});
  if (!parts[1]) parts = {python_int(word(0)), parts[0], {}};
  if (!parts[2]) parts[2] = python_int(word(1));
  for (Value& each : parts) each = python_int(as_index(c, each));
  // Hazard: a range with no step is the interpreter's to refuse.
  c.code.guard_nonzero(parts[2].only().re(), "a step of zero");
  return Variant{Form::Range, kRange, {}, std::move(parts)};
}

Value slice(Compiler& c, const Arguments& arguments) {
  std::vector<Value> parts = arguments.bind({"", "", ""});
  if (!parts[1]) parts = {none(), parts[0].only(), {}};
  if (!parts[2]) parts[2] = none();
  for (Value& each : parts) each = computed(c, each);
  return Variant{Form::Slice, kSlice, {}, std::move(parts)};
}

Value zip(Compiler& c, const Arguments& arguments) {
  const bool is_lenient =
      arguments.named.empty() || (arguments.named.size() == 1 && arguments.named[0].first == "strict" &&
                                  literal(truth_of(c, arguments.named[0].second)) == 0);
  Variant result{Form::Zip, 0, {}, arguments.positional};
  require(!result.items.empty() &&
              (is_lenient || (arguments.named.size() == 1 && arguments.named[0].first == "strict")),
          "`zip` with these arguments");
  for (Value& each : result.items) {
    each = computed(c, each);
    if (!is_lenient)
      c.code.guard(c.code.compare("eq", length_of(c, each.only()), length_of(c, result.items[0].only())),
                   "sequences of different lengths");
    require(is_lenient || !each.may_be(Form::List), "a strict `zip` of lists");
  }
  return result;
}

Value enumerate(Compiler& c, const Arguments& arguments) {
  const std::vector<Value> given = arguments.bind({"iterable", "start"});
  const Variant numbers{Form::Range,
                        kRange,
                        {},
                        {python_int(given[1] ? as_index(c, given[1]) : word(0)),
                         python_int(word(kLongestAxis)), python_int(word(1))}};
  return Variant{Form::Zip, 0, {}, {numbers, computed(c, given[0]).only()}};
}

Value reversed(Compiler& c, const Arguments& arguments) {
  const Variant sequence = computed(c, arguments.one()).only();
  return Variant{Form::Cursor, 0, {c.code.add(length_of(c, sequence), -1), word(-1)}, {sequence}};
}

Value round(Compiler& c, const Arguments& arguments) {
  const std::vector<Value> given = arguments.bind({"number", "ndigits"});
  return c.each(given[0], [&](const Variant& x) -> Value {
    require(x.is(Form::Number) && (kind_of(x.dtype()) == kInteger || kind_of(x.dtype()) == kFloat),
            format("`round` of {}", x.description()));
    if (!given[1])
      return python_int(truncated(
          c, is_inexact(x.dtype()) ? number(x.dtype(), x.is_python(), on_reals(c, Op::Rint, x.re())) : x));
    c.code.guard(x.is_python(), "`round` of one of NumPy's numbers to some digits");
    return call_pure(c, nb::object(nb::module_::import_("builtins").attr("round")), given, x.dtype());
  });
}

Value complex(Compiler& c, const Arguments& arguments) {
  const std::vector<Value> given = arguments.bind({"real", "imag"});
  if (given[1]) {
    const Reg re = as_double(c, given[0]);
    return number(DType::C128, bit(true), re, as_double(c, given[1]));
  }
  return c.each(given[0], [&](const Variant& x) {
    const Variant wide = as_element(c, x, DType::C128);
    return number(DType::C128, bit(true), wide.re(), wide.im());
  });
}

// Of what has one for sure.
Value type_of(Compiler& c, const Variant& value) {
  const auto type = [](PyTypeObject* each) { return [each] { return Value(known(each)); }; };
  if (value.is(Form::Number)) {
    const std::array<PyTypeObject*, 4> pythons{&PyBool_Type, &PyLong_Type, &PyFloat_Type, &PyComplex_Type};
    return c.choose(value.is_python(),
                    type(pythons[std::countr_zero(static_cast<unsigned>(kind_of(value.dtype())))]),
                    type(descr_of(value.dtype())->typeobj));
  }
  if (value.key == kText || value.is(Form::Range))
    return known(value.key == kText ? &PyUnicode_Type : &PyRange_Type);
  if (value.is(Form::Known)) return known(Py_TYPE(value.object()));
  require(value.is(Form::Tuple) || value.is(Form::List), format("the type of {}", value.description()));
  return known(value.key == kList ? &PyList_Type : &PyTuple_Type);
}

Value isinstance(Compiler& c, const Arguments& arguments) {
  const std::vector<Value> given = arguments.bind({"", ""});
  const std::vector<Value> classes =
      given[1].as(Form::Tuple) != nullptr ? given[1].only().items : std::vector{given[1]};
  return c.each(computed(c, given[0]), [&](const Variant& value) {
    return c.each(value.is(Form::Array) ? known(&PyArray_Type) : type_of(c, value), [&](const Variant& type) {
      return python_bool(bit(std::ranges::any_of(classes, [&](const Value& each) {
        require(each.as(Form::Known) != nullptr && Py_IS_TYPE(each.only().object(), &PyType_Type),
                "`isinstance` with such a class");
        return PyType_IsSubtype(reinterpret_cast<PyTypeObject*>(type.object()),
                                reinterpret_cast<PyTypeObject*>(each.only().object())) != 0;
      })));
    });
  });
}

Value bit_length(Compiler& c, const Variant& integer) {
  Emitter& code = c.code;
  code.guard(code.both(integer.is_python(), code.compare("sge", integer.re(), 0)),
             "`bit_length` of such an integer");
  code.builder.declare("i64 @llvm.ctlz.i64(i64, i1)");
  return python_int(code.subtract(
      word(64), code.bounded(code.builder.value(kWord, "call i64 @llvm.ctlz.i64({}, i1 0) strictfp",
                                                integer.re().typed()),
                             {0, 64})));
}

}  // namespace

std::optional<Value> call_builtin(Compiler& c, std::string_view name, const Arguments& arguments) {
  using Function = Value (*)(Compiler&, const Arguments&);
  static const std::map<std::string_view, Function> functions{
      {"range", range},       {"slice", slice}, {"zip", zip},         {"enumerate", enumerate},
      {"reversed", reversed}, {"round", round}, {"complex", complex}, {"isinstance", isinstance}};
  if (const auto found = functions.find(name); found != functions.end()) return found->second(c, arguments);
  if (name == "min" || name == "max") return extreme(c, arguments, name == "min" ? "less" : "greater");
  if (name == "abs") return operate(c, arguments.site, "absolute", {{arguments.one()}});
  if (name == "pow")
    return operate(c, arguments.site, "power",
                   {{arguments.bind({"base", "exp"})[0].only(), arguments.bind({"base", "exp"})[1].only()}});
  if (name == "bool") return python_bool(truth_of(c, arguments.one()));
  if (name == "float") return python_float(as_double(c, arguments.one()));
  if (name == "operator.index") return python_int(as_index(c, arguments.one()));
  if (name == "int")
    return for_each_type(c, arguments, [&](const Variant& x) { return python_int(truncated(c, x)); });
  if (name == "len")
    return for_each_type(c, arguments, [&](const Variant& x) { return python_int(length_of(c, x)); });
  if (name == "type") return for_each_type(c, arguments, [&](const Variant& x) { return type_of(c, x); });
  if (name == "ord") {
    const Variant character = arguments.one().only();
    require(character.key == kText, "`ord` of no string");
    c.code.guard(c.code.compare("eq", length_of_text(c, character), 1), "`ord` of a longer string");
    return python_int(c.code.bounded(c.code.call(helpers::code_point, character.regs[0]), {0, INT32_MAX}));
  }
  if (name != "tuple") return std::nullopt;
  const Variant sequence = computed(c, arguments.one()).only();
  const std::optional<Word> length = literal(length_of(c, sequence));
  require(length.has_value(), "a tuple whose length varies");
  return tuple(unpack(c, sequence, length.value_or(0)));
}

std::optional<Value> call_method(Compiler& c, std::string_view name, const Arguments& arguments) {
  const Variant& self = arguments.positional[0].only();
  const bool has_no_arguments = arguments.positional.size() == 1 && arguments.named.empty();
  if (self.key == kList && name == "append") {
    ++c.effects;
    require(arguments.positional.size() == 2, "`append` without one argument");
    append(c, self, arguments.bind({"", ""})[1]);
    return none();
  }
  if (self.key == kList && name == "pop" && has_no_arguments) return ++c.effects, pop_last(c, self);
  if (self.key == kDict && name == "get") {
    const std::vector<Value> given = arguments.bind({"", "", ""});
    return c.each(entry_of(c, self, given[1]), [&](const Variant& entry) {
      if (!entry.is(Form::Unset)) return Value(entry);
      return given[2] ? given[2] : none();
    });
  }
  if (!is_number_key(self.key) || !has_no_arguments) return std::nullopt;
  if (name == "bit_length" && self.dtype() == DType::I64) return bit_length(c, self);
  if (name == "conjugate" && kind_of(self.dtype()) == kComplex)
    return number(self.dtype(), self.is_python(), self.re(), on_reals(c, Op::Negative, self.im()));
  if (name != "item") return std::nullopt;
  c.code.guard(c.code.negate(self.is_python()), "`item` of one of Python's numbers");
  constexpr std::array kPythons{DType::Bool, DType::I64, DType::F64, DType::C128};
  Variant result =
      as_element(c, self, kPythons[std::countr_zero(static_cast<unsigned>(kind_of(self.dtype())))]);
  result.regs[0] = bit(true);
  return result;
}

}  // namespace omnum::binding::loops
