#include <algorithm>

#include "binding/loops/compiler/arrays.h"
#include "binding/loops/compiler/language.h"
#include "binding/loops/compiler/memory.h"
#include "binding/loops/compiler/numbers.h"

namespace omnum::binding::loops {
namespace {

bool is_bound(const Variant& variant) { return !variant.is(Form::Unset); }

Value bound_value(Compiler& c, const Value& value, const std::string& name) {
  return c.narrow(value, is_bound, format("the name `{}`, which is not bound", name));
}

Value read_global(Compiler& c, const Syntax& name) {
  PyObject* const globals = c.activation().globals;
  // Nobody rebinds the library's names.
  if (c.activation().definition->file.empty()) {
    PyObject* const own = PyDict_GetItem(globals, name.payload.ptr());
    return constant_value(
        c, own != nullptr ? own : nb::getattr(nb::module_::import_("builtins"), name.payload).ptr());
  }
  const Value value = c.read(slot_of(c, name));
  return bound_value(
      c, value.as(Form::Unset) != nullptr ? load_builtin(c, globals, name.payload.ptr()) : value, name.name);
}

Value read_free(Compiler& c, const Syntax& name) {
  // Hazard: a closure may share a variable that the loop assigns.
  require(!c.guesses.written.contains("cell " + name.name),
          format("a closure that reads `{}`, which the loop assigns", name.name));
  const std::vector<std::string>& names = c.activation().definition->free_names;
  const Member cell{Place::Closure, nullptr, word(std::ranges::find(names, name.name) - names.begin())};
  return bound_value(c, load_member(c, c.activation().function, cell), name.name);
}

std::vector<const Syntax*> parts_of(const Syntax& node) {
  std::vector<const Syntax*> parts(node.parts.size());
  std::ranges::transform(node.parts, parts.begin(), [](const Syntax& part) { return &part; });
  return parts;
}

std::vector<Value> items_of_display(Compiler& c, const Syntax& display, bool are_lists_tuples = false) {
  std::vector<Value> items = evaluate_all(c, parts_of(display), are_lists_tuples);
  for (Value& each : items) each = computed(c, each);
  return items;
}

// `a and b`, or `a or b`, for its value.
Value short_circuit(Compiler& c, const Syntax& expression) {
  Value first = computed(c, evaluate(c, expression[0]));
  const Reg truth = truth_of(c, first);
  return c.choose(
      expression.kind == Syntax::And ? truth : c.code.negate(truth),
      [&] { return evaluate(c, expression[1]); }, [&] { return first; });
}

Value conditional(Compiler& c, const Syntax& expression) {
  Label yes = c.label();
  Label no = c.label();
  Label done = c.label();
  test(c, expression[0], yes, no);
  for (std::size_t arm = 1; Label* const label : {&yes, &no}) {
    c.land(*label);
    if (c.is_live) c.attempt([&] { c.jump(done, evaluate(c, expression[arm])); });
    ++arm;
  }
  return c.land_or_stop(done);
}

void forget_temporaries(Compiler& c, const Syntax& sequence) {
  for (const nb::handle name : sequence.payload) c.write(c.local_slot(nb::str(name).c_str()), {});
}

Value sequence(Compiler& c, const Syntax& expression) {
  execute(c, expression[0]);
  if (!c.is_live) c.stop_again();
  const Value result = evaluate(c, expression[1]);
  forget_temporaries(c, expression);
  return result;
}

}  // namespace

std::size_t slot_of(Compiler& c, const Syntax& name) {
  PyObject* const interned = name.payload.ptr();
  if (name.kind == Syntax::Global) return c.outer_slot(Place::Global, c.activation().globals, interned);
  // The names of temporaries are no identifiers.
  if (c.activations.size() == 1 && name.name[0] != '%') return c.outer_slot(Place::Frame, nullptr, interned);
  require(name.kind == Syntax::Local, "an assignment to a `nonlocal` name");
  return c.local_slot(name.name);
}

Value constant_value(Compiler& c, nb::handle object) {
  PyObject* const raw = object.ptr();
  if (PyBool_Check(raw)) return python_bool(bit(raw == Py_True));
  if (PyFloat_CheckExact(raw)) return python_float(real(PyFloat_AS_DOUBLE(raw)));
  if (PyComplex_CheckExact(raw))
    return number(DType::C128, bit(true), real(PyComplex_RealAsDouble(raw)),
                  real(PyComplex_ImagAsDouble(raw)));
  if (PyLong_CheckExact(raw)) {
    Word integer = 0;
    require(nb::try_cast(object, integer), "an integer of over 64 bits");
    return python_int(word(integer));
  }
  if (PyUnicode_CheckExact(raw)) return constant_text(c, object);
  if (!PyFunction_Check(raw)) return known(c.knowledge.keep(object));
  Variant function{Form::Function,
                   word_of(PyFunction_GET_CODE(raw)) | kFunctionWithCode,
                   {c.code.constant(c.knowledge.keep(object))}};
  function.globals = PyFunction_GET_GLOBALS(raw);
  return function;
}

std::vector<Value> evaluate_all(Compiler& c, const std::vector<const Syntax*>& expressions,
                                bool are_lists_tuples) {
  std::vector<Value> values;
  for (const Syntax* const each : expressions) {
    const bool is_risky = each->has_calls && std::ranges::any_of(values, [](const Value& value) {
                            return value.may_be(Form::Formula);
                          });

    if (is_risky && c.guesses.writing.contains(c.path_of(*each))) {
      for (Value& value : values) value = computed(c, value);
    }
    const Word effects = c.effects;
    const bool is_tuple = are_lists_tuples && each->kind == Syntax::List && !each->parts.empty() &&
                          each->parts.size() <= kLongestTuple;
    values.push_back(is_tuple ? tuple(items_of_display(c, *each, true)) : evaluate(c, *each));
    // Hazard: a formula reads its operands before a call that follows it writes them.
    if (is_risky && c.effects != effects) c.note(c.guesses.writing, c.path_of(*each));
  }
  return values;
}

Value evaluate(Compiler& c, const Syntax& expression) {
  ++c.operations;
  switch (expression.kind) {
    case Syntax::Constant: return constant_value(c, expression.payload);
    case Syntax::Global: return read_global(c, expression);
    case Syntax::Free:
      if (c.activations.size() > 1) return read_free(c, expression);
      [[fallthrough]];
    case Syntax::Local: return bound_value(c, c.read(slot_of(c, expression)), expression.name);
    case Syntax::Attribute:
      return c.each(evaluate(c, expression[0]),
                    [&](const Variant& object) { return attribute_of(c, expression, object); });
    case Syntax::Index: {
      const std::vector<Value> parts = evaluate_all(c, parts_of(expression));
      return c.each(computed(c, parts[0]),
                    [&](const Variant& container) { return item_of(c, expression, container, parts[1]); });
    }
    case Syntax::Slice: return Variant{Form::Slice, kSlice, {}, items_of_display(c, expression)};
    case Syntax::Tuple: return tuple(items_of_display(c, expression));
    case Syntax::List: return new_list(c, c.path_of(expression), items_of_display(c, expression));
    case Syntax::Operator:
      return operate(c, expression, expression.name,
                     evaluate_all(c, parts_of(expression), expression.name == "in"));
    case Syntax::Not: return python_bool(c.code.negate(truth_of(c, evaluate(c, expression[0]))));
    case Syntax::And:
    case Syntax::Or: return short_circuit(c, expression);
    case Syntax::Choose: return conditional(c, expression);
    case Syntax::Call: return evaluate_call(c, expression);
    case Syntax::Do: return sequence(c, expression);
    case Syntax::Unsupported: throw Stop(expression.name);
    default:
      throw Stop(expression.kind == Syntax::Generator ? "a generator expression" : "a starred expression");
  }
}

void test(Compiler& c, const Syntax& condition, Label& yes, Label& no) {
  if (!c.is_live) return;
  if (condition.kind == Syntax::Not) return test(c, condition[0], no, yes);
  if (condition.kind != Syntax::And && condition.kind != Syntax::Or)
    return c.attempt([&] { c.branch(truth_of(c, evaluate(c, condition)), yes, no); });
  Label undecided = c.label();
  condition.kind == Syntax::And ? test(c, condition[0], undecided, no)
                                : test(c, condition[0], yes, undecided);
  c.land(undecided);
  test(c, condition[1], yes, no);
}

Reg truth_of(Compiler& c, const Value& value) {
  const Value truth = c.each(value, [&](const Variant& each) {
    switch (each.form) {
      case Form::Number: return python_bool(is_nonzero(c, each));
      case Form::Tuple:
      case Form::List:
      case Form::Range: return python_bool(c.code.compare("ne", length_of(c, each), 0));
      case Form::Known: return python_bool(bit(PyObject_IsTrue(each.object()) == 1));
      case Form::Function:
      case Form::Method: return python_bool(bit(true));
      default:
        require(each.key == kText, format("the truth of {}", each.description()));
        return python_bool(c.code.compare("ne", length_of_text(c, each), 0));
    }
  });
  return truth.only().re();
}

Value select(Compiler& c, const Reg& condition, const Value& if_true, const Value& if_false) {
  if (is_literal(condition)) return literal(condition) != 0 ? if_true : if_false;
  const Value pattern = join(if_true, if_false);
  std::array<std::vector<Reg>, 2> regs;
  c.flatten(if_true, pattern, regs[0]);
  c.flatten(if_false, pattern, regs[1]);
  std::size_t next = 0;
  return Compiler::instantiate(pattern, [&](RegType /*type*/) {
    const Reg& a = regs[0][next];
    const Reg& b = regs[1][next++];
    if (a.name == "undef" || b.name == "undef") return a.name == "undef" ? b : a;
    const Bounds x = c.code.bounds(a);
    const Bounds y = c.code.bounds(b);
    return c.code.bounded(c.code.select(condition, a, b),
                          {std::min(x.least, y.least), std::max(x.most, y.most), x.likely});
  });
}

}  // namespace omnum::binding::loops
