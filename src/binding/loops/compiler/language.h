// Python's statements, expressions and calls.
#pragma once

#include "binding/loops/compiler/compiler.h"

namespace omnum::binding::loops {

struct Arguments;

// statements.cpp

void execute(Compiler& c, const Syntax& statement);
void assign_to(Compiler& c, const Syntax& target, const Value& value);

// iteration.cpp

void run_loop(Compiler& c, const Syntax& loop);
// A call of `product`, `ndindex` or `ndenumerate`.
Value grid(Compiler& c, std::string_view kind, const Arguments& arguments);
// The loop that is compiled, from where its iterator stands. False if none of its iterations could end.
bool run_outermost_loop(Compiler& c, const Syntax& loop, Cursor& cursor);

// expressions.cpp

Value evaluate(Compiler& c, const Syntax& expression);
// In order. Formulas are computed before a later expression can change what they read.
std::vector<Value> evaluate_all(Compiler& c, const std::vector<const Syntax*>& expressions,
                                bool are_lists_tuples = false);
void test(Compiler& c, const Syntax& condition, Label& yes, Label& no);
Reg truth_of(Compiler& c, const Value& value);
// Of an object that never changes.
Value constant_value(Compiler& c, nb::handle object);
std::size_t slot_of(Compiler& c, const Syntax& name);
// With no branch.
Value select(Compiler& c, const Reg& condition, const Value& if_true, const Value& if_false);

// operators.cpp. The name is that of a Syntax::Operator.

Value operate(Compiler& c, const Syntax& site, std::string_view name, std::span<const Value> operands);
Value operate_in_place(Compiler& c, const Syntax& site, const Value& target, const Value& operand);

// objects.cpp

Value attribute_of(Compiler& c, const Syntax& site, const Variant& object);
// With a null value, it only checks that it could.
void set_attribute(Compiler& c, const Syntax& site, const Variant& object, const Value& value);
Value item_of(Compiler& c, const Syntax& site, const Variant& container, const Value& key);
void set_item(Compiler& c, const Variant& container, const Value& key, const Value& value);
// Of a dict. It may be unset.
Value entry_of(Compiler& c, const Variant& dict, const Value& key);
Reg length_of(Compiler& c, const Variant& sequence);
// Of a sequence, for an index that is known to be within its length.
Value item_at(Compiler& c, const Variant& sequence, const Reg& index);
std::vector<Value> unpack(Compiler& c, const Variant& sequence, std::size_t count);

// texts.cpp

Variant text(Reg object);
Variant constant_text(Compiler& c, nb::handle string);
// Null unless it is a string that was written out in the source.
PyObject* text_if_constant(Compiler& c, const Value& value);
Reg length_of_text(Compiler& c, const Variant& string);
Variant character_at(Compiler& c, const Variant& string, const Reg& index);
Reg are_equal_texts(Compiler& c, const Variant& a, const Variant& b);

// calls.cpp

struct Arguments {
  const Syntax& site;
  std::vector<Value> positional;
  std::vector<std::pair<std::string, Value>> named;

  // One for each parameter, which is null if it is not given. Throws Stop if there are others.
  std::vector<Value> bind(std::initializer_list<std::string_view> parameters) const;
  // The only one.
  Value one() const { return bind({""})[0]; }

  std::string callee;  // for messages
};

Value evaluate_call(Compiler& c, const Syntax& call);
Value call(Compiler& c, const Variant& callee, Arguments arguments);
// A function of omnum/_loops/library.py.
Value call_library(Compiler& c, const std::string& name, const Arguments& arguments);

// Each of these gives nothing if it has no function of that name: see omnum/_loops/names.py.

std::optional<Value> call_builtin(Compiler& c, std::string_view name, const Arguments& arguments);
std::optional<Value> call_math(Compiler& c, std::string_view name, nb::handle function,
                               const Arguments& arguments);
std::optional<Value> call_numpy(Compiler& c, std::string_view name, const Arguments& arguments);
std::optional<Value> call_numpys_ufunc(Compiler& c, nb::handle ufunc, const Arguments& arguments);
// The first argument is `self`.
std::optional<Value> call_array_method(Compiler& c, std::string_view name, const Arguments& arguments);
std::optional<Value> call_method(Compiler& c, std::string_view name, const Arguments& arguments);

// routines.cpp: `solve`, `inv` or `det`; and `sort`.
Value factorise(Compiler& c, std::string_view name, const Arguments& arguments);
Value sorted_copy(Compiler& c, const Arguments& arguments);

Value draw(Compiler& c, const Variant& method, const Arguments& given);

// A `shape` or a `size`: an integer, or a tuple of them.
std::vector<Reg> extents_in(Compiler& c, const Value& shape);

}  // namespace omnum::binding::loops
