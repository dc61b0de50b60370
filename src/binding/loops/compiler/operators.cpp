// Python's operators, by the types of their operands.
#include <algorithm>

#include "array/promotion.h"
#include "binding/loops/compiler/arrays.h"
#include "binding/loops/compiler/language.h"
#include "binding/loops/compiler/memory.h"
#include "binding/loops/compiler/numbers.h"

namespace omnum::binding::loops {
namespace {

bool is_sequence(const Variant& value) { return value.is(Form::Tuple) || value.is(Form::List); }
bool is_none(const Variant& value) { return value.is(Form::Known) && value.object() == Py_None; }

Reg is_same_object(Compiler& c, const Variant& a, const Variant& b) {
  constexpr std::string_view kUnsure = "`is` between such values";
  if (a.is(Form::Known) || b.is(Form::Known)) return bit(a.is_like(b));
  if (a.is(Form::Number) && b.is(Form::Number)) {
    if (a.dtype() != b.dtype()) return bit(false);
    require(!is_inexact(a.dtype()), kUnsure);
    Reg is_equal = c.code.compare("eq", a.re(), b.re());
    if (a.dtype() == DType::Bool)
      return c.code.both(is_equal, c.code.compare("eq", a.is_python(), b.is_python()));
    // CPython has one object for each small integer.
    c.code.guard(c.code.both(c.code.both(a.is_python(), b.is_python()), c.code.is_within(b.re(), -5, 256)),
                 kUnsure);
    return is_equal;
  }
  require(a.key != kText || b.key != kText, kUnsure);
  if (a.form != b.form && !a.has_elements() && !b.has_elements()) return bit(false);
  require(a.is(Form::Object) || a.is(Form::Function) || a.is(Form::List), kUnsure);
  return c.code.compare("eq", a.regs[0], b.regs[0]);
}

Value contains(Compiler& c, const Syntax& site, const Value& item, const Variant& container) {
  if (container.key == kDict) {
    const Value entry = entry_of(c, container, item);
    return python_bool(entry.may_be(Form::Unset) ? c.code.negate(c.has_type(entry, {})) : bit(true));
  }
  if (container.key == kText) {
    require(item.only().key == kText, "`in` a string");
    c.code.guard(c.code.compare("eq", length_of_text(c, item.only()), 1),
                 "a search for more than one character");
  }
  require(is_sequence(container) || container.is(Form::Range) || container.key == kText,
          format("`in` {}", container.description()));
  return call_library(c, "contains", {site, {container, item}});
}

Value on_sequences(Compiler& c, const Syntax& site, Op op, const Variant& a, const Variant& b) {
  if (a.is(Form::Tuple) && b.is(Form::Tuple) && op == Op::Add) {
    std::vector<Value> items = a.items;
    items.insert(items.end(), b.items.begin(), b.items.end());
    return tuple(std::move(items));
  }
  if (a.key == kList && b.key == kList && op == Op::Add)
    return call_library(c, "concatenated", {site, {a, b}});
  if (a.key == kList && b.is(Form::Number) && op == Op::Multiply)
    return call_library(c, "repeated", {site, {a, python_int(as_index(c, b))}});
  const bool are_alike = (a.is(Form::Tuple) && b.is(Form::Tuple)) || (a.key == kList && b.key == kList);
  require(are_alike && (op == Op::Equal || op == Op::NotEqual),
          format("{} of {} and {}", info(op).name, a.description(), b.description()));
  const Reg are_equal = truth_of(c, call_library(c, "are_equal", {site, {a, b}}));
  return python_bool(op == Op::Equal ? are_equal : c.code.negate(are_equal));
}

Value binary(Compiler& c, const Syntax& site, Op op, const Variant& a, const Variant& b) {
  if (a.is(Form::Number) && b.is(Form::Number)) return operate(c, op, a, b);
  if (a.has_elements() || b.has_elements()) return apply(c, op, {a, b}, Caller::Operator);
  const auto is_plain = [](const Variant& each) {
    return is_none(each) || each.key == kText || each.is(Form::Number);
  };
  if (is_plain(a) && is_plain(b) && (op == Op::Equal || op == Op::NotEqual)) {
    const Reg are_equal = a.key == kText && b.key == kText ? are_equal_texts(c, a, b) : bit(a.is_like(b));
    const Variant& other = a.is(Form::Number) ? a : b;
    // One of NumPy's scalars would compare as an array does.
    if (other.is(Form::Number))
      c.code.guard(other.is_python(), "a comparison of a number with None or a string");
    return python_bool(op == Op::Equal ? are_equal : c.code.negate(are_equal));
  }
  return on_sequences(c, site, op, a, b);
}

Op op_for(std::string_view name) {
  const std::optional<Op> op = op_named(name);
  if (!op) throw Stop(format("the operator `{}`", name));
  return *op;
}

}  // namespace

Value operate(Compiler& c, const Syntax& site, std::string_view name, std::span<const Value> operands) {
  if (operands.size() == 1) {
    return c.each(operands[0], [&](const Variant& a) {
      require(a.is(Form::Number) || a.has_elements(), format("{} of {}", name, a.description()));
      return a.is(Form::Number) ? operate(c, op_for(name), a) : apply(c, op_for(name), {a}, Caller::Operator);
    });
  }
  if (name == "append") return append(c, operands[0].only(), operands[1]), none();
  if (name == "in")
    return c.each(operands[1],
                  [&](const Variant& container) { return contains(c, site, operands[0], container); });
  return c.each(operands[0], operands[1], [&](const Variant& a, const Variant& b) -> Value {
    if (name == "is") return python_bool(is_same_object(c, a, b));
    return name == "matmul" ? multiply(c, a, b, Caller::Operator) : binary(c, site, op_for(name), a, b);
  });
}

Value operate_in_place(Compiler& c, const Syntax& site, const Value& target, const Value& operand) {
  return c.each(target, [&](const Variant& a) -> Value {
    if (a.key == kList) {
      require(site.name == "add", "this update of a list");
      call_library(c, "list_extend", {site, {a, operand}});
      return a;
    }
    if (!a.is(Form::Array)) return operate(c, site, site.name, {{a, operand}});
    c.each(operand, [&](const Variant& b) {
      return c.each(apply(c, op_for(site.name), {a, b}, Caller::Operator), [&](const Variant& result) {
        // Hazard: an update in place does not change an array's kind of dtype.
        require(array::can_cast_same_kind(result.dtype(), a.dtype()),
                "an update that its array's dtype can't hold");
        assign(c, a, result);
        return Value();
      });
    });
    return a;
  });
}

}  // namespace omnum::binding::loops
